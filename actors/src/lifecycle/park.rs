//! Waiting for delegated work: parking a generation, waking it, and what its end means for peers.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Attempt, Note, Task,
    state::{delegations::Delegation, generation::Stage},
};
use crate::{
    backoff::after,
    model::{Failure, Intent, TaskState},
};

/// How long the first result waits for a look at the other peers, so that they can share a turn.
const TIME_TO_GATHER: Duration = Duration::from_secs(1);

impl Task {
    /// Whether a turn that names no outcome leaves its generation something to wait for.
    pub(super) fn has_reason_to_wait(&self, attempt: &Attempt) -> bool {
        let generation = self.record.generation(&attempt.message);
        let has_unheard = self.record.delegations.results().len() > attempt.results_seen;
        let awaits = self.record.delegations.iter().any(Delegation::is_awaited);
        generation.is_some_and(|g| g.stage.is_open()) && (has_unheard || awaits)
    }

    pub(super) fn park(&mut self, attempt: &Attempt) {
        self.forget_results(attempt.results_seen);
        let until = after(self.now, self.policy.delegation_timeout);
        self.edit()
            .update(&attempt.message, |generation| generation.park(until));
        self.note(Note::Parked { until });
    }

    /// Drops the oldest results, which a turn has been told and has finished with.
    pub(super) fn forget_results(&mut self, count: usize) {
        if count > 0 && !self.record.delegations.results().is_empty() {
            self.edit().delegations.forget_results(count);
        }
    }

    pub(super) fn parked_until(&self) -> Option<Timestamp> {
        let Stage::Parked { until } = self.record.current()?.stage else {
            return None;
        };
        Some(until)
    }

    /// When a parked task must be looked at again.
    pub(super) fn parking_deadline(&self) -> Option<Timestamp> {
        let until = self.calls.gathering_until.or(self.parked_until());
        until.filter(|until| *until > self.now)
    }

    /// Asks every peer once more, when the first result has come or the time is up.
    pub(super) fn gather_results(&mut self) {
        let is_due = |until| until <= self.now || !self.record.delegations.results().is_empty();
        if !self.parked_until().is_some_and(is_due) || self.shutdown.has_begun() {
            self.calls.gathering_until = None;
        } else if self.calls.gathering_until.is_none() {
            self.calls.gathering_until = Some(self.now + TIME_TO_GATHER);
            self.calls.poll_all_now();
        }
    }

    pub(super) fn wake_if_gathered(&mut self) {
        // With no result, the task is about to fail, so it waits even for a slow peer.
        let has_result = !self.record.delegations.results().is_empty();
        let is_busy = self.calls.is_busy();
        let is_over = |until: &mut Timestamp| !is_busy || has_result && *until <= self.now;
        let gathered = self.calls.gathering_until.take_if(is_over);
        let Some(generation) = gathered.and(self.record.current()) else {
            return;
        };
        let message = generation.message.clone();
        if self.record.delegations.results().is_empty() {
            self.conclude(&message, Failure::DelegationTimedOut.into());
            self.release_peers();
            return self.call_peers();
        }
        self.edit().update(&message, |generation| {
            generation.stage = Stage::Ready;
            generation.turn.wakes += 1;
        });
        self.note(Note::Woken);
    }

    /// Cancels what a task that is over has no more use for.
    pub(super) fn release_peers(&mut self) {
        let Some(generation) = self.record.current().filter(|g| !g.stage.is_open()) else {
            return;
        };
        let intent = self.record.outcome.as_ref().map(|outcome| outcome.intent);
        let is_given_up = generation.stage != Stage::Fenced
            || self.record.state.is_terminal() && self.record.state != TaskState::Completed;
        match intent {
            Some(Intent::AskCaller) if !is_given_up => return,
            // Work that was handed on may run on, but no one is left to answer a question.
            Some(Intent::Complete) if !is_given_up => {
                self.cancel_delegations(Delegation::is_asking)
            }
            _ => self.cancel_delegations(|_| true),
        }
        self.forget_results(usize::MAX);
    }
}
