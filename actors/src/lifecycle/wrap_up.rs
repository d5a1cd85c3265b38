//! Wrapping up: once an attempt that worked in a checkout is over, its worker saves the work.
//!
//! The outcome waits in the outbox meanwhile, and the task keeps its slot and its context. So a
//! crash repeats the wrap-up, and not the turn.

use super::{Effect, Note, Shutdown, Task};
use crate::model::{Outcome, WrapUp};

impl Task {
    /// For an outcome that no wrap-up adds to.
    pub(super) fn naming_branch(&self, mut outcome: Outcome) -> Outcome {
        if let Some(branch) = self.record.work.branch() {
            outcome.text += &format!("\n\nBranch: {branch}");
        }
        outcome
    }

    pub(super) fn wrap_up_if_due(&mut self) {
        if !self.record.owes_wrap_up || self.record.attempt.is_some() {
            return;
        }
        let held = self.record.outbox.held();
        let wanted = held.map(|it| it.serial);
        match self.slot.wrap_up() {
            // Nothing is pushed or published for a task that has been canceled.
            Some(running) if running.is_some() && running != wanted => {
                self.perform(Effect::StopTurn);
            }
            Some(_) => {}
            None if self.record.is_given_up => self.release(None),
            None if matches!(self.shutdown, Shutdown::GraceOver(_)) => {}
            None => {
                let outcome = held.and_then(|held| {
                    Some(Outcome {
                        intent: held.kind.intent()?,
                        text: held.text.clone(),
                        artifacts: held.artifacts.clone(),
                    })
                });
                let checkout = self.record.work.checkout.as_deref();
                self.perform(Effect::WrapUp(Box::new(WrapUp {
                    task: self.reference(),
                    checkout: checkout.cloned().unwrap_or_default(),
                    outcome,
                    problems: Vec::new(),
                })));
                self.slot.begin_wrap_up(wanted);
            }
        }
    }

    /// With `None` it was stopped, and is still owed.
    pub(super) fn on_wrapped_up(&mut self, done: Option<Box<WrapUp>>) {
        let Some(started) = self.slot.wrap_up() else {
            return;
        };
        self.slot.spend();
        let Some(done) = done else {
            return;
        };
        self.edit().work.checkout = Some(done.checkout.into());
        for detail in done.problems {
            self.note(Note::WrapUpFailed { detail });
        }
        let held = self.record.outbox.held().map(|it| it.serial);
        // An outcome that came meanwhile gets a wrap-up of its own.
        if held.is_none() || held == started {
            self.release(done.outcome);
        }
    }

    /// Lets the held outcome go, as it is or with the worker's additions.
    fn release(&mut self, amended: Option<Outcome>) {
        let record = self.edit();
        record.owes_wrap_up = false;
        let Some(message) = record.outbox.release(amended.as_ref()) else {
            return;
        };
        let (note, answers) = (Note::wrote(message), message.answers.clone());
        if amended.is_some() && record.is_current(&answers) {
            record.outcome = amended;
        }
        self.note(note);
    }
}
