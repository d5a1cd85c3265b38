//! Turns: waiting in the queue, launching an attempt, and the limits on it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{
    Attempt, Blocker, Effect, Note, QueueEntry, Task,
    state::{delegations::Delegation, generation::Stage},
};
use crate::{
    backoff::after,
    model::{Assignment, Failure, Instruction, Message, Role, TaskView, Turn, digest},
};

/// A timer that is later than this shows that onit itself was held up.
const LATE: Duration = Duration::from_millis(100);
/// For the end of a turn that came meanwhile to get through.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(5);

impl Task {
    /// Whether a worker has been given the task's attempt, and has not returned.
    pub fn has_run(&self) -> bool {
        self.slot.run().is_some()
    }

    pub(super) fn turn_deadline(&self) -> Option<Timestamp> {
        let (run, attempt) = self.slot.run().zip(self.record.attempt.as_ref())?;
        let is_working = attempt.is_live() && attempt.request().is_none();
        let overtime = run.overtime.filter(|_| is_working);
        attempt.deadline().max(overtime)
    }

    /// A turn's limits count only the time awake.
    pub(super) fn on_slept(&mut self, time: SignedDuration) {
        self.slot.put_off(time);
        if self.record.attempt.is_some() {
            self.edit_attempt(|attempt| attempt.put_off(time));
        }
    }

    pub(super) fn instruct(&mut self, instruction: Instruction) {
        if let Some(run) = self.slot.run() {
            self.perform(Effect::Instruct(run.id, instruction));
        }
    }

    /// Tells the scheduler whenever what the task needs from it has changed.
    pub(super) fn keep_place_in_queue(&mut self) {
        // No turn starts during a shutdown, so the wrap-up needs no slot to wait for the next start.
        let is_wrapping_up = self.record.owes_wrap_up() && !self.shutdown.has_begun();
        if self.slot.is_in_use() || is_wrapping_up || self.turn_is_due() {
            return;
        }
        let entry = self.queue_entry();
        if entry.is_none() {
            // Only those in the queue are told that an outage or a hold is over.
            self.blocker = Blocker::default();
        }
        self.step
            .effects
            .extend(self.slot.claim(entry).map(Effect::Claim));
    }

    /// Whether only a fresh read stands between the task and its turn.
    pub(super) fn turn_is_due(&self) -> bool {
        self.slot.unused_grant().is_some()
            && self.record.attempt.is_none()
            && self.queue_entry().is_some_and(|entry| entry.ready)
    }

    pub(super) fn start_turn(&mut self, view: &TaskView) {
        let Some(generation) = self.record.current().filter(|_| self.turn_is_due()) else {
            return;
        };
        let (history, messages) = self.split_history(view);
        let unsettled =
            &self.record.generations[self.record.last_settled().map_or(0, |last| last + 1)..];
        let turn = Turn {
            task: self.reference(),
            message: generation.message.clone(),
            number: generation.turn.wakes + 1,
            attempt: generation.turn.attempts + 1,
            time_limit: generation
                .turn
                .time_left
                .unwrap_or(self.policy.turn_timeout),
            interrupted: generation.turn.started,
            feedback: generation.feedback.as_deref().map(Into::into),
            may_repeat: unsettled.iter().any(|g| g.maybe_delivered),
            messages: messages.into_iter().cloned().collect(),
            history: history.to_vec(),
            results: self.record.delegations.results().to_vec(),
            delegations: self.delegation_statuses(Delegation::is_open),
        };
        self.remember_request(&turn.messages);
        self.edit().update(&turn.message, |generation| {
            generation.turn.attempts += 1;
            generation.turn.started = true;
        });
        self.edit().work.attempts += 1;
        // With the time in it, a journal that was restored gives no id twice.
        let name = format!("{}/{}/{}", self.id, self.record.work.attempts, self.now);
        let id = format!("{:016x}", digest(&name)).into();
        let mut attempt = Attempt::new(id, turn.message.clone(), self.now, turn.time_limit);
        // A first turn is about the caller's message, and its worker may look at nothing else.
        if turn.number > 1 {
            attempt.results_seen = turn.results.len();
        }
        let assignment = self.assignment(&attempt);
        self.edit().attempt = Some(attempt.into());
        self.note(Note::Started {
            attempt: turn.attempt,
        });
        let run = self.slot.begin_run(0);
        self.perform(Effect::StartTurn(run, assignment, Box::new(turn)));
    }

