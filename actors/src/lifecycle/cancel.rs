//! Cancellation: by the caller, by the operator, or found out from a read.

use std::{mem, time::Duration};

use jiff::Timestamp;

use super::{
    Cancellation, Disposition, Effect, Measure, Note, Reason, Record, Task, Ticket, Tombstone,
    state::generation::Stage,
};
use crate::model::{Failure, Message, MessageId, TaskState};

/// A later timestamp than this is wrong, and would cancel follow-ups that are not yet written.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// A cancellation that waits for the send in flight.
#[derive(Debug)]
pub(super) struct Unanswered {
    ticket: Ticket,
    is_repeat: bool,
}

impl Task {
    pub(super) fn on_cancel(&mut self, ticket: Ticket, mut cancellation: Cancellation) {
        if self.record.current().is_some() && cancellation.context != self.record.context {
            return self.answer(ticket, Disposition::Stale.because(Reason::OtherContext));
        }
        if cancellation.at > self.now + CLOCK_SKEW {
            cancellation.at = self.now;
        }
        if mem::take(&mut cancellation.discards) {
            self.discard();
        }
        let mut tombstones = self.record.tombstones.iter();
        let is_repeat = tombstones.any(|known| known.includes(&cancellation));
        self.cancellations.push(Unanswered { ticket, is_repeat });
        if is_repeat {
            return;
        }
        let generations = &self.record.generations;
        let covered = generations
            .iter()
            .rposition(|g| cancellation.covers(&g.message, g.created_at));
        if generations.is_empty() {
            let record = self.edit();
            record.context = cancellation.context.clone();
            record.state = TaskState::Canceled;
        }
        let tombstones = &mut self.edit().tombstones;
        tombstones.retain(|known| !cancellation.includes(known));
        tombstones.push(cancellation);
        if let Some(last) = covered {
            self.cancel_through(last);
        }
        // It may cover a follow-up that onit has not heard of, and with it the work in hand.
        self.reads.wanted = true;
    }

    /// Cancels on the operator's word. The authority has not heard of it, so the task is failed.
    pub(super) fn on_operator_cancel(&mut self, ticket: Ticket, discards: bool) {
        let Some(message) = self.record.open_generation().map(|g| g.message.clone()) else {
            let verdict = Disposition::Stopped.because(Reason::NoWork);
            return self.perform(Effect::Answer(ticket, Ok(verdict)));
        };
        self.cancel_through(self.record.generations.len() - 1);
        if discards {
            self.discard();
        }
        self.write_outcome(
            &message,
            self.with_change(Failure::CanceledByOperator.into()),
        );
        let is_repeat = false;
        self.cancellations.push(Unanswered { ticket, is_repeat });
    }

    /// A read shows the task stopped in this state, or with `None` gone.
    pub(super) fn on_stopped(&mut self, shown: Option<TaskState>, read_was_quiet: bool) {
        let Some(last) = self.record.generations.len().checked_sub(1) else {
            return;
        };
        let (known, state) = (self.record.state, shown.unwrap_or(TaskState::Canceled));
        if state != known && !known.is_terminal() {
            self.edit().state = state;
            self.note(Note::Stopped { state });
        }
        let cause = match shown == Some(TaskState::Canceled) {
            true => Tombstone::Canceled,
            false => Tombstone::Stopped,
        };
        self.tombstone_through(last, cause);
        if self.record.has_live_attempt() {
            self.stop_turn();
        }
        // A send that overlapped the read may be what stopped the task. Its result will tell.
        if read_was_quiet {
            self.drop_messages("the task has stopped", |_| true);
        }
    }

    pub(super) fn answer_cancellations(&mut self) {
        if !self.sends.is_busy() {
            let verdict = Disposition::Canceled.because(Reason::CancellationStored);
            for Unanswered { ticket, is_repeat } in mem::take(&mut self.cancellations) {
                match is_repeat {
                    // With no note there is no write.
                    true => self.perform(Effect::Answer(ticket, Ok(verdict))),
                    false => self.answer(ticket, verdict),
                }
            }
        }
    }

    /// Cancels a generation, and the older ones that it superseded.
    pub(super) fn cancel_through(&mut self, last: usize) {
        let canceled = self.record.generations[..=last]
            .iter()
            .map(|g| g.message.clone());
        let canceled: Vec<MessageId> = canceled.collect();
        if self.record.generations[last].stage.is_open() {
            self.revive_after(last);
        }
        // A cancellation that comes after the task's end withdraws nothing.
        let is_late = self.record.state.is_terminal() && self.record.state != TaskState::Canceled;
        self.tombstone_through(
            last,
            if is_late {
                Tombstone::Stopped
            } else {
                Tombstone::Canceled
            },
        );
        self.drop_messages("the task was canceled", |m| canceled.contains(&m.answers));
        if canceled.iter().any(|it| self.record.has_attempt_for(it)) {
            self.stop_turn();
        }
        if last + 1 == self.record.generations.len() && !self.record.state.is_terminal() {
            let record = self.edit();
            record.state = TaskState::Canceled;
            record.outcome = None;
            record.generations[last].stage = Stage::Canceled;
        }
    }

    /// A message that follows a cancellation asks for new work. If it was read first, it may have
    /// been taken for a decision, and have kept the canceled turn going.
    fn revive_after(&mut self, canceled: usize) {
        for index in canceled + 1..self.record.generations.len() {
            let later = &self.record.generations[index];
            if !later.only_decides || !later.stage.is_open() {
                return;
            }
            let message = later.message.clone();
            if self.record.has_attempt_for(&message) {
                self.stop_turn();
            }
            if self.record.is_pending(&message) {
                self.drop_pending();
            }
            let record = self.edit();
            record
                .approvals
                .forget_decisions(|decision| *decision == message);
            record.update(&message, |it| {
                (it.only_decides, it.turn.attempts) = (false, 0)
            });
        }
    }

    fn tombstone_through(&mut self, last: usize, cause: Tombstone) {
        for index in 0..=last {
            if self.record.generations[index].stage.is_open() {
                let generation = &mut self.edit().generations[index];
                generation.stage = match cause {
                    Tombstone::Canceled => Stage::Canceled,
                    Tombstone::Stopped => Stage::Stopped,
                };
                let message_id = generation.message.clone();
                self.note(Note::Tombstoned { message_id, cause });
                if cause == Tombstone::Canceled {
                    self.step.measures.push(Measure::Ended(TaskState::Canceled));
                }
            }
        }
    }
}

impl Record {
    pub(super) fn has_tombstone_for(&self, message: &Message) -> bool {
        let mut own = self.tombstones.iter().filter(|t| t.context == self.context);
        own.any(|tombstone| tombstone.covers(&message.id, message.created_at))
    }
}

impl Cancellation {
    /// Whether it covers every message that `other` does.
    fn includes(&self, other: &Self) -> bool {
        (&self.context, &self.message) == (&other.context, &other.message)
            && (self.message.is_some() || self.at >= other.at)
    }

    fn covers(&self, message: &MessageId, created_at: Timestamp) -> bool {
        match &self.message {
            Some(named) => named == message,
            None => created_at <= self.at,
        }
    }
}
