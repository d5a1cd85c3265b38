//! The part of a task that is journaled.

use std::collections::BTreeSet;

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use super::{
    approvals::Approvals,
    attempt::{Attempt, PendingRequest},
    delegations::{Delegation, Delegations},
    generation::Generation,
    outbox::Outbox,
    wrap_up::{Pending, WrapUp, WrapUpStep},
};
use crate::{
    lifecycle::{Cancellation, Policy},
    model::{
        AgentName, AttemptId, Caller, Checkout, ContextId, ConversationId, Exhausted, Intent,
        MessageId, Outcome, TaskId, TaskRef, TaskState, Usage, most_bytes,
    },
};

/// Besides those that a turn or a reply still refers to.
const GENERATIONS_KEPT: usize = 4;

/// What the journal keeps of a task's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(default, skip_serializing_if = "AgentName::is_default")]
    pub agent: AgentName,
    pub context: ContextId,
    pub caller: Caller,
    /// The authority's state, as far as onit knows it.
    pub state: TaskState,
    #[serde(default)]
    pub work: Work,
    /// The first admission, which every update counts from.
    pub(in crate::lifecycle) anchor: Timestamp,
    /// Oldest first. All but the last are superseded.
    pub(in crate::lifecycle) generations: Vec<Generation>,
    /// The last generation's outcome, kept in case the authority loses it.
    pub(in crate::lifecycle) outcome: Option<Outcome>,
    /// Kept because a cancellation can arrive before the message that it covers.
    pub(in crate::lifecycle) tombstones: Vec<Cancellation>,
    #[serde(flatten)]
    pub(in crate::lifecycle) outbox: Outbox,
    /// Whether the task has had its first, full receipt.
    pub(in crate::lifecycle) receipted: bool,
    pub(in crate::lifecycle) last_update: Option<Update>,
    #[serde(default)]
    pub(in crate::lifecycle) hops: u32,
    #[serde(flatten)]
    pub(in crate::lifecycle) delegations: Delegations,
    #[serde(flatten)]
    pub(in crate::lifecycle) approvals: Approvals,
    /// Boxed, since most live tasks only wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::lifecycle) attempt: Option<Box<Attempt>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::lifecycle) wrap_up: Option<Box<WrapUp>>,
    /// The limit that had no room for the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::lifecycle) refusal: Option<Box<Exhausted>>,
    /// The task has been charged, and a refusal may be on its way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::lifecycle) awaits_budget: bool,
    /// The next read fails the task, if it is active.
    #[serde(skip)]
    pub(crate) is_given_up: bool,
}

/// What a task keeps of all its attempts, for the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// How many have started.
    pub attempts: u64,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tools: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Of the last attempt that reported any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spending: Option<Box<(AttemptId, Usage)>>,
    /// The day of that report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_on: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub midnight: Option<Box<Midnight>>,
    /// What the calls that wrote its updates have used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summaries: Option<Box<Usage>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Box<Checkout>>,
}

/// What an attempt had reported by the end of a day. A correction to below that is that day's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Midnight {
    pub day: Date,
    pub used: Usage,
}

impl Work {
    /// The branch that it is on, if the task's conversation has one of its own.
    pub fn branch(&self) -> Option<&str> {
        self.checkout.as_ref()?.branch.as_deref()
    }
}

impl Record {
    /// The task with this id, whose record it is.
    pub fn task(&self, id: &TaskId) -> TaskRef {
        TaskRef {
            id: id.clone(),
            agent: self.agent.clone(),
            context: self.context.clone(),
            caller: self.caller.clone(),
        }
    }

