//! The outbox: every message is journaled, then sent in order, one at a time, until confirmed.

use std::{mem, time::Duration};

use super::{
    Effect, Kind, Measure, Note, Task, after,
    backoff::Retries,
    record::{Fingerprint, Outgoing},
};
use crate::{
    model::{Artifact, MessageId, Outcome, Part, Role, TaskState, TaskView, digest},
    ports::{AuthorityError, Delivery, Failure, Reply},
};

/// Only messages close together can be taken for one another, since a read comes between any two.
pub(super) const FINGERPRINTS_KEPT: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Sends {
    /// A copy, because a fence or a cancellation may take the message out of the outbox meanwhile.
    in_flight: Option<Outgoing>,
    /// Belongs to the message at the front of the outbox, like `refused`.
    pub backoff: Retries,
    refused: bool,
    /// The read that admitted a generation also clears its receipt for sending.
    pub admission_read_is_fresh: bool,
    /// The task shows a question, and its authority takes no reply until the caller has answered.
    pub is_paused: bool,
}

impl Sends {
    pub fn is_busy(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn is_idle(&self) -> bool {
        !self.is_busy() && self.backoff.error().is_none()
    }

    pub fn serial_in_flight(&self) -> Option<u64> {
        Some(self.in_flight.as_ref()?.serial)
    }

    pub fn is_sending(&self, kind: Kind) -> bool {
        self.in_flight.as_ref().is_some_and(|m| m.kind == kind)
    }
}

impl Task {
    /// The kind of the message that the last [`Effect::Send`] carries, until it is answered.
    pub fn kind_in_flight(&self) -> Option<Kind> {
        self.sends.in_flight.as_ref().map(|message| message.kind)
    }

    pub(super) fn write(
        &mut self,
        answers: &MessageId,
        kind: Kind,
        text: String,
        artifacts: Vec<Artifact>,
    ) {
        let record = self.edit();
        record.written += 1;
        let message = Outgoing {
            serial: record.written,
            answers: answers.clone(),
            kind,
            text,
            artifacts,
        };
        // The timeline gets a held outcome once its text is final.
        if !self.record.is_held_back(&message) {
            self.note(message.as_note());
        }
        self.edit().outbox.push_back(message);
    }

    pub(super) fn drop_messages(
        &mut self,
        reason: &'static str,
        is_dropped: impl Fn(&Outgoing) -> bool,
    ) {
        if let Some(held) = self.record.held_outcome().filter(|m| is_dropped(m)) {
            self.note(held.as_note());
        }
        let outbox = self.record.outbox.iter();
        let serials: Vec<u64> = outbox.filter(|m| is_dropped(m)).map(|m| m.serial).collect();
        for serial in serials {
            self.remove(serial);
            self.note(Note::Dropped { serial, reason });
        }
    }

    pub(super) fn send_is_due(&self) -> bool {
        let Some(front) = self.record.outbox.front() else {
            return false;
        };
        let held_back = self.sends.is_busy()
            || self.sends.backoff.holds_back(self.draining)
            || self.sends.is_paused
            || self.journal_down
            || self.record.is_held_back(front)
            || (self.draining && front.kind == Kind::Update);
        !held_back
    }

    /// Sends the front message, if a read that started after it was due has just found it missing.
    pub(super) fn send_if_cleared(&mut self, cleared_through: u64) {
        let front = self.record.outbox.front();
        let Some(front) = front.filter(|m| m.serial <= cleared_through && self.send_is_due())
        else {
            return;
        };
        let reply = Reply {
            task: self.id.clone(),
            serial: front.serial,
            answers: front.answers.clone(),
            intent: front.kind.intent(),
            text: front.text.clone(),
            artifacts: front.artifacts.clone(),
        };
        self.sends.in_flight = Some(front.clone());
        self.sends.admission_read_is_fresh = false;
        self.reads.overlap_with_send();
        self.perform(Effect::Send(reply));
    }

