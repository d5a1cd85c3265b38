//! A task as its authority shows it.

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};

use super::{CallerId, ContextId, Intent, MessageId, Part, TaskId};

/// The result of one read. The history is whole and runs oldest first.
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
    pub created_at: Timestamp,
}

impl Message {
    /// The text parts, one after another.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(Part::text)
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

    /// The name, as the journal and the admin routes have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::AuthRequired => "auth_required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Rejected => "rejected",
            Self::Unknown => "unknown",
        }
    }

    /// The state of this name, or `Unknown`.
    pub fn named(name: &str) -> Self {
        let mut known = Self::KNOWN.into_iter();
        known.find(|s| s.name() == name).unwrap_or_default()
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
        Ok(self.name().into())
    }
}

impl FromSql for TaskState {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::named)
    }
}
