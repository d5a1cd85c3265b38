//! The entries of a task's timeline.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{Decider, Kind, Usage, Verdict};
use crate::model::{
    ApprovalId, DelegationId, Intent, MessageId, Part, PeerName, PeerResult, TaskId, TaskState,
};

/// Something that happened to a task.
///
/// The JSON form is for the operator and may hold the task's text. The `Display` form is for
/// the log and never does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Note {
    /// A webhook or a call got its verdict.
    Judged(Verdict),
    Admitted {
        message_id: MessageId,
    },
    /// The caller's message, as the authority gave it.
    Heard {
        message_id: MessageId,
        parts: Vec<Part>,
    },
    Wrote {
        serial: u64,
        kind: Kind,
        text: String,
    },
    Delivered {
        serial: u64,
    },
    Dropped {
        serial: u64,
        reason: &'static str,
    },
    Refused {
        serial: u64,
        error: String,
    },
    SendFailed {
        serial: u64,
        error: String,
        retry_at: Timestamp,
    },
    ReadFailed {
        error: String,
    },
    Queued,
    Started {
        attempt: u32,
    },
    /// The attempt was lost, to a crash of onit or of its host.
    Interrupted {
        attempt: u32,
    },
    Denied {
        tool: String,
    },
    Warned {
        warning: &'static str,
    },
    Usage(Usage),
    /// `detail` may hold the end of the worker's stderr.
    Ended {
        cause: String,
        detail: String,
    },
    /// A message to a peer: a new task, or the answer to its question.
    Delegated {
        delegation: DelegationId,
        peer: PeerName,
        text: String,
    },
    PeerTookIt {
        delegation: DelegationId,
        task_id: Option<TaskId>,
    },
    PeerCallFailed {
        delegation: DelegationId,
        peer: PeerName,
        error: String,
    },
    PeerSaid(PeerResult),
    CancelingDelegation {
        delegation: DelegationId,
    },
    Parked {
        until: Timestamp,
    },
    Woken,
    Fenced {
        message_id: MessageId,
        intent: Intent,
    },
    Tombstoned {
        message_id: MessageId,
    },
    Stopped {
        state: TaskState,
    },
}

/// Something that happened to an attempt. [`Note`] is closed to new variants, and this is not.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AttemptNote {
    Preparing {
        step: &'static str,
    },
    /// onit has left it at work.
    Detached,
    /// onit has found it again.
    Attached,
    Asked {
        approval: ApprovalId,
        tool: String,
        request: String,
    },
    Decided {
        approval: ApprovalId,
        approved: bool,
        by: Decider,
        reason: String,
    },
    Voided {
        approval: ApprovalId,
    },
    Steered {
        message_id: MessageId,
    },
    /// Some of its work could not be saved, pushed or published.
    WrapUpFailed {
        detail: String,
    },
}

/// An entry of a timeline, of either sort.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum AnyNote {
    Task(Note),
    Attempt(AttemptNote),
}

impl From<Note> for AnyNote {
    fn from(note: Note) -> Self {
        Self::Task(note)
    }
}

impl fmt::Display for AttemptNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preparing { step } => write!(f, "getting ready: {step}"),
            Self::Detached => write!(f, "left its attempt at work"),
            Self::Attached => write!(f, "found its attempt again"),
            Self::Asked { approval, tool, .. } => {
                write!(f, "approval {approval} waits, for the tool {tool:?}")
            }
            Self::Decided {
                approval,
                approved,
                by,
                ..
            } => {
                let decision = if *approved { "approved" } else { "denied" };
                write!(f, "approval {approval}: {decision} by {by:?}")
            }
            Self::Voided { approval } => write!(f, "approval {approval} is void"),
            Self::Steered { message_id } => write!(f, "the turn took message {message_id:?}"),
            Self::WrapUpFailed { .. } => write!(f, "part of the wrap-up failed; see its timeline"),
        }
    }
}

impl Note {
    /// The level at which it is logged.
    pub fn level(&self) -> log::Level {
        match self {
            Self::Refused { .. } | Self::SendFailed { .. } | Self::ReadFailed { .. } => {
                log::Level::Warn
            }
            Self::Denied { .. } | Self::Warned { .. } | Self::PeerCallFailed { .. } => {
                log::Level::Warn
            }
            Self::Judged(_) | Self::Heard { .. } | Self::Delivered { .. } => log::Level::Debug,
            Self::Wrote { kind, .. } if *kind != Kind::Update => log::Level::Debug,
            _ => log::Level::Info,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Judged(verdict) => write!(f, "{:?}: {}", verdict.result, verdict.reason),
            Self::Admitted { message_id } => write!(f, "admitted message {message_id:?}"),
            Self::Heard { message_id, .. } => write!(f, "journaled message {message_id:?}"),
            Self::Wrote { serial, kind, .. } => write!(f, "wrote reply {serial}: {kind:?}"),
            Self::Delivered { serial } => write!(f, "delivered reply {serial}"),
            Self::Dropped { serial, reason } => write!(f, "dropped reply {serial}: {reason}"),
            Self::Refused { serial, error } => write!(f, "reply {serial} was refused: {error}"),
            Self::SendFailed {
                serial,
                error,
                retry_at,
            } => {
                write!(
                    f,
                    "reply {serial} is unconfirmed until {retry_at:.0}: {error}"
                )
            }
            Self::ReadFailed { error } => write!(f, "cannot read the task: {error}"),
            Self::Queued => write!(f, "queued"),
            Self::Started { attempt } => write!(f, "started attempt {attempt}"),
            Self::Interrupted { attempt } => write!(f, "a crash cut off attempt {attempt}"),
            Self::Denied { tool } => write!(f, "worker.permissions denied the tool {tool:?}"),
            Self::Warned { warning } => write!(f, "{warning}"),
            Self::Usage(usage) => {
                let (read, written) = (usage.input_tokens, usage.output_tokens);
                write!(f, "the model read {read} tokens and wrote {written}")
            }
            Self::Ended { cause, .. } => write!(f, "the attempt ended: {cause}"),
            Self::Delegated {
                delegation, peer, ..
            } => write!(f, "delegation {delegation}: wrote to {peer:?}"),
            Self::PeerTookIt { delegation, .. } => {
                write!(f, "delegation {delegation}: the peer has the message")
            }
            Self::PeerCallFailed {
                delegation, peer, ..
            } => write!(f, "delegation {delegation}: a call to {peer:?} failed"),
            Self::PeerSaid(PeerResult {
                delegation, state, ..
            }) => write!(f, "delegation {delegation}: {}", state.name()),
            Self::CancelingDelegation { delegation } => {
                write!(f, "delegation {delegation}: canceling it")
            }
            Self::Parked { until } => write!(f, "parked, until {until:.0} at most"),
            Self::Woken => write!(f, "woken by delegated work"),
            Self::Fenced { intent, .. } => write!(f, "outcome: {intent:?}"),
            Self::Tombstoned { message_id } => write!(f, "canceled message {message_id:?}"),
            Self::Stopped { state } => write!(f, "the authority shows it {}", state.name()),
        }
    }
}
