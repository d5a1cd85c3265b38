//! Saving, checking and delivering: an attempt that has worked in a checkout goes on until its change has arrived.
//!
//! The task keeps its slot and its context meanwhile, and a crash repeats one step and never the turn.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Effect, Note, Shutdown, Task,
    change::{self, one_line},
    state::wrap_up::{Pending, WrapUpStep},
};
use crate::model::CheckKind;
use crate::{
    backoff::after,
    model::{
        Action, Change, Checkout, Done, Intent, MessageId, Outage, Outcome, PortError, WorkError,
        WrapUp,
    },
};

/// A branch that others move this fast is no place to deliver to.
const MAX_RACES: u32 = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Ending<'e> {
    /// With what `publish` has printed.
    Done(&'e str),
    /// With the cause, for the caller.
    GivenUp(&'e str),
}

impl WrapUpStep {
    /// For one try. A connection that has died may never say so.
    fn time_limit(self, check_timeout: Duration) -> Duration {
        match self {
            Self::Saving => Duration::from_mins(30),
            // The check needs a checkout first.
            Self::Checking | Self::CheckingBase => {
                Duration::from_mins(30).saturating_add(check_timeout)
            }
            Self::Pushing => Duration::from_mins(10),
            Self::Publishing => Duration::from_mins(5),
        }
    }

    /// It completes the sentence "The work could not be".
    pub(super) fn goal(self) -> &'static str {
        match self {
            Self::Saving => "saved",
            Self::Checking | Self::CheckingBase => "checked",
            Self::Pushing => "pushed",
            Self::Publishing => "published",
        }
    }
}

impl Task {
    pub(super) fn check_out(&mut self, mut checkout: Checkout) {
        let record = self.edit();
        checkout.change = record.work.checkout.take().and_then(|last| last.change);
        (record.work.checkout, record.wrap_up) = (Some(checkout.into()), Some(Box::default()));
    }

    /// Lets the outcome wait for the wrap-up, if there is one that is about its generation's work.
    /// Otherwise it is given back.
    pub(super) fn hold_for_wrap_up(
        &mut self,
        message: &MessageId,
        mut outcome: Outcome,
    ) -> Option<Outcome> {
        let is_its_work = self.record.attempt.is_none() || self.record.has_attempt_for(message);
        if !is_its_work || self.record.wrap_up.is_none() || self.record.pending().is_some() {
            return Some(outcome);
        }
        self.note(Note::Claimed {
            intent: outcome.intent,
        });
        let record = self.edit();
        if let Some((checkout, title)) = record.work.checkout.as_mut().zip(outcome.title.take()) {
            checkout.title = title;
        }
        record.wrap_up.as_mut()?.pending = Some(Pending {
            message: message.clone(),
            outcome,
        });
        None
    }

    pub(super) fn drop_pending(&mut self) {
        if let Some(wrap_up) = &mut self.edit().wrap_up {
            wrap_up.pending = None;
        }
    }

    /// For the next round, should there be one.
    pub(super) fn keep_time_left(&mut self) {
        let left = self
            .record
            .attempt
            .as_ref()
            .and_then(|it| it.time_left(self.now));
        if left.is_some()
            && let Some(wrap_up) = &mut self.edit().wrap_up
        {
            wrap_up.time_left = left;
        }
    }

    pub(super) fn wrap_up_deadline(&self) -> Option<Timestamp> {
        self.slot
            .wrap_up_deadline()
            .or(self.wrap_up_retries.until())
    }

    pub(super) fn wrap_up_if_due(&mut self) {
        let is_open = |message| {
            self.record
                .generation(message)
                .is_some_and(|g| g.stage.is_open())
        };
        if self
            .record
            .pending()
            .is_some_and(|it| !is_open(&it.message))
        {
            self.drop_pending();
        }
        self.yield_check_to_follow_up();
        let Some(step) = self.record.wrap_up_step() else {
            return;
        };
        // Nothing is checked, pushed or published for a task that has been canceled.
        let is_unwanted = step != WrapUpStep::Saving && self.record.pending().is_none();
        let is_over = matches!(self.shutdown, Shutdown::GraceOver(_));
        if self.slot.is_wrapping_up() {
            let is_late = self
                .slot
                .wrap_up_deadline()
                .is_some_and(|at| at <= self.now);
            if (is_unwanted || is_late || is_over) && self.slot.stop_wrap_up(is_late) {
                self.perform(Effect::StopTurn);
            }
        } else if is_unwanted {
            self.end_wrap_up(Ending::Done(""));
        } else if self.record.is_given_up {
            self.give_up(&format!("The work could not be {}.", step.goal()));
        } else if !is_over
            && !self.journal_down
            && !self.wrap_up_retries.holds_back(self.shutdown.has_begun())
            // The task may have been canceled while onit was away.
            && (step == WrapUpStep::Saving || self.reads.verified)
        {
            self.start_step(step);
        }
    }

