//! The part of a task that is journaled. Its JSON form is part of the journal's format.

use std::{collections::VecDeque, ops::Not};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Cancellation, Exhausted, Work,
    attempt::{Attempt, PendingRequest},
    delegation::Delegation,
    question::Question,
    wrap_up::Pending,
};
use crate::model::{
    AgentName, Artifact, AttemptId, Caller, ContextId, Intent, MessageId, Outcome, PeerResult,
    TaskState,
};

/// Besides those that a turn or a reply still refers to.
const GENERATIONS_KEPT: usize = 4;

/// What the journal keeps of a task's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub context: ContextId,
    pub caller: Caller,
    /// The authority's state, as far as onit knows it.
    pub state: TaskState,
    #[serde(default, skip_serializing_if = "AgentName::is_default")]
    pub(super) agent: AgentName,
    /// The first admission, which every update counts from.
    pub(super) anchor: Timestamp,
    /// Oldest first. All but the last are superseded.
    pub(super) generations: Vec<Generation>,
    /// The last generation's outcome, kept in case the authority loses it.
    pub(super) outcome: Option<Outcome>,
    /// Kept because a cancellation can arrive before the message that it covers.
    pub(super) tombstones: Vec<Cancellation>,
    pub(super) outbox: VecDeque<Outgoing>,
    /// The serial of the last message written.
    pub(super) written: u64,
    /// The last few messages known to have arrived, oldest first.
    pub(super) delivered: VecDeque<Fingerprint>,
    /// Whether the task has had its first, full receipt.
    pub(super) receipted: bool,
    pub(super) last_update: Option<Update>,
    #[serde(default)]
    pub(super) hops: u32,
    /// They belong to the task, so they outlast a question to the caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) delegations: Vec<Delegation>,
    /// What peers have said that no turn has finished with, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) results: Vec<PeerResult>,
    /// Boxed, since most live tasks only wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) attempt: Option<Box<Attempt>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) wrap_up: Option<Pending>,
    #[serde(default)]
    pub(super) work: Work,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) question: Option<Question>,
    /// The caller's messages that answered a request for approval, and so are not for any turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) decisions: Vec<MessageId>,
    /// The limit that had no room for the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) refusal: Option<Box<Exhausted>>,
    /// The next read fails the task, if it is active.
    #[serde(skip)]
    pub(super) is_given_up: bool,
}

impl Record {
    /// Those of a reply that is in the outbox.
    pub(crate) fn artifacts_of(&self, serial: u64) -> &[Artifact] {
        let reply = self.outbox.iter().find(|it| it.serial == serial);
        reply.map_or(&[], |it| &it.artifacts)
    }

    /// In place of a record that cannot be read. `written` is a serial that no reply has passed.
    pub(crate) fn rebuilt(
        agent: AgentName,
        context: ContextId,
        caller: Caller,
        written: u64,
    ) -> Self {
        Self {
            agent,
            context,
            caller,
            written: written + 1,
            receipted: true,
            is_given_up: true,
            ..Self::default()
        }
    }

    /// The agent that the task was sent to.
    pub fn agent(&self) -> &AgentName {
        &self.agent
    }

    /// Gives a new task its agent. Any other keeps the one that it has.
    pub fn assign(&mut self, agent: &AgentName) {
        if self.is_blank() {
            self.agent = agent.clone();
        }
    }

    /// Has the task failed in place of any further work.
    pub(crate) fn given_up(self) -> Self {
        Self {
            is_given_up: true,
            ..self
        }
    }

    /// The size of the texts that can be long.
    pub(crate) fn text_bytes(&self) -> usize {
        let outcome = self.outcome.iter().map(|it| &it.text);
        let results = self.results.iter().map(|it| &it.text);
        let texts = self.outbox.iter().map(|it| &it.text);
        texts.chain(outcome).chain(results).map(String::len).sum()
    }

    /// Whether onit still owes anyone anything for this task.
    pub fn is_unfinished(&self) -> bool {
        self.owes_caller() || self.owes_peers() || self.attempt.is_some() || self.owes_wrap_up()
    }

    /// The attempt that has started and not ended.
    pub fn attempt_id(&self) -> Option<&AttemptId> {
        Some(&self.attempt.as_ref()?.id)
    }

    /// What the task keeps of its attempts.
    pub fn work(&self) -> &Work {
        &self.work
    }

    pub(super) fn has_live_attempt(&self) -> bool {
        self.attempt.as_ref().is_some_and(|it| it.is_live())
    }

    pub(super) fn has_attempt_for(&self, message: &MessageId) -> bool {
        self.attempt
            .as_ref()
            .is_some_and(|it| it.message == *message)
    }

    /// The request for approval that waits.
    pub(super) fn request(&self) -> Option<&PendingRequest> {
        self.attempt.as_ref()?.request()
    }

    pub(super) fn is_decision(&self, message: &MessageId) -> bool {
        self.decisions.contains(message)
    }

    /// Whether the task is due a turn or a message.
    pub(super) fn owes_caller(&self) -> bool {
        self.open_generation().is_some() || !self.outbox.is_empty() || self.is_given_up
    }

    /// Whether nothing about the task has been worth storing.
    pub fn is_blank(&self) -> bool {
        self.generations.is_empty() && self.tombstones.is_empty() && self.written == 0
    }

