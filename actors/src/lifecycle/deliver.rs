//! The outbox: every message is journaled, then sent in order, one at a time, until confirmed.

use std::time::Duration;

use super::{
    Effect, Measure, Note, Task,
    state::{outbox::Outgoing, sends::Sent},
};
use crate::{
    backoff::after,
    model::{Delivery, Failure, Kind, Outcome, PortError, Reply, TaskState, TaskView, digest},
};

const OVERTAKEN: &str = "a follow-up came first";
pub(super) const REFUSED: &str = "it was refused";

impl Task {
    pub(super) fn write(&mut self, message: Outgoing) {
        let note = Note::wrote(self.edit().outbox.push(message));
        self.note(note);
    }

    pub(super) fn drop_messages(&mut self, reason: &str, is_dropped: impl Fn(&Outgoing) -> bool) {
        let outbox = self.record.outbox.iter();
        let serials: Vec<u64> = outbox.filter(|m| is_dropped(m)).map(|m| m.serial).collect();
        for serial in serials {
            self.remove(serial);
            self.note(Note::Dropped {
                serial,
                reason: reason.into(),
            });
        }
    }

    pub(super) fn send_is_due(&self) -> bool {
        let Some(next) = self.record.outbox.next() else {
            return false;
        };
        let held_back = self.sends.is_busy()
            || self.sends.retries().holds_back(self.shutdown.has_begun())
            || self.sends.is_paused()
            || self.journal_down
            || (self.shutdown.has_begun() && next.kind == Kind::Update);
        !held_back
    }

    /// Sends the next message, if a read that started after it was due has just found it missing.
    pub(super) fn send_if_cleared(&mut self, cleared_through: u64) {
        let next = self.record.outbox.next();
        let Some(next) = next.filter(|m| m.serial <= cleared_through && self.send_is_due()) else {
            return;
        };
        let reply = Reply {
            task: self.id.clone(),
            serial: next.serial,
            answers: next.answers.clone(),
            kind: next.kind,
            text: next.text.clone(),
            artifacts: next.artifacts.clone(),
        };
        self.sends.begin(next.into());
        self.reads.overlap_with_send();
        self.perform(Effect::Send(reply));
    }

    /// Takes back an update that this very step was about to send. One in flight must finish.
    pub(super) fn recall_update(&mut self) {
        let effects = &mut self.step.effects;
        let send = effects.iter().position(|it| matches!(it, Effect::Send(_)));
        if let Some(index) = send.filter(|_| self.sends.is_sending(Kind::Update)) {
            effects.remove(index);
            self.sends.end();
        }
    }

    pub(super) fn on_sent(&mut self, delivery: Delivery) {
        let Some(message) = self.sends.end() else {
            return;
        };
        let is_pending = self.record.outbox.is_next(message.serial);
        match delivery {
            Delivery::Delivered => self.on_delivered(&message),
            _ if !is_pending => {}
            Delivery::Refused(error) => self.on_refused(&message, error),
            Delivery::Unknown(error) => self.retry_send(&message, error),
            Delivery::Stopped | Delivery::Superseded => {
                self.reads.wanted = true;
                self.retry_send(&message, PortError::new("the task has moved on"));
            }
        }
    }

    /// Counts the next message as delivered if the history holds it. No other can have been sent.
    pub(super) fn confirm_from(&mut self, view: &TaskView) {
        let Some(next) = self.record.outbox.next().filter(|_| !self.sends.is_busy()) else {
            return;
        };

        let unanswered = view
            .latest_caller_message()
            .is_some_and(|m| m.id == next.answers);
        if next.kind.intent().is_some() && view.state.is_active() && unanswered {
            return;
        }
        let sent = Sent::from(next);
        if self.record.outbox.has_arrived(&sent.print, view) {
            self.on_delivered(&sent);
        }
    }

