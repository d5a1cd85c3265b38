//! The receipt: onit's "on it", which is confirmed before any work starts.

use super::{
    FollowUps, Note, StartEstimate, Task,
    state::{
        generation::{Generation, Stage},
        outbox::Outgoing,
    },
};
use crate::model::{Kind, MessageId, Role, TaskView};

impl Task {
    /// Readies the receipt of a generation that `view` has just admitted.
    pub(super) fn prepare_receipt(&mut self, view: &TaskView, read_was_quiet: bool) {
        self.sends.set_receipt_cleared(read_was_quiet);
        if self.record.receipted {
            return;
        }
        // The record can be ignorant: the receipt was canceled in flight, or the journal is new.
        let Some(found) = self.first_receipt_in(view) else {
            return;
        };
        self.edit().receipted = true;
        let is_for_latest = view.messages[found..]
            .iter()
            .all(|m| m.role == Role::Worker);
        if let ([only], true) = (&mut self.edit().generations[..], is_for_latest) {
            only.stage = Stage::Ready;
        }
    }

    /// Writes the current generation's receipt, once it is known what it must say.
    pub(super) fn acknowledge(&mut self) {
        let Some(Generation {
            message,
            stage: Stage::Admitted { parks_until },
            ..
        }) = self.record.current().cloned()
        else {
            return;
        };
        let Some(estimate) = self.estimate() else {
            return;
        };
        let fresh = self.sends.take_receipt_clearance();
        // Whether this one is the task's first receipt depends on what becomes of that one.
        if self.record.outbox.has(Kind::Receipt) || self.sends.is_sending(Kind::Receipt) {
            return;
        }
        let text = self.receipt_text(estimate);
        self.edit()
            .update(&message, |g| g.stage = Stage::Acknowledging { parks_until });
        self.write(Outgoing::new(&message, Kind::Receipt, text));
        if estimate == StartEstimate::Queued && !self.joins_turn() {
            self.note(Note::Queued);
        }
        if fresh && self.record.outbox.iter().len() == 1 {
            self.send_if_cleared(self.record.outbox.written());
        }
    }

    /// A first receipt that a cancellation dropped in flight may turn up only after another is written.
    pub(super) fn shorten_second_receipt(&mut self, view: &TaskView) {
        let full = self
            .record
            .outbox
            .next()
            .filter(|m| self.is_first_receipt(m));
        if let Some(answers) = full.map(|m| m.answers.clone())
            && self.first_receipt_in(view).is_some()
        {
            self.edit().receipted = true;
            let text = self.receipt_text(self.estimate().unwrap_or(StartEstimate::Queued));
            self.replace_next(
                "the task has had its first receipt",
                Outgoing::new(&answers, Kind::Receipt, text),
            );
        }
    }

    pub(super) fn on_receipt_confirmed(&mut self, message: &MessageId) {
        let record = self.edit();
        record.receipted = true;
        record.update(message, Generation::confirm_receipt);
    }

    /// Whether a read must show if the task has had a first receipt that the record does not know of.
    pub(super) fn looks_for_first_receipt(&self) -> bool {
        !self.record.receipted || self.record.outbox.iter().any(|m| self.is_first_receipt(m))
    }

    fn is_first_receipt(&self, message: &Outgoing) -> bool {
        message.kind == Kind::Receipt && message.text.starts_with(&self.greeting())
    }

    fn first_receipt_in(&self, view: &TaskView) -> Option<usize> {
        let greeting = self.greeting();
        view.messages.iter().position(|m| {
            m.role == Role::Worker && m.texts().any(|text| text.starts_with(&greeting))
        })
    }

    /// Whether the current generation is for the turn at work.
    fn joins_turn(&self) -> bool {
        let record = &self.record;
        let has_joined = (record.current()).is_some_and(|g| record.has_attempt_for(&g.message));
        record.has_live_attempt() && (has_joined || self.policy.follow_ups != FollowUps::Queue)
    }

    fn estimate(&self) -> Option<StartEstimate> {
        match self.shutdown.has_begun() || self.record.owes_wrap_up() {
            true => Some(StartEstimate::Queued),
            false => self.slot.estimate(),
        }
    }

    fn greeting(&self) -> String {
        format!("Task {} received.", self.id)
    }

    fn receipt_text(&self, estimate: StartEstimate) -> String {
        let work = match estimate {
            _ if self.joins_turn() => "Work goes on.",
            StartEstimate::Starting => "Work is starting.",
            StartEstimate::Queued => "Work is queued.",
        };
        if self.record.receipted {
            return format!("Follow-up received. {work}");
        }
        format!(
            "{} {work} {}",
            self.greeting(),
            cadence(self.policy.interval_seconds)
        )
    }
}

fn cadence(seconds: u64) -> String {
    let (count, unit) = match seconds {
        0 => return "Progress updates are off.".into(),
        _ if seconds.is_multiple_of(60) => (seconds / 60, "minute"),
        _ => (seconds, "second"),
    };
    let plural = if count == 1 { "" } else { "s" };
    format!("Expect an update about every {count} {unit}{plural}.")
}
