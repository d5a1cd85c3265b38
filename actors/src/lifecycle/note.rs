//! The entries of a task's timeline.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Decider, Verdict, state::outbox::Outgoing};
use crate::{
    content::Text,
    model::{
        ApprovalId, Artifact, DelegationId, Intent, Kind, MessageId, Part, PeerName, TaskId,
        TaskState, most_bytes,
    },
};

/// Something that happened to a task. Its JSON is part of the journal's format, and is shown to the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Note {
    /// A webhook or a call got its verdict.
    Judged(Verdict),
    Admitted {
        message_id: MessageId,
    },
    /// The caller's message, as the authority gave it.
    #[serde(rename = "heard")]
    MessageReceived {
        message_id: MessageId,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Part>,
    },
    Wrote {
        serial: u64,
        kind: Kind,
        /// `None` only where a report shows it elsewhere.
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<Text>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<Artifact>,
    },
    Delivered {
        serial: u64,
    },
    Dropped {
        serial: u64,
        reason: String,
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
    Blocked {
        host: String,
    },
    Warned {
        warning: String,
    },
    Usage {
        input_tokens: u64,
        output_tokens: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        conversation_cost_usd: Option<f64>,
    },
    /// `detail` may hold the end of the worker's stderr.
    Ended {
        cause: String,
        detail: String,
    },
    /// A message to a peer: a new task, or the answer to its question.
    Delegated {
        delegation: DelegationId,
        peer: PeerName,
        text: Text,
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
    PeerSaid {
        delegation: DelegationId,
        peer: PeerName,
        task_id: Option<TaskId>,
        state: TaskState,
        text: Text,
    },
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
        #[serde(default, skip_serializing_if = "Tombstone::is_canceled")]
        cause: Tombstone,
    },
    Stopped {
        state: TaskState,
    },
    Preparing {
        step: String,
    },
    /// onit has left the attempt at work.
    Detached,
    /// onit has found the attempt again.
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
        /// The operator's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        /// The request's fingerprint, if the approval holds for the rest of the conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remembered: Option<String>,
        reason: String,
    },
    Voided {
        approval: ApprovalId,
    },
    Steered {
        message_id: MessageId,
    },
    /// The outcome that the wrap-up is for.
    Claimed {
        intent: Intent,
    },
    Saved {
        commit: String,
    },
    Checked {
        commit: String,
        passed: bool,
        /// It is the commit without the change.
        is_base: bool,
        /// The end of what a check that failed has printed.
        detail: String,
    },
    /// The files of this commit have both passed and failed.
    Flaky {
        commit: String,
    },
    Pushed {
        commit: String,
    },
    /// A step of the wrap-up has met a failure that may pass.
    WrapUpDelayed {
        detail: String,
    },
    /// The work cannot be delivered as it is, and goes back to the worker.
    SentBack {
        detail: String,
    },
    /// The attempt's work could not be saved, pushed or published.
    WrapUpFailed {
        detail: String,
    },
    /// An entry that this version cannot read, as it was stored.
    #[serde(untagged)]
    Unknown(Map<String, Value>),
}

/// Why a generation has ended with no outcome of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tombstone {
    #[default]
    Canceled,
    /// The task has stopped in another way, as by the outcome of a later message.
    Stopped,
}

impl Tombstone {
    fn is_canceled(&self) -> bool {
        *self == Self::Canceled
    }
}

impl Note {
    pub(super) fn wrote(message: &Outgoing) -> Self {
        Self::Wrote {
            serial: message.serial,
            // The note of its request tells such a question from any other.
            kind: message.kind.intent().map_or(message.kind, Kind::Outcome),
            text: Some(message.text.as_str().into()),
            artifacts: message.artifacts.clone(),
        }
    }

    /// About the size of what can be long in it.
    pub(crate) fn text_bytes(&self) -> usize {
        if let Self::Wrote {
            text: Some(text),
            artifacts,
            ..
        } = self
        {
            most_bytes(text.start(), artifacts)
        } else if let Self::Delegated { text, .. } | Self::PeerSaid { text, .. } = self {
            text.start().len()
        } else {
            0
        }
    }
}
