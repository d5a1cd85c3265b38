//! Admission: turning hints into generations, on the authority's word alone.

use super::{
    Disposition, Effect, Hint, Note, Reason, Task, Ticket, Verdict,
    read::Read,
    state::generation::{Generation, Stage},
};
use crate::model::{Failure, Message, Role, TaskState, TaskView};

const DUPLICATE: Verdict = Disposition::Duplicate.because(Reason::AlreadyAdmitted);

impl Task {
    /// Journals the view's latest caller message as a generation, if it is new and due one.
    pub(super) fn admit(&mut self, view: &TaskView, read: &Read, was_held: bool) -> bool {
        let Some(latest) = view.latest_caller_message() else {
            return false;
        };
        let pointed_at = |(_, hint): &(Ticket, Hint)| mismatch(hint, view).is_none();
        let wanted = was_held || read.hints.iter().any(pointed_at);
        if !wanted || !view.state.is_active() || self.record.generation(&latest.id).is_some() {
            return false;
        }

        let previous = self
            .record
            .current()
            .and_then(|g| view.position_of(&g.message));
        let unheard = &view.messages[previous.map_or(0, |position| position + 1)..];
        let unheard = || unheard.iter().filter(|m| m.role == Role::Caller);
        let is_decision = unheard().all(|m| self.record.approvals.is_decision(&m.id));
        let continued = self.record.open_generation().filter(|_| is_decision);
        let continued = continued.map(|g| g.message.clone());
        let (now, is_first) = (self.now, self.record.generations.is_empty());
        self.charge_task_if_due(is_first);
        let record = self.edit();
        if is_first {
            record.anchor = now;
            record.context = view.context.clone();
            record.caller = view.caller.clone();
        }
        if record.current().is_some_and(|g| g.stage.is_settled()) {
            record.approvals.forget_decisions(|_| true);
        }
        let canceled = record.has_tombstone_for(latest);
        record.outcome = None;
        record.hops = view.hops;
        record.state = TaskState::Working;
        record.forget_old_generations();
        record.generations.reserve_exact(1);
        record
            .generations
            .push(Generation::new(latest, continued.is_some()));
        if canceled {
            self.cancel_through(self.record.generations.len() - 1);
            return false;
        }

        if let Some(continued) = continued {
            self.hand_over(&continued, &latest.id);
        }
        for Message { id, parts, .. } in unheard() {
            self.note(Note::MessageReceived {
                message_id: id.clone(),
                parts: parts.clone(),
            });
        }
        self.note(Note::Admitted {
            message_id: latest.id.clone(),
        });
        self.slot.set_estimate(None);
        self.blocker.set_outage(None);
        self.prepare_receipt(view, read.quiet);
        self.fail_if_refused();
        true
    }

    pub(super) fn fail_open_generation(&mut self, failure: Failure) {
        if let Some(message) = self.record.open_generation().map(|g| g.message.clone()) {
            self.conclude(&message, failure.into());
        }
    }

    /// Gives each hint of a read its verdict. Only one of them takes the credit for an admission.
    pub(super) fn answer_hints(&mut self, view: &TaskView, read: Read, mut admitted: bool) {
        for (ticket, hint) in read.hints {
            let verdict = match mismatch(&hint, view) {
                Some(reason) => Disposition::Stale.because(reason),
                None if view.is_barred => Disposition::Ignored.because(Reason::CallerBarred),
                None if std::mem::take(&mut admitted) => {
                    Disposition::Admitted.because(Reason::OnIt)
                }
                None => self.verdict_on_latest(view),
            };
            if hint == Hint::Listed && read.quiet && view.state.is_active() {
                self.repeat_outcome();
            }
            self.answer_hint(ticket, &hint, verdict);
        }
    }

    pub(super) fn answer_hints_without_a_view(&mut self, hints: Vec<(Ticket, Hint)>, why: Reason) {
        for (ticket, hint) in hints {
            let known = matches!(&hint, Hint::Message { context, message: Some(message) }
                if *context == self.record.context && self.record.is_current(message));
            let verdict = if known {
                DUPLICATE
            } else {
                Disposition::Stale.because(why)
            };
            self.answer_hint(ticket, &hint, verdict);
        }
    }

    pub(super) fn answer(&mut self, ticket: Ticket, verdict: Verdict) {
        self.note(Note::Judged(verdict));
        self.perform(Effect::Answer(ticket, Ok(verdict)));
    }

    fn answer_hint(&mut self, ticket: Ticket, hint: &Hint, verdict: Verdict) {
        match hint {
            Hint::Message { .. } => self.answer(ticket, verdict),
            // A sweep comes every minute, and would flood the timeline.
            Hint::Listed | Hint::Unlisted => self.perform(Effect::Answer(ticket, Ok(verdict))),
        }
    }

    fn verdict_on_latest(&self, view: &TaskView) -> Verdict {
        let latest = view.latest_caller_message();
        match latest
            .and_then(|m| self.record.generation(&m.id))
            .map(|g| g.stage)
        {
            Some(Stage::Canceled) => Disposition::Canceled.because(Reason::MessageCanceled),
            Some(Stage::Stopped) | None => Disposition::Stopped.because(Reason::NotActive),
            Some(_) => DUPLICATE,
        }
    }

    /// The authority shows a task active that onit is done with, so its caller is still waiting.
    fn repeat_outcome(&mut self) {
        if self.record.owes_caller() || self.sends.is_busy() {
            return;
        }
        let Some(generation) = self.record.current() else {
            return;
        };
        let outcome = match (&self.record.outcome, generation.stage) {
            (Some(outcome), _) => outcome.clone(),
            (None, Stage::Canceled) => self.with_change(Failure::Canceled.into()),
            (None, _) => self.with_change(Failure::WorkLost.into()),
        };
        self.write_outcome(&generation.message.clone(), outcome);
    }
}

/// Why a hint does not point at the view's latest caller message.
fn mismatch(hint: &Hint, view: &TaskView) -> Option<Reason> {
    let Some(latest) = view.latest_caller_message() else {
        return Some(Reason::NoCallerMessage);
    };
    match hint {
        Hint::Message { context, .. } if *context != view.context => Some(Reason::OtherContext),
        Hint::Message {
            message: Some(message),
            ..
        } if *message != latest.id => Some(Reason::NotLatest),
        Hint::Message { .. } | Hint::Listed | Hint::Unlisted => None,
    }
}
