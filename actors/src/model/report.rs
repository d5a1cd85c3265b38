//! What an attempt tells its task. Hosts send these as JSON, and can outlive their onit's release.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AgentName, ConversationId, Failure, MessageId, Outage, Usage};

/// Of an answer, a question, or a message to a peer.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;
/// Real ids are UUIDs.
const MAX_CONVERSATION_ID_BYTES: usize = 512;
/// Of what the operator is told of a failure. An agent's error can be as long as any of its lines.
pub const MAX_DETAIL_BYTES: usize = 16 << 10;
const MAX_FOLDER_BYTES: usize = 4096;

/// Only a request for approval has room for a tool's arguments, and nothing has for its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// The worker runs in this folder.
    Started(String),
    /// onit has found the attempt again.
    #[serde(skip)]
    Attached,
    /// The agent's conversation, which has all of the task's messages so far.
    Conversation(ConversationId),
    /// The model has answered, or a command has got past its start. Either ends an outage.
    Working,
    Tool(String),
    /// The named tool was refused a permission.
    Denied(String),
    /// A command was kept from this host.
    Blocked(String),
    Warning(Warning),
    /// The attempt's totals so far.
    Usage(Usage),
    /// The worker has its answer, which a budget must not cost it.
    Answered,
    /// The worker waits for a decision, which names this report's number. It asks for one thing at a time.
    Asked {
        tool: String,
        request: String,
        at: Timestamp,
        /// The operator who has approved it for the whole conversation. No host can say that.
        #[serde(skip)]
        approved_by: Option<String>,
    },
    /// The worker no longer waits for the request with this number.
    Withdrew(u64),
    /// The agent has taken the follow-ups up to this one.
    Steered(MessageId),
    /// The end of what a worker had printed when it was stopped, for the operator.
    LastOutput(String),
    #[serde(untagged)]
    Preparing(Preparation),
}

impl Report {
    /// Whether a host may leave it out while onit is far behind.
    pub fn is_minor(&self) -> bool {
        matches!(
            self,
            Self::Working | Self::Tool(_) | Self::Denied(_) | Self::Blocked(_) | Self::Warning(_)
        )
    }

    /// Whether it is small enough for the task's record. Whatever speaks for a pod may send anything.
    pub fn is_within_limits(&self) -> bool {
        match self {
            Self::Started(folder) => folder.len() <= MAX_FOLDER_BYTES,
            Self::Conversation(id) => id.as_str().len() <= MAX_CONVERSATION_ID_BYTES,
            Self::LastOutput(text) => text.len() <= MAX_DETAIL_BYTES,
            Self::Attached
            | Self::Working
            | Self::Tool(_)
            | Self::Denied(_)
            | Self::Blocked(_)
            | Self::Warning(_)
            | Self::Usage(_)
            | Self::Answered
            | Self::Asked { .. }
            | Self::Withdrew(_)
            | Self::Steered(_)
            | Self::Preparing(_) => true,
        }
    }
}

/// A step of getting an attempt's place ready. Should one hang, the timeline shows which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preparation {
    Fetching,
    Copying,
    SettingUp,
    StartingPod,
    WaitingForNode,
}

impl Preparation {
    pub(crate) fn words(self, agent: &AgentName) -> String {
        match self {
            Self::Fetching => agent.key("git.base"),
            Self::Copying => agent.key("git.copy"),
            Self::SettingUp => agent.key("git.setup"),
            Self::StartingPod => "its pod".into(),
            Self::WaitingForNode => "its pod fits no node yet".into(),
        }
    }
}

/// Something for the operator, which changes nothing of what becomes of the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    SkippedLine,
    StartedAfresh,
    NoTools,
    SessionNotSaved,
    WorkNotSaved,
    SetupFailed,
    SettingsIgnored,
}

impl Warning {
    pub(crate) fn words(self, agent: &AgentName) -> String {
        match self {
            Self::SkippedLine => "the agent wrote a line of over 16 MiB, which was skipped".into(),
            Self::StartedAfresh => {
                "the agent cannot go on with this context's conversation, and starts a new one".into()
            }
            Self::NoTools => {
                "the agent never asked for onit's MCP tools, so it could not ask or fail".into()
            }
            Self::SessionNotSaved => {
                "the agent's session files are over 256 MiB or cannot be read, so the next turn lacks this one".into()
            }
            Self::WorkNotSaved => {
                "the pod's latest work could not be saved. The log has the cause".into()
            }
            Self::SettingsIgnored => "Claude Code loads no settings, skills or CLAUDE.md from the project: they are not the base's, or `onit doctor` says why".into(),
Self::SetupFailed => format!(
                "{} fails on this conversation's work, so the worker starts without it",
                agent.key("git.setup")
            ),
        }
    }
}

/// How an attempt ended. A `detail` is for the operator alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    /// The worker ended well, with this final text.
    Answered(String),
    Failed {
        failure: Failure,
        detail: String,
    },
    /// The task asks for a start that cannot be had. The words are for the caller.
    #[serde(skip)]
    Refused(String),
    /// The agent cannot work on any task at present.
    Unavailable {
        cause: Outage,
        detail: String,
        /// When a usage limit ends, if the agent said so.
        resets_at: Option<Timestamp>,
    },
    /// onit told it to stop.
    #[default]
    Stopped,
    /// It is gone with no result, as when its lease has run out.
    #[serde(rename = "abandoned")]
    Lost,
    /// It is still at work, and is to be attached to.
    #[serde(skip)]
    Detached,
}

impl TurnEnd {
    /// A failure, with its detail.
    pub fn failed(failure: Failure, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self::Failed { failure, detail }
    }

    /// An outage that names no reset.
    pub fn unavailable(cause: Outage, detail: impl Into<String>) -> Self {
        Self::Unavailable {
            cause,
            detail: detail.into(),
            resets_at: None,
        }
    }

    /// Why the attempt failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        let Self::Failed { failure, .. } = self else {
            return None;
        };
        Some(*failure)
    }

    /// The words for the operator, if it has any.
    pub fn detail_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Failed { detail, .. } | Self::Unavailable { detail, .. } => Some(detail),
            Self::Answered(_) | Self::Refused(_) | Self::Stopped | Self::Lost | Self::Detached => {
                None
            }
        }
    }
}
