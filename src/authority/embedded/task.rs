//! A task as the inbox keeps it: a header, and every event that led to it.

use jiff::Timestamp;
use onit_actors::model::{
    Artifact, Caller, CallerId, ContextId, Message, MessageId, Part, Role, TaskId, TaskState,
    TaskView,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::a2a::hops;

#[derive(Clone, Debug)]
pub struct InboxTask {
    pub header: Header,
    /// Oldest first.
    pub events: Vec<InboxEvent>,
}

impl InboxTask {
    /// The task as it stood after this many events.
    pub fn rewound_to(mut self, events: usize) -> Self {
        self.events.truncate(events);
        self.header.state = self
            .events
            .last()
            .map_or(self.header.state, |last| last.state);
        self
    }
}

/// All that is known of a task without reading its events.
#[derive(Clone, Debug)]
pub struct Header {
    pub(super) key: i64,
    pub id: TaskId,
    pub caller: CallerId,
    pub context: ContextId,
    pub state: TaskState,
    pub(super) pruned: bool,
}

/// One change to a task.
#[derive(Clone, Debug)]
pub struct InboxEvent {
    pub at: Timestamp,
    /// The state that it left the task in.
    pub state: TaskState,
    pub message: Option<(Role, StoredMessage)>,
    pub artifacts: Vec<Artifact>,
}

/// A message as its author wrote it. The worker sees the parts; the rest is kept for the history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredMessage {
    pub id: MessageId,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_task_ids: Option<Vec<String>>,
}

impl StoredMessage {
    pub fn new(id: MessageId, parts: Vec<Part>) -> Self {
        Self {
            id,
            parts,
            ..Self::default()
        }
    }
}

impl From<InboxTask> for TaskView {
    fn from(InboxTask { header, events }: InboxTask) -> Self {
        let stored = events.iter().filter_map(|event| event.message.as_ref());
        let hops = stored
            .map(|(_, stored)| hops::of(stored.metadata.as_ref()))
            .max();
        let messages = events.into_iter().filter_map(|event| {
            let (role, stored) = event.message?;
            Some(Message {
                id: stored.id,
                role,
                parts: stored.parts,
                created_at: event.at,
            })
        });
        Self {
            id: header.id,
            context: header.context,
            state: header.state,
            caller: Caller {
                handle: header.caller.to_string(),
                id: header.caller,
                organization: None,
            },
            messages: messages.collect(),
            hops: hops.unwrap_or(0),
            is_barred: false,
        }
    }
}
