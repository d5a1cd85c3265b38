//! What an operator sees of a live task.

use jiff::Timestamp;
use serde::Serialize;

use super::{Task, record::Stage};
use crate::{
    model::{ContextId, MessageId, Standing, TaskId},
    ports::Outage,
};

/// A snapshot of a task that has an actor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub task_id: TaskId,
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
    /// Why the last read or send failed, while it is being retried.
    pub error: Option<String>,
    pub retry_at: Option<Timestamp>,
    /// Those that have not ended, or that are being canceled.
    pub delegations: Vec<Standing>,
}

/// In the order in which an operator would want to see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Delivering the outcome.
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

impl Phase {
    /// Every phase, in order.
    pub const ALL: [Self; 7] = [
        Self::Running,
        Self::Replying,
        Self::Stopping,
        Self::Acknowledging,
        Self::Verifying,
        Self::Parked,
        Self::Queued,
    ];

    /// The name, as the admin routes and metrics have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Replying => "replying",
            Self::Stopping => "stopping",
            Self::Acknowledging => "acknowledging",
            Self::Verifying => "verifying",
            Self::Parked => "parked",
            Self::Queued => "queued",
        }
    }
}

/// What stands between a task and its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Journal,
    Read,
    Send,
    /// Only the supervisor knows what else is in line.
    Slot,
    Agent(Outage),
    Turn,
    /// For a turn that is superseded, fenced or canceled, or whose work is being saved.
    Exit,
    Peers,
}

impl Task {
    /// The task as it stands.
    pub fn status(&self) -> Status {
        let current = self.record.current();
        let mut backoffs = [&self.reads.backoff, &self.sends.backoff].into_iter();
        let failing = backoffs.find(|backoff| backoff.error().is_some());
        let (wait, until) = self.wait();
        Status {
            wait,
            until,
            task_id: self.id.clone(),
            context_id: current.map(|_| self.record.context.clone()),
            message_id: current.map(|g| g.message.clone()),
            phase: self.phase(),
            attempt: current.map_or(0, |g| g.attempts),
            next_update_at: self.progress.next_tick,
            pending_messages: self.record.outbox.len(),
            tools: self.turns.tools(),
            error: failing.and_then(|b| b.error()).map(ToString::to_string),
            retry_at: failing.and_then(|b| b.until()),
            delegations: self.standings(|d| !d.state.is_terminal()),
        }
    }

    fn wait(&self) -> (Wait, Option<Timestamp>) {
        match self.phase() {
            _ if self.journal_down => (Wait::Journal, None),
            Phase::Running => (Wait::Turn, self.turn_deadline()),
            Phase::Parked => (Wait::Peers, self.parked_until()),
            _ if self.turns.wrap_up.is_some() => (Wait::Exit, None),
            Phase::Verifying => (Wait::Read, self.reads.backoff.until()),
            _ if self.reads.backoff.error().is_some() => (Wait::Read, self.reads.backoff.until()),
            Phase::Acknowledging | Phase::Replying => (Wait::Send, self.sends.backoff.until()),
            _ if self.turns.run.is_some() => (Wait::Exit, self.turn_deadline()),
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
        match generation.stage {
            Stage::Admitted | Stage::Acknowledging => Phase::Acknowledging,
            Stage::Ready if is_running => Phase::Running,
            Stage::Ready => Phase::Queued,
            Stage::Parked { .. } => Phase::Parked,
            _ if self.record.owes_caller() => Phase::Replying,
            Stage::Fenced | Stage::Canceled | Stage::Stopped => Phase::Stopping,
        }
    }
}
