//! A task as its authority shows it.

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::{
    Deserialize, Serialize,
    de::value::{Error, StrDeserializer},
};
use serde_json::{Map, Value};

use super::{CallerId, ContextId, Intent, MessageId, Part, TaskId};

/// The result of one read. Its messages run oldest first, and cover at least the [`Window`] that was asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskView {
    pub id: TaskId,
    pub context: ContextId,
    pub state: TaskState,
    pub caller: Caller,
    pub messages: Vec<Message>,
    /// How many delegations lead to this task, by its caller's count.
    pub hops: u32,
    /// The operator takes no work from this caller.
    pub is_barred: bool,
}

impl TaskView {
    /// The message that the task's work must answer.
    pub fn latest_caller_message(&self) -> Option<&Message> {
        self.messages.iter().rfind(|m| m.role == Role::Caller)
    }

    /// Where a caller's message stands in the history.
    pub fn position_of(&self, id: &MessageId) -> Option<usize> {
        self.messages
            .iter()
            .position(|m| m.role == Role::Caller && m.id == *id)
    }
}

/// The part of a history that a read needs, so that its cost does not grow with the task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Every message of the caller from this one on. `None`, or an unknown one, means all of them.
    pub from: Option<MessageId>,
    /// Of the worker's messages after that one, the last this many.
    pub replies: usize,
}

impl Window {
    /// The whole history.
    pub const ALL: Self = Self {
        from: None,
        replies: usize::MAX,
    };
}

/// An active task, as its authority lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub created_at: Timestamp,
    pub task: TaskId,
    pub context: ContextId,
}

/// Whoever sent a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub id: CallerId,
    /// The name that people know the caller by.
    pub handle: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub organization: Option<String>,
}

/// One entry of a task's history.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub id: MessageId,
    pub role: Role,
    pub parts: Vec<Part>,
    /// It may be a reference, or hold some.
    pub metadata: Option<Map<String, Value>>,
    pub created_at: Timestamp,
}

impl Message {
    /// The text parts that are not stored apart.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| part.text()?.inline())
    }
}

/// Which side wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Caller,
    Worker,
}

/// A task's state, as A2A defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
    #[default]
    #[serde(other)]
    Unknown,
}

display_as_serialized!(TaskState);

impl TaskState {
    /// Every state but `Unknown`.
    pub const KNOWN: [Self; 8] = [
        Self::Submitted,
        Self::Working,
        Self::InputRequired,
        Self::AuthRequired,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::Rejected,
    ];

    /// The state of this name, or `Unknown`.
    pub fn named(name: &str) -> Self {
        Self::deserialize(StrDeserializer::<Error>::new(name)).unwrap_or_default()
    }

    /// Every other state, an unknown one too, is *stopped*.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    /// Whether the task has ended for good.
    pub fn is_terminal(self) -> bool {
        matches!(
            self,
            Self::Completed | Self::Failed | Self::Canceled | Self::Rejected
        )
    }
}

impl From<Intent> for TaskState {
    fn from(intent: Intent) -> Self {
        match intent {
            Intent::Complete => Self::Completed,
            Intent::AskCaller => Self::InputRequired,
            Intent::Fail => Self::Failed,
        }
    }
}

impl ToSql for TaskState {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for TaskState {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::named)
    }
}
