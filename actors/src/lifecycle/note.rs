//! The entries of a task's timeline, and their words.

use jiff::Timestamp;
use log::Level;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Decider, Disposition, Reason, Verdict, state::outbox::Outgoing};
use crate::{
    content::Text,
    model::{
        AgentName, ApprovalId, Artifact, DelegationId, Intent, Kind, MessageId, Part, PeerName,
        TaskId, TaskState, most_bytes,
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

/// A note in words.
pub struct Description {
    /// It holds nothing of the task's text, so it can be logged.
    pub sentence: String,
    /// Its end, where that is in an approver's or a peer's own words.
    pub quote: String,
    pub weight: Weight,
}

/// How much a note matters to the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// It is onit's own bookkeeping, which every task has.
    Routine,
    Ordinary,
    Trouble,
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

    /// `agent` is the task's, whose keys the words may name.
    pub fn describe(&self, agent: &AgentName) -> Description {
        use Weight::{Ordinary, Routine, Trouble};
        let mut quote = String::new();
        let (weight, sentence) = match self {
            Self::Judged(verdict) => describe_verdict(*verdict),
            Self::Admitted { message_id } => (Routine, format!("Accepted message {message_id}")),
            Self::MessageReceived { .. } => (Routine, "Read the caller's message".into()),
            Self::Wrote { serial, kind, .. } => (
                Routine,
                format!("Wrote reply {serial}: {}", in_words(*kind)),
            ),
            Self::Delivered { serial } => (Routine, format!("Delivered reply {serial}")),
            Self::Dropped { serial, reason } => {
                (Ordinary, format!("Dropped reply {serial}: {reason}"))
            }
            Self::Refused { serial, error } => {
                (Trouble, format!("Reply {serial} was refused: {error}"))
            }
            Self::SendFailed { serial, error, .. } => {
                (Trouble, format!("Reply {serial} will be retried: {error}"))
            }
            Self::ReadFailed { error } => (Trouble, format!("Could not read the task: {error}")),
            Self::Queued => (Ordinary, "Queued".into()),
            Self::Started { attempt } => (Ordinary, format!("Started attempt {attempt}")),
            Self::Interrupted { attempt } => (
                Trouble,
                format!("Attempt {attempt} was cut off by a crash, or by the loss of its host"),
            ),
            Self::Denied { tool } => (
                Trouble,
                format!("Denied the tool {tool}, by {}", agent.key("permissions")),
            ),
            Self::Blocked { host } => (
                Trouble,
                format!(
                    "Kept a command from {host}, which is not in {}",
                    agent.key("sandbox.network")
                ),
            ),
            Self::Warned { warning } => (Trouble, format!("Warning: {warning}")),
            Self::Usage {
                input_tokens,
                output_tokens,
                conversation_cost_usd,
            } => {
                let mut used =
                    format!("Used {input_tokens} input and {output_tokens} output tokens");
                used.extend(
                    conversation_cost_usd
                        .map(|usd| format!(". The conversation has cost ${usd:.4}")),
                );
                (Ordinary, used)
            }
            Self::Ended { cause, detail } => (
                if detail.is_empty() { Ordinary } else { Trouble },
                format!("The attempt ended. {cause}"),
            ),
            Self::Delegated {
                delegation, peer, ..
            } => (
                Ordinary,
                format!("Delegation {delegation}: wrote to {peer}"),
            ),
            Self::PeerTookIt {
                delegation,
                task_id,
            } => match task_id {
                Some(task) => (
                    Ordinary,
                    format!("Delegation {delegation}: taken as task {task}"),
                ),
                None => (
                    Ordinary,
                    format!("Delegation {delegation}: answered at once"),
                ),
            },
            Self::PeerCallFailed {
                delegation,
                peer,
                error,
            } => {
                quote = format!(": {error}");
                (
                    Trouble,
                    format!("Delegation {delegation}: a call to {peer} failed"),
                )
            }
            Self::PeerSaid {
                delegation, state, ..
            } => (
                Ordinary,
                format!("Delegation {delegation}: {}", state_in_words(*state)),
            ),
            Self::CancelingDelegation { delegation } => {
                (Ordinary, format!("Delegation {delegation}: canceling it"))
            }
            Self::Parked { .. } => (
                Ordinary,
                "Waiting for delegated work, with no worker running".into(),
            ),
            Self::Woken => (
                Ordinary,
                "Delegated work has answered, so the task goes on".into(),
            ),
            Self::Fenced { intent, .. } => (
                if *intent == Intent::Fail {
                    Trouble
                } else {
                    Routine
                },
                format!(
                    "Settled on {}, as its one outcome",
                    in_words(Kind::Outcome(*intent))
                ),
            ),
            Self::Tombstoned { message_id, cause } => match cause {
                Tombstone::Canceled => (Ordinary, format!("Canceled message {message_id}")),
                Tombstone::Stopped => (
                    Ordinary,
                    format!("Closed message {message_id}, since the task has stopped"),
                ),
            },
            Self::Stopped { state } => (
                Ordinary,
                format!("Its inbox shows the task as {}", state_in_words(*state)),
            ),
            Self::Preparing { step } => (Ordinary, format!("Getting ready: {step}")),
            Self::Detached => (
                Ordinary,
                "Left the attempt at work, for onit's next start".into(),
            ),
            Self::Attached => (Ordinary, "Found the attempt again".into()),
            Self::Asked { approval, tool, .. } => (
                Ordinary,
                format!("Approval {approval}: the tool {tool} waits for it"),
            ),
            Self::Decided {
                approval,
                approved,
                by,
                reason,
            } => {
                quote = format!(" {reason}").trim_end().into();
                let decision = if *approved { "approved" } else { "denied" };
                (
                    Ordinary,
                    format!("Approval {approval}: {decision} by {by}."),
                )
            }
            Self::Voided { approval } => {
                (Ordinary, format!("Approval {approval}: no longer needed"))
            }
            Self::Steered { message_id } => {
                (Ordinary, format!("The turn took message {message_id}"))
            }
            Self::Claimed { intent } => (
                Routine,
                format!(
                    "The turn has ended with {}, which waits for the work to be saved",
                    in_words(Kind::Outcome(*intent))
                ),
            ),
            Self::Saved { commit } => (Routine, format!("Saved the work, as {commit:.12}")),
            Self::Pushed { commit } => (Ordinary, format!("Pushed {commit:.12}")),
            Self::WrapUpDelayed { .. } => (
                Trouble,
                "Could not save or deliver the work yet, and will try again".into(),
            ),
            Self::SentBack { .. } => (
                Trouble,
                "The work cannot be delivered as it is, and goes back to the worker".into(),
            ),
            Self::WrapUpFailed { .. } => (Trouble, "Could not save or deliver the work".into()),
            Self::Unknown(_) => (Ordinary, "An entry of another version of onit".into()),
        };
        Description {
            sentence,
            quote,
            weight,
        }
    }

    /// Others choose the ids in a sentence, so it is logged as quoted text.
    pub(crate) fn log(&self, task: &TaskId, agent: &AgentName) {
        let Description {
            sentence, weight, ..
        } = self.describe(agent);
        let shows_progress = matches!(
            self,
            Self::Admitted { .. }
                | Self::Fenced { .. }
                | Self::Wrote {
                    kind: Kind::Update,
                    ..
                }
        );
        let level = match weight {
            Weight::Trouble => Level::Warn,
            Weight::Routine | Weight::Ordinary if matches!(self, Self::Judged(_)) => Level::Debug,
            Weight::Routine if !shows_progress => Level::Debug,
            Weight::Routine | Weight::Ordinary => Level::Info,
        };
        log::log!(target: "onit", level, "task {task:?}: {sentence:?}");
    }
}

fn describe_verdict(
    Verdict {
        disposition,
        reason,
    }: Verdict,
) -> (Weight, String) {
    let stored = |what| format!("The {what} is stored");
    match (disposition, reason) {
        (Disposition::Admitted, Reason::ResultStored) => (Weight::Routine, stored("result")),
        (Disposition::Admitted, _) => (
            Weight::Routine,
            "Told the sender that the message is taken".into(),
        ),
        (Disposition::Canceled, Reason::CancellationStored) => {
            (Weight::Ordinary, stored("cancellation"))
        }
        (Disposition::Canceled, _) => (Weight::Ordinary, "This message was canceled".into()),
        (Disposition::Duplicate, _) => (
            Weight::Ordinary,
            "The same message came again, and changed nothing".into(),
        ),
        (Disposition::Stale | Disposition::Stopped | Disposition::Ignored, _) => (
            Weight::Ordinary,
            format!("Passed over a notice, since {reason}"),
        ),
    }
}

fn in_words(kind: Kind) -> &'static str {
    match kind {
        Kind::Receipt => "the receipt",
        Kind::Update => "the update",
        Kind::EarlierAnswer => "earlier answer",
        Kind::Outcome(Intent::Complete) => "the result",
        Kind::Outcome(Intent::AskCaller) | Kind::ApprovalRequest => "a question",
        Kind::Outcome(Intent::Fail) => "a failure",
    }
}

fn state_in_words(state: TaskState) -> String {
    match state == TaskState::InputRequired {
        true => "waiting for an answer".into(),
        false => state.to_string().replace('_', " "),
    }
}