    /// Takes back an update that this very step was about to send. One in flight must finish.
    pub(super) fn recall_update(&mut self) {
        let effects = &mut self.step.effects;
        let send = effects.iter().position(|it| matches!(it, Effect::Send(_)));
        if let Some(index) = send.filter(|_| self.sends.is_sending(Kind::Update)) {
            effects.remove(index);
            self.sends.in_flight = None;
        }
    }

    pub(super) fn on_sent(&mut self, delivery: Delivery) {
        let Some(message) = self.sends.in_flight.take() else {
            return;
        };
        let is_pending = self
            .record
            .outbox
            .front()
            .is_some_and(|m| m.serial == message.serial);
        match delivery {
            Delivery::Delivered => self.on_delivered(&message),
            _ if !is_pending => {}
            Delivery::Refused(error) => self.on_refused(&message, error),
            Delivery::Unknown(error) => self.retry_send(&message, error),
            Delivery::Stopped | Delivery::Superseded => {
                self.reads.wanted = true;
                self.retry_send(&message, AuthorityError::new("the task has moved on"));
            }
        }
    }

    /// Counts the front message as delivered if the history holds it. No other can have been sent.
    pub(super) fn confirm_from(&mut self, view: &TaskView) {
        let Some(front) = self.record.outbox.front().filter(|_| !self.sends.is_busy()) else {
            return;
        };
        if self.record.is_held_back(front) {
            return;
        }
        let unanswered = view
            .latest_caller_message()
            .is_some_and(|m| m.id == front.answers);
        if front.kind.intent().is_some() && view.state.is_active() && unanswered {
            return;
        }
        if holds(view, self.record.delivered.iter(), &front.fingerprint()) {
            self.on_delivered(&front.clone());
        }
    }

    /// Brings the outbox in line with a read that shows the task active and these messages missing.
    pub(super) fn revise_outbox(&mut self) {
        let Some(current) = self.record.current().map(|g| g.message.clone()) else {
            return;
        };
        self.drop_messages("a follow-up came first", |m| {
            m.kind == Kind::Receipt && m.answers != current
        });
        let Some(front) = self
            .record
            .outbox
            .front()
            .filter(|m| m.kind.intent().is_some() && !self.record.is_held_back(m))
        else {
            return;
        };
        if front.answers != current && self.record.is_question(front.serial) {
            self.take_back_question("a follow-up came first");
        } else if front.answers != current {
            let (text, artifacts) = (
                format!("Earlier answer: {}", front.text),
                front.artifacts.clone(),
            );
            self.replace_front(
                "a follow-up came first",
                Kind::EarlierAnswer,
                text,
                artifacts,
            );
        } else if self.sends.refused {
            let failure = Outcome::from(Failure::Undeliverable);
            let (kind, text) = (Kind::Outcome(failure.intent), failure.text.clone());
            self.edit().outcome = Some(failure);
            self.replace_front("it was refused", kind, text, Vec::new());
        }
    }

    fn on_delivered(&mut self, message: &Outgoing) {
        self.remove(message.serial);
        self.note(Note::Delivered {
            serial: message.serial,
        });
        self.step.measures.extend(self.delay_of(message));
        let record = self.edit();
        if record.delivered.len() == FINGERPRINTS_KEPT {
            record.delivered.pop_front();
        }
        record.delivered.push_back(message.fingerprint());
        match message.kind {
            Kind::Receipt => self.on_receipt_confirmed(&message.answers),
            Kind::Outcome(intent) if record.is_current(&message.answers) => {
                if !record.state.is_terminal() {
                    record.state = intent.into();
                }
            }
            // It may have overrun a follow-up, and so stopped the task.
            Kind::Outcome(_) => self.reads.wanted = true,
            // It has taken the task on from a question.
            Kind::Update if record.state == TaskState::InputRequired => {
                record.state = TaskState::Working;
            }
            Kind::Update | Kind::EarlierAnswer => {}
        }
    }

