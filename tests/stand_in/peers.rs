//! Other identities, as a requester reaches them: a card each, and JSON-RPC.
//!
//! A repeated message id makes a second task here, since Inkbox promises nothing else.

use actix_web::web::{self, Json, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::serve;
use super::faults::Call;
use super::store::{Message, Record, State, new_id};

pub fn routes(app: &mut ServiceConfig) {
    app.route("/a2a/{handle}/card", web::get().to(card))
        .route("/a2a/{handle}", web::post().to(call));
}

/// It needs the key, since identities are not public by default.
async fn card(request: HttpRequest, handle: Path<String>) -> HttpResponse {
    let url = format!("http://{}/a2a/{handle}", request.connection_info().host());
    let interface = json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    let card = json!({ "name": *handle, "supportedInterfaces": [interface] });
    serve(&request, Call::Card, |_| HttpResponse::Ok().json(card)).await
}

async fn call(request: HttpRequest, Json(body): Json<Value>) -> HttpResponse {
    let method = body["method"].as_str().unwrap_or_default();
    let call = Call::Peer {
        method: method.to_owned(),
    };
    serve(&request, call, |state| {
        let mut answer = json!({ "jsonrpc": "2.0", "id": body["id"] });
        match perform(state, method, &body["params"]) {
            Some(result) => answer["result"] = result,
            None => answer["error"] = json!({ "code": -32001, "message": "no such task" }),
        }
        HttpResponse::Ok().json(answer)
    })
    .await
}

fn perform(state: &mut State, method: &str, params: &Value) -> Option<Value> {
    if method == "SendMessage" {
        return Some(json!({ "task": show(send(state, &params["message"])?) }));
    }
    let task = state.task(params["id"].as_str()?)?;
    if method == "CancelTask" {
        task.state = "canceled".to_owned();
    }
    Some(show(task))
}

fn send<'s>(state: &'s mut State, message: &Value) -> Option<&'s Record> {
    let id = message["taskId"]
        .as_str()
        .map_or_else(new_id, str::to_owned);
    if message["taskId"].is_null() {
        state.tasks.push(Record {
            id: id.clone(),
            context_id: new_id(),
            state: String::new(),
            is_sent: true,
            created_at: Timestamp::now(),
            messages: Vec::new(),
        });
    }
    let task = state.task(&id)?;
    task.state = "submitted".to_owned();
    task.messages.push(Message {
        id: message["messageId"].as_str()?.to_owned(),
        metadata: message["metadata"].clone(),
        ..Message::from_caller(message["parts"].clone())
    });
    Some(task)
}

/// With no status message and no artifacts: Inkbox's clients look only in the history.
fn show(task: &Record) -> Value {
    let message = |it: &Message| {
        let role = it.reply.as_ref().map_or("ROLE_USER", |_| "ROLE_AGENT");
        json!({ "messageId": it.id, "role": role, "parts": it.parts })
    };
    json!({
        "id": task.id,
        "contextId": task.context_id,
        "status": { "state": format!("TASK_STATE_{}", task.state.to_uppercase()) },
        "history": task.messages.iter().map(message).collect::<Vec<_>>(),
    })
}