    /// Looks for an attempt that no worker of this process holds, or else counts it as lost.
    pub(super) fn recover_attempt(&mut self) {
        let Some(attempt) = self.record.attempt.as_ref().filter(|_| !self.has_run()) else {
            return;
        };
        if !self.policy.reattach {
            return self.lose_attempt();
        }
        if self.shutdown.has_begun() {
            return;
        }
        let (decided, is_stopping) = (attempt.decided.clone(), attempt.is_stopping());
        let assignment = self.assignment(attempt);
        let run = self.slot.begin_run(attempt.reported);
        self.perform(Effect::Attach(run, assignment));
        self.recheck_budget();
        if let Some((number, decision)) = decided {
            self.instruct(Instruction::Decide(number, decision));
        }
        if is_stopping {
            self.perform(Effect::StopTurn);
        }
    }

    /// Gives the summarizer the request of a turn that an earlier onit started.
    pub(super) fn recall_request(&mut self, view: &TaskView) {
        if self.record.has_live_attempt() && self.progress.lacks_excerpt() {
            let messages: Vec<_> = self.split_history(view).1.into_iter().cloned().collect();
            self.remember_request(&messages);
        }
    }

    /// The attempt stays spent.
    pub(super) fn lose_attempt(&mut self) {
        if let Some(lost) = self.end_attempt() {
            let generation = self.record.generation(&lost.message);
            let attempt = generation.map_or(0, |g| g.turn.attempts);
            self.note(Note::Interrupted { attempt });
        }
    }

    pub(super) fn end_attempt(&mut self) -> Option<Box<Attempt>> {
        self.void_request();
        self.keep_time_left();
        let attempt = self.edit().attempt.take()?;
        self.note_usage(&attempt.id);
        Some(attempt)
    }

    pub(super) fn stop_turn(&mut self) {
        let attempt = self.record.attempt.as_ref();
        if attempt.is_some_and(|it| !it.is_stopping()) {
            self.void_request();
            self.edit_attempt(Attempt::stop);
            self.perform(Effect::StopTurn);
        }
    }

    pub(super) fn enforce_turn_limits(&mut self) {
        let Some(attempt) = &self.record.attempt else {
            let spent = self
                .record
                .open_generation()
                .filter(|_| self.reads.verified);
            if let Some(spent) = spent.filter(|g| g.turn.attempts >= self.policy.max_attempts) {
                self.conclude(&spent.message.clone(), Failure::TooManyAttempts.into());
            }
            return;
        };
        let deadline = self.turn_deadline().filter(|at| *at <= self.now);
        let Some((run, deadline)) = self.slot.run_mut().zip(deadline) else {
            return;
        };
        if after(deadline, LATE) < self.now && attempt.is_live() && run.overtime.is_none() {
            run.overtime = Some(after(self.now, TIME_TO_CATCH_UP));
        } else {
            run.last_output = attempt.is_live().then(String::new);
            let message = attempt.message.clone();
            self.stop_turn();
            self.conclude(&message, Failure::TimedOut.into());
        }
    }

    /// What is past, and the caller's messages since: those neither answered nor canceled.
    fn split_history<'v>(&self, view: &'v TaskView) -> (&'v [Message], Vec<&'v Message>) {
        let is_settled = |message: &Message| match self.record.generation(&message.id) {
            Some(known) => known.stage.is_settled(),
            None => self.record.has_tombstone_for(message),
        };
        let from_caller = |message: &Message| message.role == Role::Caller;
        let all = &view.messages;
        let settled = all.iter().rposition(|m| from_caller(m) && is_settled(m));
        let first = (settled.map_or(0, |last| last + 1)..all.len()).find(|&i| from_caller(&all[i]));
        let (past, since) = all.split_at(first.unwrap_or(all.len()));
        let (decisions, requests): (Vec<_>, Vec<_>) = (since.iter().filter(|m| from_caller(m)))
            .partition(|m| self.record.approvals.is_decision(&m.id));
        // What came before a decision can have been canceled, and then it is all that the caller says.
        (
            past,
            if requests.is_empty() {
                decisions
            } else {
                requests
            },
        )
    }

    fn assignment(&self, attempt: &Attempt) -> Box<Assignment> {
        Box::new(Assignment {
            task: self.reference(),
            attempt: attempt.id.clone(),
            conversation: self.record.work.conversation.clone(),
            suspects_conversation_from: self.slot.unused_grant(),
            checkout: self.record.work.checkout.as_deref().cloned(),
        })
    }

    pub(super) fn queue_entry(&self) -> Option<QueueEntry> {
        let wants_none =
            self.shutdown.has_begun() || self.parked_until().is_some() || self.sends.is_paused();
        let generation = self.record.open_generation().filter(|_| !wants_none)?;
        // A task that cannot be read would only sit on its slot.
        let can_start = self.reads.verified && self.reads.retries.until().is_none();
        Some(QueueEntry {
            caller: self.record.caller.id.clone(),
            handle: self.record.caller.handle.as_str().into(),
            context: self.record.context.clone(),
            since: generation.created_at,
            ready: generation.stage == Stage::Ready && can_start && !self.journal_down,
        })
    }
}