    /// Brings the outbox in line with a read that shows the task active and these messages missing.
    pub(super) fn revise_outbox(&mut self) {
        let Some(current) = self.record.current().map(|g| g.message.clone()) else {
            return;
        };
        self.drop_messages(OVERTAKEN, |m| {
            m.kind == Kind::Receipt && m.answers != current
        });
        let Some(next) = self
            .record
            .outbox
            .next()
            .filter(|m| m.kind.intent().is_some())
        else {
            return;
        };
        if next.answers != current && next.kind == Kind::ApprovalRequest {
            self.take_back_question(OVERTAKEN);
        } else if next.answers != current {
            let text = format!("Earlier answer: {}", next.text);
            let mut earlier = Outgoing::new(&next.answers, Kind::EarlierAnswer, text);
            earlier.artifacts.clone_from(&next.artifacts);
            self.replace_next(OVERTAKEN, earlier);
        } else if self.sends.was_refused() {
            let failure = Outcome::from(Failure::Undeliverable);
            self.edit().outcome = Some(failure.clone());
            self.replace_next(REFUSED, Outgoing::outcome(&current, failure));
        }
    }

    fn on_delivered(&mut self, message: &Sent) {
        self.remove(message.serial);
        self.note(Note::Delivered {
            serial: message.serial,
        });
        self.step.measures.extend(self.delay_of(message));
        let record = self.edit();
        record.outbox.note_delivered(message.print.clone());
        match message.kind {
            Kind::Receipt => self.on_receipt_confirmed(&message.print.answers),
            Kind::Outcome(_) | Kind::ApprovalRequest
                if !record.is_current(&message.print.answers) =>
            {
                // It may have overrun a follow-up, and so stopped the task.
                self.reads.wanted = true;
            }
            _ if record.state.is_terminal() => {}
            Kind::Outcome(intent) => record.state = intent.into(),
            Kind::ApprovalRequest => record.state = TaskState::InputRequired,
            // It has taken the task on from a question.
            Kind::Update if record.state == TaskState::InputRequired => {
                record.state = TaskState::Working;
            }
            Kind::Update | Kind::EarlierAnswer => {}
        }
    }

    fn delay_of(&self, delivered: &Sent) -> Option<Measure> {
        match delivered.kind {
            Kind::Receipt => {
                let sent_at = self.record.generation(&delivered.print.answers)?.created_at;
                Some(Measure::ReceiptAfter(self.time_since(sent_at)))
            }
            Kind::Update => {
                let elapsed = Duration::from_secs(self.record.last_update.as_ref()?.elapsed);
                Some(Measure::UpdateLateBy(
                    self.time_since(after(self.record.anchor, elapsed)),
                ))
            }
            Kind::EarlierAnswer | Kind::ApprovalRequest | Kind::Outcome(_) => None,
        }
    }

    fn on_refused(&mut self, message: &Sent, error: String) {
        let serial = message.serial;
        self.note(Note::Refused { serial, error });
        if message.kind == Kind::ApprovalRequest {
            self.reads.wanted = true;
            return self.on_question_refused();
        }
        if message.kind.intent().is_some()
            && message.print.digest != digest(&Failure::Undeliverable.to_string())
        {
            return self.sends.refuse();
        }
        self.reads.wanted = true;
        if message.kind.intent().is_some() && self.record.approvals.awaits_answer() {
            // No sweep would bring it up again, since a task that shows a question is not active.
            return self.retry_send(message, PortError::new(REFUSED));
        }
        self.drop_messages(REFUSED, |m| m.serial == serial);
        if message.kind == Kind::Receipt {
            self.on_receipt_confirmed(&message.print.answers);
        }
    }

    fn retry_send(&mut self, message: &Sent, error: PortError) {
        let cause = error.to_string();
        self.sends.retry(error, &self.pace());
        self.step.measures.push(Measure::SendRetry);
        self.note(Note::SendFailed {
            serial: message.serial,
            error: cause,
            retry_at: self.sends.retries().until().unwrap_or(self.now),
        });
    }

    /// Rewords the next message.
    pub(super) fn replace_next(&mut self, reason: &str, message: Outgoing) {
        let Some(serial) = self.record.outbox.next().map(|next| next.serial) else {
            return;
        };
        self.sends.move_on(true);
        self.edit().outbox.remove(serial);
        self.note(Note::Dropped {
            serial,
            reason: reason.into(),
        });
        let note = Note::wrote(self.edit().outbox.push_front(message));
        self.note(note);
    }

    fn remove(&mut self, serial: u64) {
        if self.record.outbox.is_next(serial) {
            self.sends.move_on(false);
        }
        self.edit().outbox.remove(serial);
    }
}
