//! The admin API's answers, which the routes write and the commands read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, civil::Date};
use onit_actors::{
    content::Text,
    journal::{ActionKind, Grouping, LoggedCall, TaskRow, Totals},
    lifecycle::{Approval, Note, Status},
    model::{
        AgentName, Artifact, ConversationId, Kind, MessageId, Part, Role, TaskId, TaskState, Usage,
    },
    monitor::AgentStatus,
};
use serde::{Deserialize, Serialize};

use crate::{
    base::Finding,
    forge::store::Ending,
    runner::{Opening, workspace::Swept},
    service::callers::ListedCaller,
};

#[derive(Serialize, Deserialize)]
pub struct TaskPage {
    pub tasks: Vec<TaskOverview>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TaskOverview {
    #[serde(flatten)]
    pub row: TaskRow,
    /// `None` unless the task is live.
    pub actor: Option<Live>,
}

#[derive(Serialize, Deserialize)]
pub struct Live {
    #[serde(flatten)]
    pub status: Status,
    /// It completes the sentence "It is waiting for".
    pub waiting_for: String,
    /// Its phase, for people.
    pub activity: String,
}

/// One task: what is kept of its attempts, what was said, and beside that what happened.
#[derive(Serialize, Deserialize)]
pub struct TaskReport {
    #[serde(flatten)]
    pub overview: TaskOverview,
    pub tools: BTreeSet<String>,
    pub conversation_id: Option<ConversationId>,
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub pull_request: Option<String>,
    pub usage: Option<Usage>,
    /// A command's output is plain text.
    pub is_markdown: bool,
    /// The latest others of its conversation, those that it has delegated, and the one that delegated it.
    pub related: Vec<TaskRow>,
    pub messages: Vec<ShownMessage>,
    pub timeline: Vec<ShownEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownMessage {
    pub at: Timestamp,
    pub role: Role,
    pub text: Text,
    pub files: Vec<ShownFile>,
    #[serde(flatten)]
    pub details: MessageDetails,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum MessageDetails {
    Request {
        message_id: MessageId,
        /// Who has spoken for the caller, if anyone has.
        #[serde(skip_serializing_if = "Option::is_none")]
        sender: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Part>,
    },
    Reply {
        serial: u64,
        kind: Kind,
        delivery: DeliveryState,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<Artifact>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Delivered,
    Dropped,
}

#[derive(Serialize, Deserialize)]
pub struct ShownFile {
    /// From 1 in its task.
    pub number: usize,
    pub name: String,
    /// The id of the artifact that it is a part of.
    pub artifact: Option<String>,
    /// `None` for one that is given by `url`.
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownEntry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: TimelineEvent,
    pub description: String,
    pub is_trouble: bool,
    /// It is onit's own bookkeeping, which every task has.
    pub is_routine: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum TimelineEvent {
    Operator {
        action: ActionKind,
        subject: Option<String>,
        by: Option<String>,
    },
    #[serde(untagged)]
    Note(Note),
}

#[derive(Serialize, Deserialize)]
pub struct TaskNamed {
    pub task_id: TaskId,
}

#[derive(Serialize, Deserialize)]
pub struct TaskOpening {
    #[serde(flatten)]
    pub opening: Opening,
    pub state: TaskState,
}

#[derive(Serialize, Deserialize)]
pub struct Ids {
    pub ids: Vec<TaskId>,
}

#[derive(Serialize, Deserialize)]
pub struct Approvals {
    pub approvals: Vec<Approval>,
}

#[derive(Serialize, Deserialize)]
pub struct AgentList {
    pub agents: Vec<AgentStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct CallerList {
    pub callers: Vec<ListedCaller>,
}

#[derive(Serialize, Deserialize)]
pub struct OperatorList {
    pub operators: Vec<crate::service::operators::ListedOperator>,
}

#[derive(Serialize, Deserialize)]
pub struct Reloaded {
    /// The keys that have changed, and whose old values still hold.
    pub needs_restart: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct UsageReport {
    pub since: Date,
    pub usage: Vec<UsageRow>,
    /// Those of onit's that have ended since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<EndedPull>,
}

#[derive(Serialize, Deserialize)]
pub struct EndedPull {
    pub url: String,
    pub agent: AgentName,
    pub caller: String,
    #[serde(flatten)]
    pub ending: Ending,
}

#[derive(Serialize, Deserialize)]
pub struct UsageRow {
    #[serde(flatten)]
    pub totals: Totals,
    /// One entry, as in `"caller": "ci"`.
    #[serde(flatten)]
    pub group: BTreeMap<Grouping, String>,
}

/// Of `POST /admin/gc`.
#[derive(Serialize, Deserialize)]
pub struct Collected {
    pub dry_run: bool,
    pub found: Vec<Swept>,
}

#[derive(Serialize, Deserialize)]
pub struct ToolLog {
    /// Whether the task's agent keeps one at present.
    pub is_on: bool,
    /// Whether the task is under way.
    pub is_live: bool,
    pub calls: Vec<LoggedCall>,
}
