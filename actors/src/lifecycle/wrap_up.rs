//! Wrapping up: once an attempt that worked in a checkout is over, its worker saves the work.
//!
//! The outcome waits in the outbox meanwhile, and the task keeps its slot and its context. So a
//! crash repeats the wrap-up, and not the turn.

use serde::{Deserialize, Serialize};

use super::{
    AttemptNote, Command, Effect, Kind, Note, Record, RunId, Task, Ticket, record::Outgoing,
};
use crate::model::{Caller, ContextId, Outcome, TaskId};

/// Where a task's work is under version control. Only `branch` means anything to the rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Checkout {
    /// The task's request, in one short line.
    pub title: String,
    /// The conversation's own branch, if it has one.
    pub branch: Option<String>,
    /// The commit at which the task's change starts.
    pub base: Option<String>,
    /// The commit at which its last attempt left the work.
    pub head: Option<String>,
    /// For a task that came with another agent's work: the commit at which that work starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited_base: Option<String>,
}

/// What a worker wraps up. It may change `checkout`, add to `outcome`, and note `problems`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WrapUp {
    pub task: TaskId,
    pub context: ContextId,
    pub caller: Caller,
    pub checkout: Checkout,
    /// `None` if the task goes on, or was canceled.
    pub outcome: Option<Outcome>,
    /// For the operator alone.
    pub problems: Vec<String>,
}

/// A wrap-up that is due or under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pending {
    /// The serial of the outcome that waits for it.
    pub outcome: Option<u64>,
}

impl Record {
    /// The outcome that waits for a wrap-up. It has never been sent, so its text can still change.
    pub(super) fn held_outcome(&self) -> Option<&Outgoing> {
        let serial = self.wrap_up?.outcome?;
        self.outbox.iter().find(|it| it.serial == serial)
    }

    pub(super) fn is_held_back(&self, message: &Outgoing) -> bool {
        self.wrap_up
            .is_some_and(|it| it.outcome == Some(message.serial))
    }

    /// Whether the work of an attempt is yet to be saved.
    pub fn owes_wrap_up(&self) -> bool {
        self.wrap_up.is_some()
    }
}

impl Task {
    pub(super) fn on_checked_out(&mut self, run: RunId, ticket: Ticket, checkout: Checkout) {
        let answer = self.at_work(run).map(|_| {
            let record = self.edit();
            record.work.checkout = Some(checkout.into());
            record.wrap_up = Some(Pending::default());
            Vec::new()
        });
        self.perform(Effect::AnswerWorker(ticket, answer));
    }

    /// Has the next message wait for the wrap-up, if one is owed. Says whether it will.
    pub(super) fn hold_next_message(&mut self) -> bool {
        let holds = self.record.owes_wrap_up() && self.record.held_outcome().is_none();
        if holds {
            let outcome = Some(self.record.written + 1);
            self.edit().wrap_up = Some(Pending { outcome });
        }
        holds
    }

    /// For an outcome that no wrap-up adds to.
    pub(super) fn naming_branch(&self, mut outcome: Outcome) -> Outcome {
        if let Some(branch) = self.record.work.branch() {
            outcome.text += &format!("\n\nBranch: {branch}");
        }
        outcome
    }

    pub(super) fn wrap_up_if_due(&mut self) {
        if !self.record.owes_wrap_up() || self.record.attempt.is_some() {
            return;
        }
        let held = self.record.held_outcome();
        let wanted = Pending {
            outcome: held.map(|it| it.serial),
        };
        match self.turns.wrap_up {
            // Nothing is pushed or published for a task that has been canceled.
            Some(running) if running.outcome.is_some() && running != wanted => {
                self.perform(Effect::StopTurn);
            }
            Some(_) => {}
            None if self.record.is_given_up => self.release(None),
            None if self.grace_is_over => {}
            None => {
                let outcome = held.and_then(|held| {
                    Some(Outcome {
                        intent: held.kind.intent()?,
                        text: held.text.clone(),
                        artifacts: held.artifacts.clone(),
                    })
                });
                let checkout = self.record.work.checkout.as_deref();
                self.commands.push(Command::WrapUp(Box::new(WrapUp {
                    task: self.id.clone(),
                    context: self.record.context.clone(),
                    caller: self.record.caller.clone(),
                    checkout: checkout.cloned().unwrap_or_default(),
                    outcome,
                    problems: Vec::new(),
                })));
                self.turns.begin_wrap_up(wanted);
            }
        }
    }

    /// With `None` it was stopped, and is still owed.
    pub(super) fn on_wrapped_up(&mut self, done: Option<Box<WrapUp>>) {
        let Some((started, done)) = self.turns.wrap_up.take().zip(done) else {
            return;
        };
        self.edit().work.checkout = Some(done.checkout.into());
        for detail in done.problems {
            self.note_attempt(AttemptNote::WrapUpFailed { detail });
        }
        let held = self.record.held_outcome().map(|it| it.serial);
        // An outcome that came meanwhile gets a wrap-up of its own.
        if held.is_none() || held == started.outcome {
            self.release(done.outcome);
        }
    }

    /// Lets the held outcome go, as it is or with the worker's additions.
    fn release(&mut self, amended: Option<Outcome>) {
        let held = self.record.held_outcome().map(|it| it.serial);
        let record = self.edit();
        record.wrap_up = None;
        let mut outbox = record.outbox.iter_mut();
        let Some(message) = outbox.find(|it| Some(it.serial) == held) else {
            return;
        };
        if let Some(amended) = amended.filter(|it| Kind::Outcome(it.intent) == message.kind) {
            message.text.clone_from(&amended.text);
            message.artifacts.clone_from(&amended.artifacts);
            if record.generations.last().map(|it| &it.message) == Some(&message.answers) {
                record.outcome = Some(amended);
            }
        }
        let note = message.as_note();
        self.note(note);
    }
}

impl Outgoing {
    pub(super) fn as_note(&self) -> Note {
        Note::Wrote {
            serial: self.serial,
            kind: self.kind,
            text: self.text.clone(),
        }
    }
}
