//! One task as the operator sees it: what was said, and beside it what happened.

use std::collections::HashMap;

use jiff::Timestamp;
use onit_actors::{
    journal::{Entry, StoredTask},
    lifecycle::Status,
    model::{ContextId, Role, TaskId, TaskState},
};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Serialize)]
pub struct TaskReport {
    task_id: TaskId,
    context_id: ContextId,
    caller: String,
    state: TaskState,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// `None` unless the task is live.
    actor: Option<Status>,
    messages: Vec<Said>,
    timeline: Vec<Entry>,
}

#[derive(Serialize)]
struct Said {
    at: Timestamp,
    role: Role,
    text: String,
    /// A caller's `message_id` and `parts`, or a reply's `serial`, `kind` and `delivery`.
    #[serde(flatten)]
    details: Map<String, Value>,
}

impl TaskReport {
    pub fn new(task_id: TaskId, stored: StoredTask, actor: Option<Status>) -> Self {
        let StoredTask {
            record,
            created_at,
            updated_at,
            mut timeline,
        } = stored;
        Self {
            task_id,
            context_id: record.context,
            caller: record.caller.handle,
            state: record.state,
            created_at,
            updated_at,
            actor,
            messages: take_messages(&mut timeline),
            timeline,
        }
    }
}

/// Moves the texts out of the timeline, so that the report holds each of them once.
fn take_messages(timeline: &mut [Entry]) -> Vec<Said> {
    let mut messages: Vec<Said> = Vec::new();
    let mut replies = HashMap::new();
    for Entry { at, note } in timeline {
        let mut details = note.clone();
        let serial = note.get("serial").and_then(Value::as_u64);
        let event = details.remove("event").unwrap_or_default();
        let (role, text) = match event.as_str() {
            Some("heard") => (
                Role::Caller,
                text_of(&note.remove("parts").unwrap_or_default()),
            ),
            Some("wrote") => {
                replies.insert(serial, messages.len());
                details.remove("text");
                details.insert("delivery".into(), "pending".into());
                let text = note.remove("text").unwrap_or_default();
                (Role::Worker, text.as_str().unwrap_or_default().to_owned())
            }
            Some("delivered" | "dropped") => {
                if let Some(&index) = replies.get(&serial) {
                    messages[index].details.insert("delivery".into(), event);
                }
                continue;
            }
            _ => continue,
        };
        messages.push(Said {
            at: *at,
            role,
            text,
            details,
        });
    }
    messages
}

fn text_of(parts: &Value) -> String {
    let texts = parts
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|part| part["text"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}
