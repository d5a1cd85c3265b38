//! Inkbox's JSON shapes.

use serde_json::{Value, json};

use super::store::{Message, Record};
use super::{CALLER, IDENTITY};

pub fn task(record: &Record, history_cap: Option<usize>) -> Value {
    let hidden = history_cap.map_or(0, |cap| record.messages.len().saturating_sub(cap));
    let shown: Vec<Value> = record.messages[hidden..].iter().map(message).collect();
    json!({
        "id": record.id,
        "context_id": record.context_id,
        "state": record.state,
        "caller": caller(),
        "target": target(),
        "messages": shown,
        "history_truncated": hidden > 0,
        "completed_at": null,
        "created_at": record.created_at,
        "updated_at": record.messages.last().map(|last| last.created_at),
    })
}

/// A row of the message list, which also says whose message it is.
pub fn listed_message(record: &Record, listed: &Message) -> Value {
    let mut row = message(listed);
    row["task_id"] = json!(record.id);
    row["context_id"] = json!(record.context_id);
    row["task_state"] = json!(record.state);
    row["caller"] = caller();
    row["target"] = target();
    row
}

pub fn caller() -> Value {
    json!({
        "identity_id": "7d1c0a52-3f0e-4b7a-9c55-1b2f6e8a4d01",
        "organization_id": "org_planning",
        "handle": CALLER,
        "trust_tier": "inkbox_verified",
    })
}

fn target() -> Value {
    json!({
        "identity_id": "c4e9b6f3-82a1-4d6c-b0e7-5a3d9f1c7e02",
        "organization_id": "org_coding",
        "handle": IDENTITY,
    })
}

fn message(message: &Message) -> Value {
    json!({
        "id": message.row_id,
        "message_id": message.id,
        "role": message.role(),
        "parts": message.parts,
        "metadata": message.metadata,
        "extensions": null,
        "reference_task_ids": null,
        "created_at": message.created_at,
    })
}
