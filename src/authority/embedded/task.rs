//! A task as the inbox keeps it: a header, and the events that led to it.

use jiff::Timestamp;
use onit_actors::model::{
    AgentName, Artifact, Caller, CallerId, ContextId, Message, MessageId, Part, Role, TaskId,
    TaskState, TaskView,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub struct InboxTask {
    pub header: Header,
    /// Those that were asked for, oldest first.
    pub events: Vec<InboxEvent>,
}

/// All that is known of a task without reading its events.
#[derive(Clone, Debug)]
pub struct Header {
    pub(super) key: i64,
    pub id: TaskId,
    pub agent: AgentName,
    pub caller: CallerId,
    /// Who began the work, if the caller is an agent that has delegated it.
    pub(super) handle: Option<String>,
    pub context: ContextId,
    pub state: TaskState,
    pub(super) pruned: bool,
    /// The position of its last event.
    pub(super) events: u32,
    /// The position of its caller's last message.
    pub(super) latest_caller: u32,
    pub(super) hops: u32,
}

/// One change to a task.
#[derive(Clone, Debug)]
pub struct InboxEvent {
    /// In its task, from 1.
    pub position: u32,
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

impl Header {
    /// Its caller, as the actors know it.
    pub fn sender(&self) -> Caller {
        Caller {
            id: self.caller.clone(),
            handle: self
                .handle
                .clone()
                .unwrap_or_else(|| self.caller.to_string()),
            organization: None,
        }
    }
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
        let messages = events.into_iter().filter_map(|event| {
            let (role, stored) = event.message?;
            Some(Message {
                id: stored.id,
                role,
                parts: stored.parts,
                metadata: stored.metadata,
                created_at: event.at,
            })
        });
        let caller = header.sender();
        Self {
            id: header.id,
            context: header.context,
            state: header.state,
            caller,
            messages: messages.collect(),
            hops: header.hops,
            is_barred: false,
        }
    }
}
