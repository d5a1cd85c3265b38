//! Routes for whoever drives the stand-in from another process. Each that plays the caller answers
//! with the webhook that Inkbox would send, for the driver to sign and deliver.
//!
//! | Below `/control`                  | Does                                                    |
//! |-----------------------------------|---------------------------------------------------------|
//! | `POST /tasks`                     | Creates a task; the body is its text                    |
//! | `POST /tasks/{id}/follow-up`      | Adds a message; the body is its text                    |
//! | `POST /tasks/{id}/messages`       | Adds a [`NewMessage`], and creates the task if need be  |
//! | `POST /tasks/{id}/cancel`         | Cancels the task                                        |
//! | `GET /tasks/{id}`                 | Shows its state and history, as plain text              |
//! | `GET /tasks/{id}/stopped`         | Answers once a reply has stopped the task               |
//! | `GET /tasks`                      | Gives every task, as Inkbox shows one                   |
//! | `GET /states`                     | Counts the tasks in each state                          |
//! | `GET /calls`                      | Counts the gateway's calls in each second of Unix time  |
//! | `POST /round-trip`                | Delays every call; the body is a number of milliseconds |
//! | `POST /outages`                   | Starts an [`Outage`]                                    |
//! | `DELETE /outages`                 | Ends them all                                           |

use std::collections::BTreeMap;
use std::time::Duration;

use actix_web::error::ErrorNotFound;
use actix_web::web::{self, Data, Json, JsonConfig, Path, ServiceConfig};
use actix_web::{HttpResponse, Result};
use serde::Deserialize;
use serde_json::Value;

use super::api::MAX_BODY_BYTES;
use super::faults::{Call, Fault, Faults};
use super::store::{Message, Record, Store};
use super::{Task, wire};

/// A caller's message with ids of the driver's choosing. A repeated one changes nothing.
#[derive(Deserialize)]
struct NewMessage {
    context_id: String,
    message_id: String,
    parts: Value,
    metadata: Value,
}

/// The calls that get 503.
#[derive(Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
enum Outage {
    Everything,
    Reads { task: String },
    Replies { task: String, intent: String },
}

impl Outage {
    fn covers(&self, call: &Call) -> bool {
        match (self, call) {
            (Self::Everything, _) => true,
            (Self::Reads { task }, Call::ReadTask { task_id }) => task == task_id,
            (Self::Replies { task, intent }, Call::Reply { task_id, reply }) => {
                task == task_id && *intent == reply.intent
            }
            _ => false,
        }
    }
}

pub fn routes(app: &mut ServiceConfig) {
    app.service(
        web::scope("/control")
            .app_data(JsonConfig::default().limit(MAX_BODY_BYTES))
            .service(web::resource("/tasks").post(create).get(list))
            .route("/tasks/{id}/follow-up", web::post().to(follow_up))
            .route("/tasks/{id}/messages", web::post().to(add_message))
            .route("/tasks/{id}/cancel", web::post().to(cancel))
            .route("/tasks/{id}", web::get().to(show))
            .route("/tasks/{id}/stopped", web::get().to(wait_until_stopped))
            .route("/states", web::get().to(count_states))
            .route("/calls", web::get().to(count_calls))
            .route("/round-trip", web::post().to(set_round_trip))
            .service(
                web::resource("/outages")
                    .post(start_outage)
                    .delete(end_outages),
            ),
    );
}

async fn create(store: Data<Store>, text: String) -> Json<Value> {
    Json(Task::create(&store, None, &text).message_event())
}

async fn follow_up(store: Data<Store>, id: Path<String>, text: String) -> Result<Json<Value>> {
    let task = find(&store, &id)?;
    task.follow_up(&text);
    Ok(Json(task.message_event()))
}

async fn add_message(
    store: Data<Store>,
    id: Path<String>,
    Json(new): Json<NewMessage>,
) -> Result<Json<Value>> {
    let message = Message {
        id: new.message_id,
        metadata: new.metadata,
        ..Message::from_caller(new.parts)
    };
    let mut state = store.lock();
    match state.task(&id) {
        Some(task) if task.messages.iter().any(|it| it.id == message.id) => {}
        Some(task) => task.follow_up(message),
        None => state.tasks.push(Record::new(&id, &new.context_id, message)),
    }
    drop(state);
    Ok(Json(find(&store, &id)?.message_event()))
}

async fn cancel(store: Data<Store>, id: Path<String>) -> Result<Json<Value>> {
    let task = find(&store, &id)?;
    task.set_state("canceled");
    Ok(Json(task.cancel_event()))
}

async fn show(store: Data<Store>, id: Path<String>) -> Result<String> {
    let task = find(&store, &id)?.snapshot();
    let mut page = format!("state: {}\n", task.state);
    for message in &task.messages {
        let label = message.reply.as_ref().map_or("caller", |it| &it.intent);
        let text = message.parts[0]["text"].as_str().unwrap_or_default();
        let text = text.replace('\n', &format!("\n{:13}", ""));
        page += &format!("  {label:<10} {text}\n");
    }
    Ok(page)
}

async fn wait_until_stopped(store: Data<Store>, id: Path<String>) -> HttpResponse {
    // Subscribed before the first look, so that no reply falls between the two.
    let mut replies = store.lock().replies.subscribe();
    while store.lock().task(&id).is_some_and(|task| task.is_active()) {
        replies.changed().await.expect("the store has the sender");
    }
    HttpResponse::Ok().finish()
}

async fn list(store: Data<Store>) -> Json<Vec<Value>> {
    let tasks = &store.lock().tasks;
    Json(tasks.iter().map(|task| wire::task(task, None)).collect())
}

async fn count_states(store: Data<Store>) -> HttpResponse {
    let state = store.lock();
    let mut counts = BTreeMap::<&str, usize>::new();
    for task in &state.tasks {
        *counts.entry(&task.state).or_default() += 1;
    }
    HttpResponse::Ok().json(counts)
}

async fn count_calls(store: Data<Store>) -> HttpResponse {
    HttpResponse::Ok().json(&store.lock().calls_each_second)
}

async fn set_round_trip(store: Data<Store>, Json(milliseconds): Json<u64>) -> HttpResponse {
    store.lock().round_trip = Duration::from_millis(milliseconds);
    HttpResponse::Ok().finish()
}

async fn start_outage(store: Data<Store>, Json(outage): Json<Outage>) -> HttpResponse {
    let covers = move |call: &Call| outage.covers(call);
    store.lock().faults.add(covers, Fault::Refuse(503), None);
    HttpResponse::Ok().finish()
}

async fn end_outages(store: Data<Store>) -> HttpResponse {
    store.lock().faults = Faults::default();
    HttpResponse::Ok().finish()
}

fn find(store: &Store, id: &str) -> Result<Task> {
    Task::find(store, id).ok_or_else(|| ErrorNotFound("no such task\n"))
}
