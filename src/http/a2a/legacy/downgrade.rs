//! 1.0 results as 0.3 has them.

use onit_actors::content::{Form, Reference};
use serde_json::{Value, json};

use super::{each, object, take};
use crate::http::a2a::method::Method;

/// `is_last` says whether an event closes its stream.
pub fn downgrade_result(method: Method, mut result: Value, is_last: bool) -> Value {
    match method {
        Method::SendMessage | Method::SendStreamingMessage | Method::SubscribeToTask => {
            event(result, is_last)
        }
        Method::GetTask | Method::CancelTask => downgrade_task(result),
        Method::CreatePushConfig | Method::GetPushConfig => push_config(result),
        Method::ListPushConfigs => each(take(&mut result, "configs"), push_config),
        Method::DeletePushConfig | Method::ListTasks | Method::GetExtendedCard => Value::Null,
    }
}

pub fn downgrade_task(mut task: Value) -> Value {
    let mut field = |name| take(&mut task, name);
    object([
        ("kind", "task".into()),
        ("id", field("id")),
        ("contextId", field("contextId")),
        ("status", status(field("status"))),
        ("artifacts", each(field("artifacts"), with_parts)),
        ("history", each(field("history"), message)),
    ])
}

/// Adds what a 0.3 client needs in a card. Clients of 1.0 ignore it.
pub fn card_fields(card: &mut Value, rpc_url: &str) {
    card["url"] = rpc_url.into();
    card["preferredTransport"] = "JSONRPC".into();
    card["protocolVersion"] = "0.3".into();
    if let Some(schemes) = card.get_mut("securitySchemes") {
        schemes["bearer"]["type"] = "http".into();
        schemes["bearer"]["scheme"] = "Bearer".into();
        schemes["apiKey"]["type"] = "apiKey".into();
        schemes["apiKey"]["in"] = "header".into();
        schemes["apiKey"]["name"] = "X-API-Key".into();
        card["security"] = json!([{ "bearer": [] }, { "apiKey": [] }]);
    }
}

fn event(mut event: Value, is_last: bool) -> Value {
    if let mut update @ Value::Object(_) = take(&mut event, "statusUpdate") {
        update["kind"] = "status-update".into();
        update["status"] = status(update["status"].take());
        update["final"] = is_last.into();
        return update;
    }
    if let mut update @ Value::Object(_) = take(&mut event, "artifactUpdate") {
        update["kind"] = "artifact-update".into();
        update["artifact"] = with_parts(update["artifact"].take());
        return update;
    }
    downgrade_task(take(&mut event, "task"))
}

fn status(mut status: Value) -> Value {
    let state = status["state"].as_str().unwrap_or_default();
    let state = state.trim_start_matches("TASK_STATE_").to_lowercase();
    status["state"] = state.replace('_', "-").into();
    if let Some(said) = status.get_mut("message") {
        *said = message(said.take());
    }
    status
}

fn message(mut message: Value) -> Value {
    let is_users = message["role"] == "ROLE_USER";
    message["role"] = if is_users { "user" } else { "agent" }.into();
    message["kind"] = "message".into();
    with_parts(message)
}

fn with_parts(mut holder: Value) -> Value {
    holder["parts"] = each(holder["parts"].take(), part);
    holder
}

fn part(mut part: Value) -> Value {
    let is_file = part.get("raw").or(part.get("url")).is_some();
    let mut field = |name| take(&mut part, name);
    let (kind, content) = match (field("text"), field("data")) {
        (text, _) if !text.is_null() => ("text", text),
        _ if is_file => {
            let file = object([
                ("bytes", field("raw")),
                ("uri", field("url")),
                ("mimeType", field("mediaType")),
                ("name", field("filename")),
            ]);
            ("file", file)
        }
        (_, data) if is_object(&data) => ("data", data),
        // In 0.3, data can only be an object.
        (_, other) => ("data", json!({ "value": other })),
    };
    object([
        ("kind", kind.into()),
        (kind, content),
        ("metadata", field("metadata")),
    ])
}

fn is_object(data: &Value) -> bool {
    Reference::of(data).map_or(data.is_object(), |it| it.form == Form::Object)
}

fn push_config(mut config: Value) -> Value {
    let task = take(&mut config, "taskId");
    if let Some(authentication) = config.get_mut("authentication") {
        *authentication = json!({ "schemes": [authentication["scheme"]] });
    }
    json!({ "taskId": task, "pushNotificationConfig": config })
}