    /// With `None` it was stopped.
    pub(super) fn on_wrapped_up(&mut self, result: Option<Result<Done, WorkError>>) {
        let (true, Some(step)) = (self.slot.is_wrapping_up(), self.record.wrap_up_step()) else {
            return;
        };
        let too_long = || WorkError::Passing(Outage::Interrupted, "it took too long".into());
        let was_late = self.slot.end_wrap_up();
        match result.or(was_late.then(|| Err(too_long()))) {
            None => {}
            Some(Ok(done)) => self.on_done(done),
            Some(Err(WorkError::Passing(cause, detail))) => self.retry_step(step, cause, detail),
            Some(Err(WorkError::Refused(words))) => self.send_back(&words, ""),
            Some(Err(WorkError::Failed(_))) if step == WrapUpStep::CheckingBase => {
                self.reject_work(None)
            }
            Some(Err(WorkError::Failed(detail))) => {
                self.note(Note::WrapUpFailed { detail });
                self.give_up(&format!(
                    "The work could not be {}. The operator has the cause.",
                    step.goal()
                ));
            }
        }
    }

    /// The work of a canceled task is undone now, or once it is saved.
    pub(super) fn discard(&mut self) {
        if let Some(checkout) = &mut self.edit().work.checkout {
            checkout.is_discarded = true;
        }
        if self.record.wrap_up.is_none() {
            self.discard_if_asked();
        }
    }

    fn start_step(&mut self, step: WrapUpStep) {
        let outcome = self.record.pending().map(|it| &it.outcome);
        let action = match step {
            WrapUpStep::Saving => Action::Save {
                completes: outcome.is_some_and(|it| it.intent == Intent::Complete),
            },
            WrapUpStep::Checking => Action::Check,
            WrapUpStep::CheckingBase => Action::CheckBase(
                self.check_failure()
                    .map_or(CheckKind::Command, |it| it.kind),
            ),
            WrapUpStep::Pushing => Action::Push,
            WrapUpStep::Publishing => Action::Publish {
                answer: outcome.map(|it| it.text.clone()).unwrap_or_default(),
                evidence: self.evidence_for_publishing(),
            },
        };
        let checkout = self
            .record
            .work
            .checkout
            .as_deref()
            .cloned()
            .unwrap_or_default();
        self.perform(Effect::WrapUp(Box::new(WrapUp {
            task: self.reference(),
            checkout,
            action,
        })));
        self.slot
            .begin_wrap_up(after(self.now, step.time_limit(self.policy.check_timeout)));
    }

    fn on_done(&mut self, done: Done) {
        let intent = self.record.pending().map(|it| it.outcome.intent);
        match done {
            Done::Saved {
                change,
                conflicts,
                protected,
                pushes,
            } => {
                let (has_work, has_checks) = (change.branch.is_some(), change.checks.is_some());
                self.keep_change(*change);
                if let Some(wrap_up) = &mut self.edit().wrap_up {
                    wrap_up.pushes = pushes;
                }
                match (intent, obstacle(&conflicts, &protected)) {
                    (Some(Intent::Complete), Some(words)) => self.send_back(&words, ""),
                    (Some(Intent::Complete), None) if has_work && has_checks => {
                        self.go_to(WrapUpStep::Checking)
                    }
                    (Some(Intent::Complete | Intent::AskCaller), None)
                        if has_work && !has_checks =>
                    {
                        self.push_or_end()
                    }
                    _ => self.end_wrap_up(Ending::Done("")),
                }
            }
            Done::Checked(run) => self.on_checked(run),
            Done::Behind => {
                let races = self.edit().wrap_up.as_mut().map(|it| {
                    it.races_lost += 1;
                    it.races_lost
                });
                match races > Some(MAX_RACES) {
                    true => self.give_up(
                        "The work could not be pushed, since others keep pushing to its branch.",
                    ),
                    false => self.go_to(WrapUpStep::Saving),
                }
            }
            Done::Pushed { head, publishes } => {
                self.note(Note::Pushed {
                    commit: head.clone(),
                });
                if let Some(change) = self.edit_change() {
                    (change.head, change.pushed) = (head, true);
                }
                match publishes && intent == Some(Intent::Complete) {
                    true => self.go_to(WrapUpStep::Publishing),
                    false => self.end_wrap_up(Ending::Done("")),
                }
            }
            Done::Published {
                pull_request,
                printed,
            } => {
                if let Some(change) = self.edit_change() {
                    change.pull_request = pull_request;
                }
                self.end_wrap_up(Ending::Done(printed.trim()));
            }
        }
    }

    fn keep_change(&mut self, mut change: Change) {
        self.note(Note::Saved {
            commit: change.head.clone(),
        });
        let Some(checkout) = &mut self.edit().work.checkout else {
            return;
        };
        // An empty patch is sent only to take the place of an earlier question's.
        let had_patch = checkout
            .change
            .as_ref()
            .is_some_and(|last| last.patch.is_some());
        let has_news = !change.left_out.is_empty() || change.branch.is_some();
        change.patch.take_if(|_| !has_news && !had_patch);
        if let Some((last, checks)) = checkout.change.as_deref().zip(change.checks.as_mut()) {
            checks.carry_over(last, &change.base, &change.head);
        }
        checkout.branch.clone_from(&change.branch);
        (checkout.change, checkout.base) = (Some(change.into()), None);
    }

