//! What an operator sees of a live task.

use jiff::Timestamp;
use serde::Serialize;

use super::{Task, record::Stage};
use crate::model::{ContextId, MessageId, Standing, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub task_id: TaskId,
    pub context_id: Option<ContextId>,
    pub message_id: Option<MessageId>,
    pub phase: Phase,
    pub attempt: u32,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Reading the authoritative task, before anything else.
    Verifying,
    Acknowledging,
    Queued,
    Running,
    /// Waiting for delegated work.
    Parked,
    /// Delivering the outcome.
    Replying,
    /// The caller is owed nothing, and the worker, a send or a call to a peer has yet to end.
    Stopping,
}

impl Task {
    pub fn status(&self) -> Status {
        let current = self.record.current();
        let mut backoffs = [&self.reads.backoff, &self.sends.backoff].into_iter();
        let failing = backoffs.find(|backoff| backoff.error().is_some());
        Status {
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

    fn phase(&self) -> Phase {
        let is_known =
            self.reads.verified || !self.record.owes_caller() && self.record.owes_peers();
        let Some(generation) = self.record.current().filter(|_| is_known) else {
            return Phase::Verifying;
        };
        let is_running = self
            .turns
            .run
            .as_ref()
            .is_some_and(|r| r.message == generation.message);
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