    /// No more than it takes to keep its generations from running again.
    pub fn into_stub(self) -> Self {
        Self {
            outcome: None,
            delivered: VecDeque::new(),
            last_update: None,
            delegations: Vec::new(),
            results: Vec::new(),
            work: Work::default(),
            ..self
        }
    }

    pub(super) fn current(&self) -> Option<&Generation> {
        self.generations.last()
    }

    pub(super) fn open_generation(&self) -> Option<&Generation> {
        self.current().filter(|g| g.stage.is_open())
    }

    pub(super) fn is_current(&self, message: &MessageId) -> bool {
        self.current().is_some_and(|g| g.message == *message)
    }

    pub(super) fn generation(&self, message: &MessageId) -> Option<&Generation> {
        self.generations.iter().rfind(|g| g.message == *message)
    }

    pub(super) fn update(&mut self, message: &MessageId, change: impl FnOnce(&mut Generation)) {
        if let Some(found) = self.generations.iter_mut().rfind(|g| g.message == *message) {
            change(found);
        }
    }

    /// The index of the last generation that was answered or canceled.
    pub(super) fn last_settled(&self) -> Option<usize> {
        self.generations.iter().rposition(|g| g.stage.is_settled())
    }

    /// Whether a reply to this message is unsent, or among the last few delivered.
    pub(super) fn has_reply_to(&self, message: &MessageId) -> bool {
        let delivered = self.delivered.iter().map(|it| &it.answers);
        let unsent = self.outbox.iter().map(|it| &it.answers);
        delivered.chain(unsent).any(|answers| answers == message)
    }

    /// Keeps the record small however many follow-ups come. A view counts only if it has the
    /// current message, so no older one can be admitted a second time.
    pub(super) fn forget_old_generations(&mut self) {
        let old = self.generations.len().saturating_sub(GENERATIONS_KEPT);
        let settled = self.last_settled();
        for index in (0..old).rev() {
            let generation = &self.generations[index];
            let steering = self.attempt.as_ref().and_then(|it| it.steering.as_ref());
            let is_needed = self.has_attempt_for(&generation.message)
                || steering == Some(&generation.message)
                || Some(index) == settled
                || self.has_reply_to(&generation.message);
            if !is_needed {
                self.generations.remove(index);
            }
        }
    }

    pub(super) fn has_unsent(&self, kind: Kind) -> bool {
        self.outbox.iter().any(|m| m.kind == kind)
    }
}

/// One task with one caller message: the unit of admission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Generation {
    pub message: MessageId,
    /// When the authority recorded the message.
    pub created_at: Timestamp,
    pub stage: Stage,
    /// How often delegated work has woken it, each time for a further turn.
    #[serde(default)]
    pub wakes: u32,
    /// Attempts spent on this turn. One that onit itself stops is given back.
    pub attempts: u32,
    /// Whether any attempt at this turn was ever launched.
    pub started: bool,
    /// A turn that did not answer it may have been given its message.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub was_given: bool,
    /// It holds nothing but decisions, so it goes on with the turn of the one before it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub only_decides: bool,
    /// The turn that it took over was parked before its receipt was confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parks_until: Option<Timestamp>,
    /// Format 1 kept only this of an attempt. A crash has cut that one off.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_running: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Its receipt is not written yet.
    Admitted,
    /// Its receipt is in the outbox.
    Acknowledging,
    /// It waits for a slot, or runs.
    Ready,
    /// It waits for delegated work, and holds neither slot nor context.
    Parked { until: Timestamp },
    /// It has its outcome.
    Fenced,
    /// Tombstoned by a cancellation.
    Canceled,
    /// Tombstoned because the task stopped in another way. No one withdrew its message.
    Stopped,
}

impl Stage {
    pub fn is_open(self) -> bool {
        self.is_acknowledged() || matches!(self, Self::Admitted | Self::Acknowledging)
    }

    /// Whether no later turn gets its message.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Fenced | Self::Canceled)
    }

    /// Whether it is open, and past its receipt.
    pub fn is_acknowledged(self) -> bool {
        matches!(self, Self::Ready | Self::Parked { .. })
    }
}

/// A message in the outbox. Its text never changes once it may have been sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outgoing {
    pub serial: u64,
    /// The caller message that it was first written for.
    pub answers: MessageId,
    pub kind: Kind,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

/// What a message from onit to the caller is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Receipt,
    Update,
    /// The outcome of a superseded generation, which leaves the task working.
    EarlierAnswer,
    #[serde(untagged)]
    Outcome(Intent),
}

impl Kind {
    /// The name that the timeline gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Receipt => "receipt",
            Self::Update => "update",
            Self::EarlierAnswer => "earlier_answer",
            Self::Outcome(Intent::Complete) => "complete",
            Self::Outcome(Intent::AskCaller) => "ask_caller",
            Self::Outcome(Intent::Fail) => "fail",
        }
    }

    /// `None` for a message that leaves the task working.
    pub fn intent(self) -> Option<Intent> {
        match self {
            Self::Outcome(intent) => Some(intent),
            Self::Receipt | Self::Update | Self::EarlierAnswer => None,
        }
    }
}

/// Enough of a delivered message to find it in a history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub answers: MessageId,
    pub digest: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Update {
    pub elapsed: u64,
    pub sentence: String,
}
