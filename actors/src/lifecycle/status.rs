//! What an operator sees of a live task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Approval, Suspension, Task, WrapUpStep, state::generation::Stage};
use crate::model::{AgentName, ContextId, DelegationStatus, Exhausted, MessageId, Outage, TaskId};

/// A snapshot of a task that has an actor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub task_id: TaskId,
    pub agent: AgentName,
    pub context_id: Option<ContextId>,
    pub message_id: Option<MessageId>,
    pub phase: Phase,
    pub attempt: u32,
    #[serde(skip)]
    pub wait: Wait,
    /// When that wait ends at the latest, or is followed by another try.
    pub until: Option<Timestamp>,
    pub next_update_at: Option<Timestamp>,
    /// Replies that are journaled and not yet confirmed.
    pub pending_messages: usize,
    pub tools: Vec<String>,
    /// Why the last read, send or step of a wrap-up failed, while it is being retried.
    pub error: Option<String>,
    pub retry_at: Option<Timestamp>,
    /// Those that have not ended, or that are being canceled.
    pub delegations: Vec<DelegationStatus>,
    /// Why it is kept out of the queue, if it is.
    pub hold: Option<Exhausted>,
    /// The request that its attempt waits for.
    #[serde(skip)]
    pub approval: Option<Box<Approval>>,
}

/// What the supervisor needs to know of a task that has an actor.
#[derive(Debug)]
pub enum Activity {
    /// It will soon read its authority by itself.
    Busy,
    /// Only a sweep would show it a lost webhook.
    Idle,
    /// It only waits in the queue, and can give up its actor.
    Suspendable(Suspension),
    /// It has nothing under way, and nothing more to do in this process.
    AtRest,
}

/// In the order in which an operator would want to see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Putting the work on its branch.
    Saving,
    /// Running the checks on it.
    Checking,
    /// Pushing and publishing it.
    Delivering,
    /// Sending the outcome.
    Replying,
    /// The caller is owed nothing, and the worker, a send or a call to a peer has yet to end.
    Stopping,
    Acknowledging,
    /// Reading the authoritative task, before anything else.
    Verifying,
    /// Waiting for delegated work.
    Parked,
    Queued,
}

display_as_serialized!(Phase);

impl Phase {
    /// Every phase, in order.
    pub const ALL: [Self; 10] = [
        Self::Running,
        Self::Saving,
        Self::Checking,
        Self::Delivering,
        Self::Replying,
        Self::Stopping,
        Self::Acknowledging,
        Self::Verifying,
        Self::Parked,
        Self::Queued,
    ];
}

/// What stands between a task and its next step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    Journal,
    #[default]
    Read,
    Send,
    /// Only the supervisor knows what else is in line.
    Slot,
    Agent(Outage),
    Turn,
    /// For a turn that is superseded, fenced or canceled.
    Exit,
    WrapUp(WrapUpStep),
    Peers,
}

impl Task {
    /// The task as it stands.
    pub fn status(&self) -> Status {
        let current = self.record.current();
        let mut all = [
            &self.reads.retries,
            self.sends.retries(),
            &self.wrap_up_retries,
        ]
        .into_iter();
        let failing = all.find(|retries| retries.error().is_some());
        let (wait, until) = self.wait();
        Status {
            wait,
            until,
            task_id: self.id.clone(),
            agent: self.record.agent.clone(),
            context_id: current.map(|_| self.record.context.clone()),
            message_id: current.map(|g| g.message.clone()),
            phase: self.phase(),
            attempt: current.map_or(0, |g| g.turn.attempts),
            next_update_at: self.progress.next_tick,
            pending_messages: self.record.outbox.iter().len(),
            tools: self.slot.tools(),
            error: failing.and_then(|b| b.error()).map(ToString::to_string),
            retry_at: failing.and_then(|b| b.until()),
            delegations: self.delegation_statuses(|d| d.is_open() || d.is_owed_a_call()),
            hold: self.blocker.budget(),
            approval: self.approval().map(Box::new),
        }
    }

    /// A task is suspendable only if it `may_suspend`.
    pub fn activity(&self, may_suspend: bool) -> Activity {
        if self.is_at_rest() {
            Activity::AtRest
        } else if let Some(suspension) = may_suspend.then(|| self.suspension()).flatten() {
            Activity::Suspendable(suspension)
        } else if matches!(self.phase(), Phase::Parked | Phase::Stopping)
            || self.record.approvals.awaits_answer()
        {
            Activity::Idle
        } else {
            Activity::Busy
        }
    }

    /// Whether the task has nothing under way, and nothing more to do in this process.
    pub fn is_at_rest(&self) -> bool {
        let is_busy = self.reads.is_busy()
            || self.sends.is_busy()
            || self.slot.is_held()
            || self.calls.is_busy();
        !is_busy && (self.shutdown.has_begun() || !self.record.is_unfinished())
    }

    fn wait(&self) -> (Wait, Option<Timestamp>) {
        match self.phase() {
            _ if self.journal_down => (Wait::Journal, None),
            Phase::Running => (Wait::Turn, self.turn_deadline()),
            Phase::Queued if self.has_run() && self.record.has_live_attempt() => {
                (Wait::Turn, self.turn_deadline())
            }
            Phase::Parked => (Wait::Peers, self.parked_until()),
            _ if let Some(step) = self.record.wrap_up_step() => {
                (Wait::WrapUp(step), self.wrap_up_deadline())
            }
            Phase::Saving | Phase::Checking | Phase::Delivering => {
                (Wait::Exit, self.turn_deadline())
            }
            Phase::Verifying => (Wait::Read, self.reads.retries.until()),
            _ if self.reads.retries.error().is_some() => (Wait::Read, self.reads.retries.until()),
            Phase::Acknowledging | Phase::Replying => (Wait::Send, self.sends.retries().until()),
            _ if self.has_run() => (Wait::Exit, self.turn_deadline()),
            Phase::Queued => match self.outage_reason() {
                Some(reason) => (Wait::Agent(reason.cause), self.outage_ends_at()),
                None => (Wait::Slot, None),
            },
            Phase::Stopping if self.record.owes_peers() => (Wait::Peers, self.calls.deadline()),
            Phase::Stopping => (Wait::Send, None),
        }
    }

    fn phase(&self) -> Phase {
        let is_known =
            self.reads.verified || !self.record.owes_caller() && self.record.owes_peers();
        let Some(generation) = self.record.current().filter(|_| is_known) else {
            return Phase::Verifying;
        };
        let is_running = self.record.has_attempt_for(&generation.message);
        let wrap_up = self
            .record
            .wrap_up
            .as_ref()
            .filter(|_| !self.record.has_live_attempt());
        match generation.stage {
            Stage::Ready if let Some(wrap_up) = wrap_up => match wrap_up.step {
                WrapUpStep::Saving => Phase::Saving,
                WrapUpStep::Checking | WrapUpStep::CheckingBase => Phase::Checking,
                WrapUpStep::Pushing | WrapUpStep::Publishing => Phase::Delivering,
            },
            Stage::Admitted { .. } | Stage::Acknowledging { .. } => Phase::Acknowledging,
            Stage::Ready if is_running => Phase::Running,
            Stage::Ready => Phase::Queued,
            Stage::Parked { .. } => Phase::Parked,
            _ if self.record.owes_caller() => Phase::Replying,
            Stage::Fenced | Stage::Canceled | Stage::Stopped => Phase::Stopping,
        }
    }
}