    /// The record of a task that is new to this agent.
    pub fn new(agent: AgentName) -> Self {
        Self {
            agent,
            ..Self::default()
        }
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
            outbox: Outbox::after(written + 1),
            receipted: true,
            is_given_up: true,
            ..Self::default()
        }
    }

    /// About the size of all in it that can be long.
    pub(crate) fn text_bytes(&self) -> usize {
        let unsent = self
            .outbox
            .iter()
            .map(|it| most_bytes(&it.text, &it.artifacts));
        let outcome = self
            .outcome
            .iter()
            .chain(self.pending().map(|it| &it.outcome))
            .map(|it| most_bytes(&it.text, &it.artifacts));
        unsent.chain(outcome).sum::<usize>() + self.delegations.text_bytes()
    }

    /// Whether onit still owes anyone anything for this task.
    pub fn is_unfinished(&self) -> bool {
        self.owes_caller() || self.owes_peers() || self.attempt.is_some() || self.owes_wrap_up()
    }

    /// Whether the work of an attempt is yet to be saved or delivered.
    pub fn owes_wrap_up(&self) -> bool {
        self.wrap_up.is_some()
    }

    /// The step that is due or under way, once the attempt has ended.
    pub fn wrap_up_step(&self) -> Option<WrapUpStep> {
        Some(
            self.wrap_up
                .as_ref()
                .filter(|_| self.attempt.is_none())?
                .step,
        )
    }

    /// Whether the task has completed, or only has yet to tell its caller so.
    pub fn is_complete(&self) -> bool {
        let is_fenced = self
            .outcome
            .as_ref()
            .is_some_and(|it| it.intent == Intent::Complete);
        self.state == TaskState::Completed || is_fenced && !self.state.is_terminal()
    }

    pub(in crate::lifecycle) fn pending(&self) -> Option<&Pending> {
        self.wrap_up.as_ref()?.pending.as_ref()
    }

    pub(in crate::lifecycle) fn is_pending(&self, message: &MessageId) -> bool {
        self.pending().is_some_and(|it| it.message == *message)
    }

    /// Whether its caller's budget had no room for it.
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    /// The attempt that has started and not ended.
    pub fn attempt_id(&self) -> Option<&AttemptId> {
        Some(&self.attempt.as_ref()?.id)
    }

    pub(in crate::lifecycle) fn has_live_attempt(&self) -> bool {
        self.attempt.as_ref().is_some_and(|it| it.is_live())
    }

    pub(in crate::lifecycle) fn has_attempt_for(&self, message: &MessageId) -> bool {
        self.attempt
            .as_ref()
            .is_some_and(|it| it.message == *message)
    }

    /// The request for approval that waits.
    pub(in crate::lifecycle) fn request(&self) -> Option<&PendingRequest> {
        self.attempt.as_ref()?.request()
    }

    /// Whether the task is due a turn or a message.
    pub(in crate::lifecycle) fn owes_caller(&self) -> bool {
        self.open_generation().is_some() || !self.outbox.is_empty() || self.is_given_up
    }

    /// Whether nothing about the task has been worth storing.
    pub fn is_blank(&self) -> bool {
        self.generations.is_empty() && self.tombstones.is_empty() && self.outbox.written() == 0
    }

    /// No more than it takes to keep its generations from running again.
    pub fn into_stub(self) -> Self {
        Self {
            outcome: None,
            outbox: Outbox::after(self.outbox.written()),
            last_update: None,
            delegations: Delegations::default(),
            work: Work::default(),
            ..self
        }
    }

    pub(in crate::lifecycle) fn current(&self) -> Option<&Generation> {
        self.generations.last()
    }

    pub(in crate::lifecycle) fn open_generation(&self) -> Option<&Generation> {
        self.current().filter(|g| g.stage.is_open())
    }

    pub(in crate::lifecycle) fn is_current(&self, message: &MessageId) -> bool {
        self.current().is_some_and(|g| g.message == *message)
    }

    pub(in crate::lifecycle) fn generation(&self, message: &MessageId) -> Option<&Generation> {
        self.generations.iter().rfind(|g| g.message == *message)
    }

    pub(in crate::lifecycle) fn update(
        &mut self,
        message: &MessageId,
        change: impl FnOnce(&mut Generation),
    ) {
        if let Some(found) = self.generations.iter_mut().rfind(|g| g.message == *message) {
            change(found);
        }
    }

    /// The index of the last generation that was answered or canceled.
    pub(in crate::lifecycle) fn last_settled(&self) -> Option<usize> {
        self.generations.iter().rposition(|g| g.stage.is_settled())
    }

    /// Keeps the record small however many follow-ups come. A view counts only if it has the
    /// current message, so no older one can be admitted a second time.
    pub(in crate::lifecycle) fn forget_old_generations(&mut self) {
        let old = self.generations.len().saturating_sub(GENERATIONS_KEPT);
        let settled = self.last_settled();
        // It tells the next turn that a message may be a repeat.
        let delivered = self.generations.iter().rposition(|g| g.maybe_delivered);
        for index in (0..old).rev() {
            let generation = &self.generations[index];
            let steering = self.attempt.as_ref().and_then(|it| it.steering.as_ref());
            let is_needed = self.has_attempt_for(&generation.message)
                || steering == Some(&generation.message)
                || self.is_pending(&generation.message)
                || Some(index) == settled
                || Some(index) == delivered && delivered > settled
                || self.outbox.has_reply_to(&generation.message);
            if !is_needed {
                self.generations.remove(index);
            }
        }
    }

    /// Whether the task holds its slot and its context from before it was loaded.
    pub fn holds_slot(&self, policy: &Policy) -> bool {
        self.owes_wrap_up() || policy.reattach && self.attempt.is_some()
    }

    /// Whether some delegated work has not ended.
    pub fn has_open_delegations(&self) -> bool {
        self.delegations.iter().any(Delegation::is_open)
    }

    /// The peers' tasks that this one has started.
    pub fn peer_tasks(&self) -> impl Iterator<Item = &TaskId> {
        self.delegations.iter().filter_map(Delegation::task)
    }

    pub(in crate::lifecycle) fn owes_peers(&self) -> bool {
        self.delegations.iter().any(Delegation::is_owed_a_call)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    pub elapsed: u64,
    pub sentence: String,
}