    pub(super) fn edit_change(&mut self) -> Option<&mut Change> {
        self.edit().work.checkout.as_mut()?.change.as_deref_mut()
    }

    pub(super) fn push_or_end(&mut self) {
        match self.record.wrap_up.as_ref().is_some_and(|it| it.pushes) {
            true => self.go_to(WrapUpStep::Pushing),
            false => self.end_wrap_up(Ending::Done("")),
        }
    }

    pub(super) fn go_to(&mut self, step: WrapUpStep) {
        self.wrap_up_retries = Default::default();
        if let Some(wrap_up) = &mut self.edit().wrap_up {
            (wrap_up.step, wrap_up.failing_since) = (step, None);
        }
    }

    /// Like an outage, and without the worker. What a shutdown cuts off waits for the next start.
    fn retry_step(&mut self, step: WrapUpStep, cause: Outage, detail: String) {
        let (now, is_leaving) = (self.now, self.shutdown.has_begun());
        let since = self.record.wrap_up.as_ref().and_then(|it| it.failing_since);
        let has_waited =
            since.is_some_and(|since| self.time_since(since) >= self.policy.outage_limit);
        // One try after a restart proves little, however long onit was away.
        if has_waited && !is_leaving && self.wrap_up_retries.error().is_some() {
            self.note(Note::WrapUpFailed { detail });
            return self.give_up(&format!(
                "The work could not be {}, since the agent is unavailable: {cause}.",
                step.goal()
            ));
        }
        if since.is_none() && !is_leaving {
            self.note(Note::WrapUpDelayed {
                detail: detail.clone(),
            });
            if let Some(wrap_up) = &mut self.edit().wrap_up {
                wrap_up.failing_since = Some(now);
            }
        }
        self.wrap_up_retries
            .fail(PortError::new(detail), &self.pace());
    }

    /// Gives the worker another turn to mend what keeps its work from being delivered, if it is due one.
    /// `output` is for the worker alone.
    pub(super) fn send_back(&mut self, words: &str, output: &str) {
        let pending = self
            .record
            .pending()
            .filter(|it| it.outcome.intent == Intent::Complete);
        let current = pending
            .zip(self.record.current())
            .filter(|(it, g)| it.message == g.message);
        let time_left = self.record.wrap_up.as_ref().and_then(|it| it.time_left);
        let has_time = time_left.is_none_or(|it| it >= SHORTEST_ROUND);
        let Some((_, generation)) =
            current.filter(|(_, g)| has_time && g.turn.rounds < self.policy.rounds)
        else {
            self.note(Note::WrapUpFailed {
                detail: words.into(),
            });
            return self.give_up(words);
        };
        let message = generation.message.clone();
        self.note(Note::SentBack {
            detail: words.into(),
        });
        let feedback = match output {
            "" => words.into(),
            _ => format!("{words} This is the end of its output:\n{output}"),
        };
        self.edit().update(&message, |generation| {
            generation.begin_round(feedback, time_left)
        });
        self.drop_pending();
        self.end_wrap_up(Ending::Done(""));
    }

    pub(super) fn give_up(&mut self, cause: &str) {
        self.end_wrap_up(Ending::GivenUp(cause));
    }

    fn end_wrap_up(&mut self, ending: Ending<'_>) {
        self.wrap_up_retries = Default::default();
        if let Some(Pending {
            message,
            mut outcome,
        }) = self.edit().wrap_up.take().and_then(|it| it.pending)
        {
            // The worker's words stand, and only a task that would have completed fails for this.
            match ending {
                Ending::GivenUp(cause) if outcome.intent == Intent::Complete => {
                    (outcome.intent, outcome.text) = (
                        Intent::Fail,
                        format!("{cause}\n\nThe worker's answer: {}", outcome.text),
                    );
                }
                Ending::GivenUp(cause) => outcome.text.extend(["\n\n", cause]),
                Ending::Done(_) => {}
            }
            outcome = self.with_change(outcome);
            if let Ending::Done(printed) = ending
                && !printed.is_empty()
            {
                outcome.text.extend(["\n", printed]);
            }
            self.fence(&message, outcome);
        }
        self.discard_if_asked();
    }

    fn discard_if_asked(&mut self) {
        let task = self.reference();
        let checkout = self.edit().work.checkout.as_deref_mut();
        if let Some(checkout) = checkout.filter(|it| it.is_discarded) {
            (checkout.branch, checkout.change) = (None, None);
            let checkout = checkout.clone();
            self.perform(Effect::Discard(Box::new((task, checkout))));
        }
    }
}

/// What keeps saved work from being delivered, whatever its checks would say.
fn obstacle(conflicts: &[String], protected: &[String]) -> Option<String> {
    let some_of = |paths: &[String]| change::some_of(paths.iter().map(|it| one_line(it)));
    if !conflicts.is_empty() {
        Some(format!(
            "A merge is unfinished: there are conflicts in {}.",
            some_of(conflicts)
        ))
    } else if !protected.is_empty() {
        Some(format!(
            "The change touches paths that the operator has protected: {}.",
            some_of(protected)
        ))
    } else {
        None
    }
}
