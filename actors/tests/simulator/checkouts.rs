//! Attempts that work in a checkout, and the steps that save and deliver their work.

use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, world::World};

/// What a failing check prints.
const OUTPUT: &str = "the output of a check";

/// A step that a worker port has been given.
pub struct Stepping {
    pub step: WrapUp,
    /// It ends only when it is stopped.
    pub hangs: bool,
}

/// How far a task's latest work has really come. Each attempt starts it afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Unsaved,
    /// It was saved, and has taken in the commits of others since.
    Overtaken,
    /// It has failed its check.
    Rejected,
    Saved,
    Checked,

    Pushed,
    Published,
}

impl World {
    pub fn check_out(&mut self, run: RunId, turn: &Turn) -> Judged {
        let agent = &turn.task.agent;
        let mut records = self.journal.values().filter(|it| it.agent == *agent);
        rule!(
            !records.any(|it| it.owes_wrap_up()
                && (&it.caller, &it.context) == (&turn.task.caller, &turn.task.context)),
            "A5: a turn starts on work that is not saved"
        );
        if self.has_checkouts {
            let ticket = self.ticket();
            self.onit.post(
                &turn.task.id,
                Event::Call(run, ticket, WorkerCall::CheckOut(Checkout::default())),
            );
        }
        Ok(())
    }

    pub fn start_wrap_up(&mut self, step: WrapUp) -> Judged {
        let task = &step.task.id;
        rule!(
            !self
                .hosts
                .iter()
                .any(|it| it.turn.task.id == *task && it.is_working()),
            "G2: a wrap-up starts beside its attempt"
        );
        rule!(
            !self
                .onit
                .wrap_ups
                .iter()
                .any(|it| it.step.task == step.task),
            "G2: two steps run at once"
        );
        let (journaled, needs) = match step.action {
            Action::Save { .. } => (WrapUpStep::Saving, Progress::Unsaved),
            Action::Check => (WrapUpStep::Checking, Progress::Rejected),
            Action::CheckBase(_) => (WrapUpStep::CheckingBase, Progress::Rejected),
            Action::Push => (WrapUpStep::Pushing, Progress::Overtaken),
            Action::Publish { .. } => (WrapUpStep::Publishing, Progress::Pushed),
        };
        rule!(
            self.journal[task].wrap_up_step() == Some(journaled),
            "G2: {journaled:?} starts before it is journaled"
        );
        rule!(
            self.deliveries[task] >= needs,
            "G2: {journaled:?} starts for work that is {:?}",
            self.deliveries[task]
        );
        let is_unchecked = matches!(self.deliveries[task], Progress::Rejected | Progress::Saved);
        rule!(
            !(self.has_checks && is_unchecked && step.action == Action::Push),
            "K1: work that is {:?} is pushed",
            self.deliveries[task]
        );
        rule!(
            needs == Progress::Unsaved || self.referee.has_open_message(task),
            "C1: the work of a task that is over leaves the machine"
        );
        // Saving and checking have so long a limit that no history would settle in time.
        let hangs = needs > Progress::Unsaved && needs != Progress::Rejected && self.is_unlucky(15);
        self.onit.wrap_ups.push(Stepping { step, hangs });
        Ok(())
    }

    pub fn finish_wrap_up(&mut self, index: usize) {
        let WrapUp { task, action, .. } = self.onit.wrap_ups.swap_remove(index).step;
        let result = match action {
            _ if self.is_unlucky(5) => Err(WorkError::Passing(
                Outage::Shortage,
                "the disk is full".into(),
            )),
            _ if self.is_unlucky(20) => Err(WorkError::Failed("it is broken".into())),
            Action::Save { .. } => {
                let change = Change {
                    branch: Some("work".into()),
                    patch: Some(Patch::default()),
                    checks: self.has_checks.then(|| Checks {
                        kinds: vec![CheckKind::Command],
                        ..Checks::default()
                    }),
                    ..Change::default()
                };
                let conflicts = Vec::from_iter(self.is_unlucky(6).then(|| "a.txt".into()));
                Ok(Done::Saved {
                    change: change.into(),
                    conflicts,
                    protected: Vec::from_iter(self.is_unlucky(20).then(|| "ci.yml".into())),
                    pushes: true,
                })
            }
            Action::Check | Action::CheckBase(_) => {
                let end = self.dice.pick(&[
                    CheckEnd::Exited(1),
                    CheckEnd::TimedOut,
                    CheckEnd::NotStarted,
                ]);
                let failure = CheckFailure {
                    kind: CheckKind::Command,
                    end,
                    output: OUTPUT.into(),
                };
                Ok(Done::Checked(CheckRun {
                    failure: self.is_unlucky(2).then_some(failure),
                    is_flaky: false,
                }))
            }
            Action::Push
                if self.deliveries[&task.id] == Progress::Overtaken || self.is_unlucky(6) =>
            {
                Ok(Done::Behind)
            }
            Action::Push if self.is_unlucky(8) => {
                Err(WorkError::Refused("The remote refused the push.".into()))
            }
            Action::Push => Ok(Done::Pushed {
                head: "head".into(),
                publishes: true,
            }),
            Action::Publish { .. } => Ok(Done::Published {
                pull_request: None,
                printed: "Published.".into(),
            }),
        };
        let reached = match &result {
            Ok(Done::Saved {
                conflicts,
                protected,
                ..
            }) if conflicts.is_empty() && protected.is_empty() => Some(Progress::Saved),
            Ok(Done::Saved { .. }) => Some(Progress::Unsaved),
            Ok(Done::Checked(_)) if action != Action::Check => None,
            Ok(Done::Checked(CheckRun { failure: None, .. })) => Some(Progress::Checked),
            Ok(Done::Checked(_)) => Some(Progress::Rejected),
            Ok(Done::Behind) => Some(Progress::Overtaken),
            Ok(Done::Pushed { .. }) => Some(Progress::Pushed),
            Ok(Done::Published { .. }) => Some(Progress::Published),
            Err(_) => None,
        };
        self.deliveries
            .extend(reached.map(|it| (task.id.clone(), it)));
        self.onit.post(&task.id, Event::WrappedUp(Some(result)));
    }

    pub fn stop_wrap_up(&mut self, task: &TaskId) {
        if let Some(index) = self
            .onit
            .wrap_ups
            .iter()
            .position(|it| it.step.task.id == *task)
        {
            self.onit.wrap_ups.swap_remove(index);
            self.onit.post(task, Event::WrappedUp(None));
        }
    }

    /// For a step that has just been stored.
    pub fn check_delivery(&mut self, task: &TaskId, owed_before: bool, notes: &[Note]) -> Judged {
        let record = &self.journal[task];
        if record.owes_wrap_up() && !owed_before {
            self.deliveries.insert(task.clone(), Progress::Unsaved);
        }
        rule!(
            !notes.iter().any(
                |it| matches!(it, Note::Wrote { text, .. } if format!("{text:?}").contains(OUTPUT))
            ),
            "K2: a check's output goes to the caller"
        );
        let completes = notes.iter().any(|it| {
            matches!(
                it,
                Note::Fenced {
                    intent: Intent::Complete,
                    ..
                }
            )
        });
        rule!(
            !(completes && owed_before) || self.deliveries[task] == Progress::Published,
            "G1: it completes with work that is {:?}",
            self.deliveries[task]
        );
        Ok(())
    }
}
