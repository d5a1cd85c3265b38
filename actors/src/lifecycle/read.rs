//! Reading the authoritative task, which comes before every admission, send and turn.
//!
//! A task has one read at a time, and a read counts only for what was waiting when it started.

use std::mem;

use super::{
    Effect, Hint, Note, ReadId, Reason, Task, Ticket, Unavailable,
    state::{outbox::FINGERPRINTS_KEPT, retries::Retries},
};
use crate::model::{Failure, MessageId, PortError, TaskState, TaskView, Window};

#[derive(Debug, Default)]
pub(super) struct Reads {
    /// Hints that arrived after the read in flight started.
    waiting: Vec<(Ticket, Hint)>,
    in_flight: Option<Read>,
    started: u64,
    /// The task itself wants to know how things stand.
    pub wanted: bool,
    /// This process has seen the authority agree with the record.
    pub verified: bool,
    pub retries: Retries,
}

#[derive(Debug)]
pub(super) struct Read {
    id: ReadId,
    pub hints: Vec<(Ticket, Hint)>,
    /// No send overlapped it, so it shows all that onit has delivered.
    pub quiet: bool,
    /// Messages up to this serial were due when it started.
    pub clears_through: u64,
    /// The task had its slot when it started.
    pub clears_turn: bool,
    /// A follow-up was due to go into the turn when it started.
    pub clears_steering: bool,
}

impl Reads {
    pub fn new(wanted: bool) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub fn is_busy(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn is_idle(&self) -> bool {
        !self.is_busy() && !self.wanted && self.retries.error().is_none()
    }

    pub fn overlap_with_send(&mut self) {
        if let Some(read) = &mut self.in_flight {
            read.quiet = false;
        }
    }

    /// Gives up a read that no sender waits for, so that a slow one delays nothing urgent.
    pub fn abandon_if_unawaited(&mut self) {
        self.wanted |= self.in_flight.take_if(|r| r.hints.is_empty()).is_some();
    }
}

impl Task {
    /// How much of the history a read needs.
    fn window(&self, read: &Read) -> Window {
        if self.looks_for_first_receipt() {
            return Window::ALL;
        }
        Window {
            from: self.oldest_message_needed(read.clears_turn || read.clears_steering),
            replies: FINGERPRINTS_KEPT + 1,
        }
    }

    /// A turn gets every message since the last settled one. Other reads only look for replies.
    fn oldest_message_needed(&self, starts_turn: bool) -> Option<MessageId> {
        let record = &self.record;
        let last = match starts_turn {
            true => record.last_settled()?,
            false => record.generations.len().checked_sub(1)?,
        };
        let mut older = record.generations[..last].iter();
        let oldest = older.find(|generation| record.outbox.has_reply_to(&generation.message));
        Some(oldest.unwrap_or(&record.generations[last]).message.clone())
    }

    pub(super) fn on_hint(&mut self, ticket: Ticket, hint: Hint) {
        self.reads.waiting.push((ticket, hint));
        self.reads.abandon_if_unawaited();
    }

    pub(super) fn read_if_needed(&mut self) {
        if self.reads.is_busy() {
            return;
        }
        let (send_is_due, turn_is_due) = (self.send_is_due(), self.turn_is_due());
        let is_wanted = self.reads.wanted && self.is_held() && !self.shutdown.has_begun();
        let allowed = !self.reads.retries.holds_back(self.shutdown.has_begun());
        let steering_is_due = self.steering_is_due();
        let is_due = is_wanted || send_is_due || turn_is_due || steering_is_due;
        if self.reads.waiting.is_empty() && !(allowed && is_due) {
            return;
        }
        self.reads.started += 1;
        self.reads.wanted = false;
        let id = ReadId(self.reads.started);
        let read = Read {
            id,
            hints: mem::take(&mut self.reads.waiting),
            quiet: !self.sends.is_busy(),
            clears_through: if send_is_due {
                self.record.outbox.written()
            } else {
                0
            },
            clears_turn: turn_is_due,
            clears_steering: steering_is_due,
        };
        self.perform(Effect::Read(id, self.window(&read)));
        self.reads.in_flight = Some(read);
    }

    pub(super) fn on_read(&mut self, id: ReadId, result: Result<Option<TaskView>, PortError>) {
        let Some(read) = self.reads.in_flight.take_if(|read| read.id == id) else {
            return;
        };
        match result {
            Ok(Some(view)) if self.is_up_to_date(&view) => self.act_on(&view, read),
            Ok(Some(_)) => {
                self.answer_hints_without_a_view(read.hints, Reason::HistoryBehind);
                self.retry_read(PortError::new("the history lacks the latest message"));
            }
            Ok(None) => {
                self.reads.retries = Retries::default();
                self.on_stopped(None, read.quiet);
                self.end_giving_up(TaskState::Canceled);
                self.answer_hints_without_a_view(read.hints, Reason::NoSuchTask);
            }
            Err(error) => {
                for (ticket, _) in read.hints {
                    self.perform(Effect::Answer(ticket, Err(Unavailable::Authority)));
                }
                self.retry_read(error);
            }
        }
    }

    /// Whether onit has work in hand for the task, and so follows it without being told to.
    pub(super) fn is_held(&self) -> bool {
        self.record.owes_caller() || self.record.has_live_attempt()
    }

    /// A read says nothing about a generation whose message it lacks.
    fn is_up_to_date(&self, view: &TaskView) -> bool {
        self.record.current().is_none_or(|current| {
            view.context == self.record.context && view.position_of(&current.message).is_some()
        })
    }

    fn act_on(&mut self, view: &TaskView, read: Read) {
        self.reads.retries = Retries::default();
        self.reads.verified = true;
        let was_held = self.is_held();
        self.confirm_from(view);
        self.hear_answer(view);
        let admitted = self.admit(view, &read, was_held);
        let shows_question = self.is_stopped_by_question(view);
        if view.state.is_active() || shows_question {
            if view.is_barred {
                self.fail_open_generation(Failure::CallerBarred);
            }
            if self.record.is_given_up {
                self.fail_open_generation(Failure::GivenUp);
            }
            self.sends
                .set_paused(shows_question && !self.policy.can_resume);
            if read.quiet {
                self.revise_outbox();
                self.shorten_second_receipt(view);
                self.send_if_cleared(read.clears_through);
            }
            if read.clears_turn {
                self.start_turn(view);
            }
            if read.clears_steering {
                self.steer(view);
            }
            self.recall_request(view);
        } else {
            self.sends.set_paused(false);
            self.on_stopped(Some(view.state), read.quiet);
        }
        self.end_giving_up(view.state);
        self.answer_hints(view, read, admitted);
    }

    /// A record that was rebuilt has no generation to say what became of the task.
    fn end_giving_up(&mut self, shown: TaskState) {
        if self.record.is_given_up
            && mem::take(&mut self.edit().is_given_up)
            && self.record.current().is_none()
        {
            self.edit().state = shown;
        }
    }

    fn retry_read(&mut self, error: PortError) {
        self.note(Note::ReadFailed {
            error: error.to_string(),
        });
        if self.is_held() {
            self.reads.retries.fail(error, &self.pace());
            self.reads.wanted = true;
        }
    }
}
