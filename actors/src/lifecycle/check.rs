//! Checks: `complete` is a claim, and only a pass completes the task.

use super::{FollowUps, Note, Task, WrapUpStep};
use crate::model::{Change, CheckEnd, CheckFailure, CheckResult, CheckRun, Checks};

impl Task {
    pub(super) fn on_checked(&mut self, CheckRun { failure, is_flaky }: CheckRun) {
        let is_base = self.record.wrap_up_step() == Some(WrapUpStep::CheckingBase);
        let Some(change) = self.change() else {
            return;
        };
        let commit = if is_base {
            change.base.clone()
        } else {
            change.head.clone()
        };
        self.note(Note::Checked {
            commit: commit.clone(),
            passed: failure.is_none(),
            is_base,
            detail: failure
                .as_ref()
                .map(|it| it.output.clone())
                .unwrap_or_default(),
        });
        if is_flaky {
            self.note(Note::Flaky { commit });
        }
        if is_base {
            return self.reject_work(failure.map(|it| it.end));
        }
        let pending = self.record.pending();
        let rounds = pending
            .and_then(|it| self.record.generation(&it.message))
            .map_or(0, |it| it.turn.rounds);
        let result = failure
            .as_ref()
            .map_or(CheckResult::Passed, |it| CheckResult::Failed(it.kind));
        self.edit_checks(|checks| (checks.result, checks.rounds) = (result, rounds));
        if failure.is_none() {
            return self.push_or_end();
        }
        self.go_to(WrapUpStep::CheckingBase);
        if let Some(wrap_up) = &mut self.edit().wrap_up {
            wrap_up.failure = failure;
        }
    }

    pub(super) fn check_failure(&self) -> Option<&CheckFailure> {
        self.record.wrap_up.as_ref()?.failure.as_ref()
    }

    /// `of_base` is how the base has failed the same check, if it has.
    pub(super) fn reject_work(&mut self, of_base: Option<CheckEnd>) {
        let checks = self.change().and_then(|it| it.checks.as_ref());
        let Some((checks, CheckFailure { kind, end, output })) =
            checks.zip(self.check_failure().cloned())
        else {
            return self.give_up("The work could not be checked.");
        };
        let name = checks.name_of(kind);
        if (end, of_base) == (CheckEnd::NotStarted, Some(CheckEnd::NotStarted)) {
            // No change to the work would mend that.
            self.edit_checks(|checks| checks.result = CheckResult::NotRun);
            return self.give_up(&format!(
                "The work could not be checked, since the {name} {end}. The operator has the cause."
            ));
        }
        let base_fails = of_base.is_some();
        self.edit_checks(|checks| checks.base_fails = base_fails);
        let about_base = if base_fails {
            " It fails without the change too, perhaps for another reason."
        } else {
            ""
        };
        self.send_back(&format!("The {name} {end}.{about_base}"), &output);
    }

    /// Where a follow-up would go into the turn, the next turn gets both messages and gives one outcome.
    pub(super) fn yield_check_to_follow_up(&mut self) {
        let is_checking = matches!(
            self.record.wrap_up_step(),
            Some(WrapUpStep::Checking | WrapUpStep::CheckingBase)
        );
        let pending = self
            .record
            .pending()
            .filter(|_| is_checking && self.policy.follow_ups != FollowUps::Queue);
        if let Some((pending, later)) = pending.zip(self.record.open_generation())
            && pending.message != later.message
        {
            let answered = pending.message.clone();
            self.edit()
                .update(&answered, |it| it.maybe_delivered = true);
            self.note(Note::SentBack {
                detail: "A follow-up has come while it was being checked.".into(),
            });
            self.drop_pending();
        }
    }

    fn edit_checks(&mut self, edit: impl FnOnce(&mut Checks)) {
        if let Some(checks) = self.edit_change().and_then(|it| it.checks.as_mut()) {
            edit(checks);
        }
    }
}

impl Checks {
    /// What the task's last round has found still holds, as far as it is about the same commits.
    pub(super) fn carry_over(&mut self, last: &Change, base: &str, head: &str) {
        let Some(known) = &last.checks else {
            return;
        };
        self.base_fails = known.base_fails && last.base == base;
        if last.head == head && matches!(known.result, CheckResult::Failed(_)) {
            (self.result, self.rounds) = (known.result, known.rounds);
        }
    }
}
