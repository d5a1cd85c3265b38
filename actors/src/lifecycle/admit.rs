//! Admission: turning hints into generations, on the authority's word alone.

use super::{
    Charge, Effect, Hint, Note, Ruling, Task, Ticket, Verdict,
    read::Read,
    record::{Generation, Stage},
};
use crate::{
    model::{Intent, Message, Outcome, Role, TaskState, TaskView},
    ports::Failure,
};

const DUPLICATE: Verdict = Ruling::Duplicate.because("this message is already admitted");
const WORK_LOST: &str =
    "The task seemed to have ended or gone, so no result was kept. Send it again.";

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
        let is_decision = unheard().all(|m| self.record.is_decision(&m.id));
        let continued = self.record.open_generation().filter(|_| is_decision);
        let continued = continued.map(|g| g.message.clone());
        let (now, is_first) = (self.now, self.record.generations.is_empty());
        self.charge = is_first.then_some(Charge::Task);
        let record = self.edit();
        if is_first {
            record.anchor = now;
            record.context = view.context.clone();
            record.caller = view.caller.clone();
        }
        if record.current().is_some_and(|g| g.stage.is_settled()) {
            record.decisions.clear();
        }
        let canceled = record.has_tombstone_for(latest);
        record.outcome = None;
        record.hops = view.hops;
        record.state = TaskState::Working;
        record.forget_old_generations();
        record.generations.reserve_exact(1);
        record.generations.push(Generation {
            message: latest.id.clone(),
            created_at: latest.created_at,
            stage: Stage::Admitted,
            wakes: 0,
            attempts: 0,
            started: false,
            was_given: false,
            only_decides: continued.is_some(),
            parks_until: None,
            is_running: false,
        });
        if canceled {
            self.cancel_through(self.record.generations.len() - 1);
            return false;
        }

        if let Some(continued) = continued {
            self.hand_over(&continued, &latest.id);
        }
        for Message { id, parts, .. } in unheard() {
            self.note(Note::Heard {
                message_id: id.clone(),
                parts: parts.clone(),
            });
        }
        self.note(Note::Admitted {
            message_id: latest.id.clone(),
        });
        self.turns.forget_place();
        self.outage = None;
        self.prepare_receipt(view, read.quiet);
        self.fail_if_refused();
        true
    }

    pub(super) fn fail_open_generation(&mut self, failure: Outcome) {
        if let Some(message) = self.record.open_generation().map(|g| g.message.clone()) {
            self.fence(&message, failure);
        }
    }

    /// Gives each hint of a read its verdict. Only one of them takes the credit for an admission.
    pub(super) fn answer_hints(&mut self, view: &TaskView, read: Read, mut admitted: bool) {
        for (ticket, hint) in read.hints {
            let verdict = match mismatch(&hint, view) {
                Some(reason) => Ruling::Stale.because(reason),
                None if view.is_barred => Ruling::Ignored.because("the caller is not allowed"),
                None if std::mem::take(&mut admitted) => Ruling::Admitted.because("on it"),
                None => self.verdict_on_latest(view),
            };
            if hint == Hint::Listed && read.quiet && view.state.is_active() {
                self.repeat_outcome();
            }
            self.answer_hint(ticket, &hint, verdict);
        }
    }

    pub(super) fn answer_hints_without_a_view(
        &mut self,
        hints: Vec<(Ticket, Hint)>,
        why: &'static str,
    ) {
        for (ticket, hint) in hints {
            let known = matches!(&hint, Hint::Message { context, message: Some(message) }
                if *context == self.record.context && self.record.is_current(message));
            let verdict = if known {
                DUPLICATE
            } else {
                Ruling::Stale.because(why)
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
            Some(Stage::Canceled) => Ruling::Canceled.because("this message was canceled"),
            Some(Stage::Stopped) | None => Ruling::Stopped.because("the task is not active"),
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
            (None, Stage::Canceled) => self.naming_branch(Failure::Canceled.into()),
            (None, _) => self.naming_branch(Outcome::new(Intent::Fail, WORK_LOST)),
        };
        self.write_outcome(&generation.message.clone(), outcome);
    }
}

/// Why a hint does not point at the view's latest caller message.
fn mismatch(hint: &Hint, view: &TaskView) -> Option<&'static str> {
    let Some(latest) = view.latest_caller_message() else {
        return Some("the task has no caller message");
    };
    match hint {
        Hint::Message { context, .. } if *context != view.context => {
            Some("the task is in another context")
        }
        Hint::Message {
            message: Some(message),
            ..
        } if *message != latest.id => Some("this is not the caller's latest message"),
        Hint::Message { .. } | Hint::Listed | Hint::Unlisted => None,
    }
}