    fn delay_of(&self, delivered: &Outgoing) -> Option<Measure> {
        match delivered.kind {
            Kind::Receipt => {
                let sent_at = self.record.generation(&delivered.answers)?.created_at;
                Some(Measure::ReceiptAfter(self.time_since(sent_at)))
            }
            Kind::Update => {
                let elapsed = Duration::from_secs(self.record.last_update.as_ref()?.elapsed);
                Some(Measure::UpdateLateBy(
                    self.time_since(after(self.record.anchor, elapsed)),
                ))
            }
            Kind::EarlierAnswer | Kind::Outcome(_) => None,
        }
    }

    fn on_refused(&mut self, message: &Outgoing, error: String) {
        let serial = message.serial;
        self.note(Note::Refused { serial, error });
        if self.record.is_question(serial) {
            self.reads.wanted = true;
            return self.on_question_refused();
        }
        if message.kind.intent().is_some() && message.text != Failure::Undeliverable.to_string() {
            // The next read tells whether the text was at fault, or the task had stopped.
            self.sends.refused = true;
            return;
        }
        self.reads.wanted = true;
        if message.kind.intent().is_some() && self.awaits_answer() {
            // No sweep would bring it up again, since a task that shows a question is not active.
            return self.retry_send(message, AuthorityError::new("it was refused"));
        }
        self.drop_messages("it was refused", |m| m.serial == serial);
        if message.kind == Kind::Receipt {
            self.on_receipt_confirmed(&message.answers);
        }
    }

    fn retry_send(&mut self, message: &Outgoing, error: AuthorityError) {
        let cause = error.to_string();
        self.sends.backoff = self.back_off(&self.sends.backoff, error);
        self.note(Note::SendFailed {
            serial: message.serial,
            error: cause,
            retry_at: self.sends.backoff.until().unwrap_or(self.now),
        });
    }

    pub(super) fn replace_front(
        &mut self,
        reason: &'static str,
        kind: Kind,
        text: String,
        artifacts: Vec<Artifact>,
    ) {
        let Some(front) = self.record.outbox.front() else {
            return;
        };
        let (serial, answers) = (front.serial, front.answers.clone());
        // A wait that the authority asked for holds for the new wording too.
        let backoff = mem::take(&mut self.sends.backoff);
        self.drop_messages(reason, |m| m.serial == serial);
        self.write(&answers, kind, text, artifacts);
        self.edit().outbox.rotate_right(1);
        if backoff
            .error()
            .is_some_and(|error| error.retry_after.is_some())
        {
            self.sends.backoff = backoff;
        }
    }

    fn remove(&mut self, serial: u64) {
        if self
            .record
            .outbox
            .front()
            .is_some_and(|m| m.serial == serial)
        {
            self.sends.backoff = Retries::default();
            self.sends.refused = false;
        }
        self.edit().outbox.retain(|m| m.serial != serial);
    }
}

impl Outgoing {
    fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            answers: self.answers.clone(),
            digest: digest(&self.text),
        }
    }
}

/// Whether the history holds `wanted`, apart from the copies that are `delivered` messages.
fn holds<'a>(
    view: &TaskView,
    delivered: impl Iterator<Item = &'a Fingerprint>,
    wanted: &'a Fingerprint,
) -> bool {
    let mut claimed = 0;
    let mut claim = |print: &Fingerprint| {
        let start = claimed.max(view.position_of(&print.answers)?);
        let offset = view.messages[start..].iter().position(|m| {
            m.role == Role::Worker
                && m.parts.iter().find_map(Part::text_digest) == Some(print.digest)
        })?;
        claimed = start + offset + 1;
        Some(())
    };
    for copy in delivered.filter(|print| print.digest == wanted.digest) {
        claim(copy);
    }
    claim(wanted).is_some()
}
