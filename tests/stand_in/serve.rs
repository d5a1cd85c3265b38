//! The stand-in Inkbox as a program: `cargo run --example stand-in-inkbox`.
//!
//! It prints its address and keys as the variables that onit reads, then serves until it is
//! killed. These routes play the caller. Each POST answers with the webhook that Inkbox would
//! send, for you to sign and deliver.
//!
//! | Route                                 | Does                                       |
//! |---------------------------------------|--------------------------------------------|
//! | `POST /control/tasks`                 | Creates a task; the body is its text       |
//! | `POST /control/tasks/{id}/follow-up`  | Adds a message; the body is its text       |
//! | `POST /control/tasks/{id}/cancel`     | Cancels the task                           |
//! | `GET /control/tasks/{id}`             | Shows its state and history, as plain text |

#[allow(
    dead_code,
    unused_imports,
    reason = "faults and caps are for the tests"
)]
#[path = "mod.rs"]
mod stand_in;

use actix_web::Result;
use actix_web::error::ErrorNotFound;
use actix_web::web::{self, Data, Json, Path, ServiceConfig};
use serde_json::Value;
use stand_in::{API_KEY, IDENTITY, SIGNING_KEY, StandIn, Store, Task};

fn main() {
    let inkbox = StandIn::start_with(control_routes);
    println!("INKBOX_IDENTITY={IDENTITY}");
    println!("INKBOX_API_KEY={API_KEY}");
    println!("INKBOX_SIGNING_KEY={SIGNING_KEY}");
    println!("INKBOX_BASE_URL={}", inkbox.url());
    loop {
        std::thread::park();
    }
}

fn control_routes(app: &mut ServiceConfig) {
    app.service(
        web::scope("/control/tasks")
            .route("", web::post().to(create))
            .route("/{id}", web::get().to(show))
            .route("/{id}/follow-up", web::post().to(follow_up))
            .route("/{id}/cancel", web::post().to(cancel)),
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

fn find(store: &Store, id: &str) -> Result<Task> {
    Task::find(store, id).ok_or_else(|| ErrorNotFound("no such task\n"))
}
