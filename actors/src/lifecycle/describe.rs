//! The entries of a timeline, in words.

use log::Level;

use super::{Disposition, Note, Reason, Tombstone, Verdict};
use crate::model::{AgentName, Intent, Kind, TaskId, TaskState};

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
                name,
                remembered,
                reason,
            } => {
                quote = format!(" {reason}").trim_end().into();
                let decision = if *approved { "approved" } else { "denied" };
                let by = name.clone().unwrap_or(by.to_string());
                let scope = if remembered.is_some() {
                    ", for the rest of the conversation"
                } else {
                    ""
                };
                (
                    Ordinary,
                    format!("Approval {approval}: {decision} by {by}{scope}."),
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
            Self::Checked {
                commit,
                passed,
                is_base,
                ..
            } => {
                let subject = if *is_base { "The base" } else { "The work" };
                let (weight, result) = if *passed {
                    (Ordinary, "passed")
                } else {
                    (Trouble, "failed")
                };
                (
                    weight,
                    format!("{subject} has {result} its check, at {commit:.12}"),
                )
            }
            Self::Flaky { commit } => (
                Trouble,
                format!(
                    "The check is flaky: the files of {commit:.12} have both passed and failed it"
                ),
            ),
            Self::Pushed { commit } => (Ordinary, format!("Pushed {commit:.12}")),
            Self::WrapUpDelayed { .. } => (
                Trouble,
                "Could not save, check or deliver the work yet, and will try again".into(),
            ),
            Self::SentBack { .. } => (
                Trouble,
                "The work cannot be delivered as it is, and goes back to the worker".into(),
            ),
            Self::WrapUpFailed { .. } => {
                (Trouble, "Could not save, check or deliver the work".into())
            }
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
