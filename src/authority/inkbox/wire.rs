//! Inkbox's JSON, as far as onit reads it.

use jiff::Timestamp;
use onit_actors::model::{
    self, CallerId, ContextId, MessageId, Part, Role, TaskId, TaskState, TaskView,
};
use serde::Deserialize;
use serde_json::Value;

use crate::a2a::hops;

#[derive(Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct ListedTask {
    pub id: TaskId,
    pub context_id: Option<ContextId>,
    pub created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct ListedMessage {
    pub message_id: MessageId,
    pub task_id: TaskId,
}

#[derive(Deserialize)]
pub struct Task {
    pub id: TaskId,
    context_id: ContextId,
    pub state: String,
    caller: Party,
    pub messages: Option<Vec<Message>>,
    pub history_truncated: Option<bool>,
}

#[derive(Deserialize)]
struct Party {
    identity_id: CallerId,
    organization_id: Option<String>,
    handle: Option<String>,
}

#[derive(Deserialize)]
pub struct Message {
    message_id: MessageId,
    role: String,
    parts: Option<Vec<Part>>,
    #[serde(default)]
    metadata: Value,
    created_at: Timestamp,
}

impl From<Task> for TaskView {
    fn from(task: Task) -> Self {
        let Party {
            identity_id,
            organization_id,
            handle,
        } = task.caller;
        let state = task.state.to_lowercase();
        let messages = task.messages.iter().flatten();
        let hops = messages.map(|it| hops::of(it.metadata.as_object())).max();
        Self {
            hops: hops.unwrap_or(0),
            is_barred: false,
            id: task.id,
            context: task.context_id,
            state: TaskState::named(state.trim_start_matches("task_state_")),
            caller: model::Caller {
                handle: handle.unwrap_or_else(|| identity_id.to_string()),
                id: identity_id,
                organization: organization_id,
            },
            messages: task
                .messages
                .into_iter()
                .flatten()
                .filter_map(Message::with_known_role)
                .collect(),
        }
    }
}

impl Message {
    /// A message in any other role is neither work nor proof of a delivery.
    fn with_known_role(self) -> Option<model::Message> {
        let role = match self.role.to_lowercase().trim_start_matches("role_") {
            "caller" | "user" => Role::Caller,
            "agent" => Role::Worker,
            _ => return None,
        };
        Some(model::Message {
            id: self.message_id,
            role,
            parts: self.parts.unwrap_or_default(),
            created_at: self.created_at,
        })
    }
}
