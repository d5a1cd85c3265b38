//! Inkbox's JSON, as far as onit reads it.

use jiff::Timestamp;
use onit_actors::{
    content::{Contents, Outline},
    model::{self, CallerId, ContextId, MessageId, Role, TaskId, TaskState, TaskView},
};
use serde::Deserialize;
use serde_json::value::RawValue;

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
    parts: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    created_at: Timestamp,
}

impl Task {
    pub fn content_bytes(&self) -> usize {
        let messages = self.messages.iter().flatten();
        let fields = messages.flat_map(|it| it.parts.iter().chain(&it.metadata));
        fields.map(|it| it.get().len()).sum()
    }

    /// The view, and the large content that it refers to.
    pub fn into_view(self) -> serde_json::Result<(TaskView, Contents)> {
        let Party {
            identity_id,
            organization_id,
            handle,
        } = self.caller;
        let state = self.state.to_lowercase();
        let messages = self.messages.unwrap_or_default();
        let metadata = messages.iter().flat_map(|it| &it.metadata);
        let hops = metadata.map(|it| hops::in_json(it.get().as_bytes())).max();
        let mut contents = Contents::default();
        let outlined = messages
            .into_iter()
            .filter_map(|it| it.outline(&mut contents).transpose());
        let view = TaskView {
            hops: hops.unwrap_or(0),
            is_barred: false,
            id: self.id,
            context: self.context_id,
            state: TaskState::named(state.trim_start_matches("task_state_")),
            caller: model::Caller {
                handle: handle.unwrap_or_else(|| identity_id.to_string()),
                id: identity_id,
                organization: organization_id,
            },
            messages: outlined.collect::<Result<_, _>>()?,
        };
        Ok((view, contents))
    }
}

impl Message {
    /// A message in any other role is neither work nor proof of a delivery.
    fn outline(self, contents: &mut Contents) -> serde_json::Result<Option<model::Message>> {
        let role = match self.role.to_lowercase().trim_start_matches("role_") {
            "caller" | "user" => Role::Caller,
            "agent" => Role::Worker,
            _ => return Ok(None),
        };
        let parts = self.parts.as_ref().map_or("[]", |parts| parts.get());
        let outline = Outline::parse(parts.as_bytes())?;
        contents.append(outline.contents);
        // Only onit's own keys are of any use.
        let metadata = self
            .metadata
            .filter(|it| role == Role::Caller && it.get().contains("\"onit."));
        let metadata = metadata
            .map(|it| Outline::parse(it.get().as_bytes()))
            .transpose()?
            .and_then(|outline| {
                contents.append(outline.contents);
                outline.value.as_object().cloned()
            });
        Ok(Some(model::Message {
            metadata,
            id: self.message_id,
            role,
            parts: serde_json::from_value(outline.value)?,
            created_at: self.created_at,
        }))
    }
}
