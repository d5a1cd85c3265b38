//! The worker's routes: read a task, list tasks and messages, reply.

use std::time::{Duration, Instant};

use actix_web::body::MessageBody;
use actix_web::http::StatusCode;
use actix_web::http::header::RETRY_AFTER;
use actix_web::web::{self, Data, Json, JsonConfig, Path, Query, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::faults::{Call, Fault};
use super::server::hang_up;
use super::store::{Message, Reply, State, Store};
use super::{API_KEY, IDENTITY, account, wire};

/// Above the largest answer that a worker may give.
pub(super) const MAX_BODY_BYTES: usize = 64 << 20;

pub fn routes(app: &mut ServiceConfig) {
    app.service(
        web::scope(&format!("/api/v1/identities/{IDENTITY}/a2a"))
            .app_data(JsonConfig::default().limit(MAX_BODY_BYTES))
            .route("/tasks", web::get().to(list_tasks))
            .route("/tasks/{id}", web::get().to(read_task))
            .route("/tasks/{id}/reply", web::post().to(reply))
            .route("/settings", web::get().to(account::settings))
            .route("/messages", web::get().to(list_messages)),
    );
}

#[derive(Deserialize)]
struct ListQuery {
    state: Option<String>,
    task_id: Option<String>,
    role: Option<String>,
    direction: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
}

impl ListQuery {
    fn is_outbound(&self) -> bool {
        self.direction.as_deref() == Some("outbound")
    }
}

#[derive(Deserialize)]
struct ReplyBody {
    intent: String,
    parts: Vec<Value>,
}

async fn read_task(request: HttpRequest, id: Path<String>) -> HttpResponse {
    let call = Call::ReadTask {
        task_id: id.clone(),
    };
    serve(&request, call, |state| {
        let cap = state.history_cap;
        match state.task(&id) {
            Some(task) => HttpResponse::Ok().json(wire::task(task, cap)),
            None => error(404, "no such task"),
        }
    })
    .await
}

async fn list_tasks(request: HttpRequest, query: Query<ListQuery>) -> HttpResponse {
    let call = Call::ListTasks {
        state: query.state.clone(),
    };
    serve(&request, call, |state| {
        // Inkbox promises no history in a list, so none is given.
        let rows = state.tasks.iter().rev().map(|task| {
            let wanted = task.is_sent == query.is_outbound() && passes(&query.state, &task.state);
            (task.id.as_str(), wanted.then(|| wire::task(task, Some(0))))
        });
        page(rows, &query, state.page_cap)
    })
    .await
}

async fn list_messages(request: HttpRequest, query: Query<ListQuery>) -> HttpResponse {
    serve(&request, Call::ListMessages, |state| {
        let tasks = state
            .tasks
            .iter()
            .filter(|task| task.is_sent == query.is_outbound());
        let mut messages: Vec<_> = tasks
            .flat_map(|task| task.messages.iter().map(move |message| (task, message)))
            .collect();
        messages.sort_by_key(|(_, message)| message.created_at);
        let rows = messages.into_iter().rev().map(|(task, message)| {
            let wanted = passes(&query.task_id, &task.id) && passes(&query.role, message.role());
            let row = wanted.then(|| wire::listed_message(task, message));
            (message.row_id.as_str(), row)
        });
        page(rows, &query, state.page_cap)
    })
    .await
}

async fn reply(request: HttpRequest, id: Path<String>, body: Json<ReplyBody>) -> HttpResponse {
    let texts = body.parts.iter().filter_map(|part| part["text"].as_str());
    let reply = Reply {
        intent: body.intent.clone(),
        text: texts.collect(),
        parts: body.parts.clone(),
        arrived: Instant::now(),
    };
    let call = Call::Reply {
        task_id: id.clone(),
        reply: reply.clone(),
    };
    serve(&request, call, |state| store_reply(state, &id, reply)).await
}

fn store_reply(state: &mut State, task_id: &str, reply: Reply) -> HttpResponse {
    let next_state = match reply.intent.as_str() {
        "progress" => "working",
        "ask_caller" => "input_required",
        "complete" => "completed",
        "fail" => "failed",
        _ => return error(422, "unknown intent"),
    };
    if reply.text.is_empty() {
        return error(422, "the reply is empty");
    }
    let cap = state.history_cap;
    let Some(task) = state.task(task_id) else {
        return error(404, "no such task");
    };
    if !task.is_active() {
        return error(409, "the task has stopped");
    }
    task.messages.push(Message::from_worker(reply));
    task.state = next_state.to_owned();
    let response = HttpResponse::Ok().json(wire::task(task, cap));
    state.replies.send_replace(());
    response
}

/// Checks the key, and handles the call in the middle of the round trip.
pub(super) async fn serve(
    request: &HttpRequest,
    call: Call,
    work: impl FnOnce(&mut State) -> HttpResponse,
) -> HttpResponse {
    let key = request.headers().get("X-API-Key");
    if key.is_none_or(|key| key != API_KEY) {
        return error(401, "unknown API key");
    }
    let store = request.app_data::<Data<Store>>().expect("a store");
    let one_way = store.lock().round_trip / 2;
    travel(one_way).await;
    let response = handle(request, store, call, work).await;
    travel(one_way).await;
    response
}

async fn travel(time: Duration) {
    // Even a sleep of zero can last until the timer's next tick.
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

/// Logs the call, and does `work` as far as an injected fault lets it.
async fn handle(
    request: &HttpRequest,
    store: &Store,
    call: Call,
    work: impl FnOnce(&mut State) -> HttpResponse,
) -> HttpResponse {
    // The log and the work share one lock: a test that sees the call knows that it is done.
    let (held, injection) = {
        let mut state = store.lock();
        let struck = state.faults.strike(&call);
        state.calls.push(call);
        let second = Timestamp::now().as_second();
        *state.calls_each_second.entry(second).or_default() += 1;
        let Some((fault, injection)) = struck else {
            return work(&mut state);
        };
        let held = match fault {
            Fault::Refuse(status) => return error(status, "injected refusal"),
            Fault::Answer(status, body) => return answer(status, body),
            Fault::CutEmoji => return cut_emoji(work(&mut state)),
            Fault::Throttle(seconds) => return throttled(seconds),
            Fault::Stale(task) => return HttpResponse::Ok().json(wire::task(&task, None)),
            Fault::LoseResponse => {
                hang_up(request);
                return work(&mut state);
            }
            Fault::HoldRequest => Held::Request(work),
            Fault::HoldResponse => Held::Response(work(&mut state)),
        };
        (held, injection)
    };
    injection.lifted().await;
    match held {
        Held::Request(work) => work(&mut store.lock()),
        Held::Response(response) => response,
    }
}

enum Held<Work> {
    Request(Work),
    Response(HttpResponse),
}

/// One page of `rows`. Rows that a filter hides come as `None`, because the cursor may name one
/// whose state has changed since the page before.
fn page<'a>(
    mut rows: impl Iterator<Item = (&'a str, Option<Value>)>,
    query: &ListQuery,
    cap: Option<usize>,
) -> HttpResponse {
    let limit = query.limit.unwrap_or(50);
    if !(1..=100).contains(&limit) {
        return error(422, "limit is out of range");
    }
    if let Some(cursor) = &query.cursor
        && !rows.any(|(key, _)| key == cursor)
    {
        return error(422, "unknown cursor");
    }
    let mut shown = rows.filter_map(|(key, row)| Some((key, row?)));
    let size = cap.map_or(limit, |cap| cap.min(limit));
    let (keys, items): (Vec<_>, Vec<_>) = shown.by_ref().take(size).unzip();
    let next_cursor = shown.next().and(keys.last());
    HttpResponse::Ok().json(json!({ "items": items, "next_cursor": next_cursor }))
}

fn passes(filter: &Option<String>, value: &str) -> bool {
    filter.as_deref().is_none_or(|wanted| wanted == value)
}

fn cut_emoji(response: HttpResponse) -> HttpResponse {
    response.map_body(|_, body| {
        let json = body.try_into_bytes().expect("a whole body");
        String::from_utf8_lossy(&json)
            .replace('😀', r"\ud83d")
            .boxed()
    })
}

fn throttled(seconds: u32) -> HttpResponse {
    HttpResponse::TooManyRequests()
        .insert_header((RETRY_AFTER, seconds))
        .json(json!({ "detail": "too many requests" }))
}

pub(super) fn error(status: u16, detail: &str) -> HttpResponse {
    answer(status, json!({ "detail": detail }))
}

fn answer(status: u16, body: Value) -> HttpResponse {
    HttpResponse::build(StatusCode::from_u16(status).expect("an HTTP status")).json(body)
}
