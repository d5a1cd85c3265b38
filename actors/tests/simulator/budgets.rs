//! The referee's own account of what the callers have used, and the rules about budgets.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};
use onit_actors::{lifecycle::*, model::*, supervisor::Dispatcher};

use crate::{
    Judged,
    host::Host,
    team::{CALLERS, budgets_of},
    usage::{Amounts, Totals, amounts_in, change_above, minus, plus},
};

/// In the order of [`Amounts`].
pub type Limits = [Option<i64>; 3];

#[derive(Default)]
pub struct Budgets {
    /// In the order of [`CALLERS`].
    pub limits: [Limits; 2],
    /// The last report of each attempt that onit has taken.
    reports: BTreeMap<AttemptId, LastReport>,
    /// What has reached the supervisor.
    counted: Totals,
    /// The attempts that have reported while their callers were past a budget, and still are.
    overdrawn: BTreeMap<AttemptId, String>,
    /// The tasks that a budget had no room for, and until when.
    refused: BTreeMap<TaskId, Timestamp>,
}

struct LastReport {
    caller: String,
    number: u64,
    used: Amounts,
    day: Date,
    /// What it had used by the end of an earlier day.
    floor: Amounts,
}

/// What a step adds to a caller's totals, whatever onit makes of it.
pub enum Use {
    Task,
    Refund,
    Attempt(AttemptId, Amounts),
}

impl Budgets {
    /// A copy of an input that bears on a budget, for once its step is committed.
    pub fn part_of(input: &Event) -> Option<Event> {
        match input {
            Event::Report(run, number, report @ Report::Usage(_)) => {
                Some(Event::Report(*run, *number, report.clone()))
            }
            Event::OverBudget(charge, cause) => Some(Event::OverBudget(charge.clone(), *cause)),
            _ => None,
        }
    }

    pub fn committed(
        &mut self,
        task: &TaskId,
        input: Option<Event>,
        (old, new): (Option<&Record>, &Record),
        now: Timestamp,
    ) -> Option<Use> {
        match input {
            Some(Event::Report(_, Some(number), Report::Usage(spending))) => {
                let attempt = old?.attempt_id()?;
                let last = self.reports.entry(attempt.clone()).or_insert(LastReport {
                    caller: new.caller.handle.clone(),
                    number: 0,
                    used: [0; 3],
                    day: day_of(now),
                    floor: [0; 3],
                });
                (last.number < number).then(|| {
                    if std::mem::replace(&mut last.day, day_of(now)) != day_of(now) {
                        last.floor = last.used;
                    }
                    let change = change_above(last.floor, last.used, amounts_in(&spending));
                    (last.number, last.used) = (number, amounts_in(&spending));
                    Use::Attempt(attempt.clone(), change)
                })
            }
            Some(Event::OverBudget(Charge::Task | Charge::Recheck, cause)) => {
                self.refused.insert(task.clone(), cause.until);
                (!old?.is_refused()).then_some(Use::Refund)
            }
            _ => {
                let has_caller = |it: &Record| !it.caller.handle.is_empty();
                let is_let_in = old.is_some_and(Record::is_refused) && !new.is_refused();
                (is_let_in || has_caller(new) && !old.is_some_and(has_caller)).then_some(Use::Task)
            }
        }
    }

    /// `refusal` is the limit that onit has held against the step.
    pub fn count(
        &mut self,
        caller: &str,
        used: Option<Use>,
        refusal: Option<Limit>,
        now: Timestamp,
    ) -> Judged {
        match used {
            Some(Use::Task) => {
                let has_room = self.left(caller, now).iter().all(|it| *it > 0);
                rule!(
                    has_room == refusal.is_none(),
                    "B2: {caller} has room for a task: {has_room}, and is refused: {refusal:?}"
                );
                self.counted.add(caller, [1, 0, 0], now);
                return Ok(());
            }
            Some(Use::Attempt(attempt, change)) => {
                self.counted.add(caller, change, now);
                self.overdrawn.insert(attempt, caller.into());
            }
            Some(Use::Refund) => self.counted.add(
                caller,
                [-self.counted.today(caller, now)[0].min(1), 0, 0],
                now,
            ),
            None => {}
        }
        let [_, tokens, cents] = self.left(caller, now);
        rule!(
            refusal.is_none_or(|it| if it == Limit::Tokens { tokens } else { cents } < 0),
            "B2: a turn of {caller} is stopped for {refusal:?}, which it has not passed"
        );
        Ok(())
    }

    /// A start knows today's totals alone. A correction of yesterday's estimate gives no credit there.
    pub fn restarted(&mut self, journaled: &Totals, now: Timestamp) {
        self.counted = Totals::default();
        for caller in CALLERS {
            let used = journaled.today(caller, now).map(|it| it.max(0));
            self.counted.add(caller, used, now);
        }
        let reported = self.reports.iter();
        let reported = reported.map(|(id, it)| (id.clone(), it.caller.clone()));
        self.overdrawn = reported.collect();
    }

    /// Forgets what a new day, a larger budget or a correction has made good.
    pub fn review(&mut self, now: Timestamp) {
        let mut overdrawn = std::mem::take(&mut self.overdrawn);
        overdrawn.retain(|_, caller| self.left(caller, now)[1..].iter().any(|it| *it < 0));
        self.overdrawn = overdrawn;
        self.forget_lapsed_refusals(now);
    }

    /// A task that the new day has let in stays in, even if the clock is then set back.
    pub fn forget_lapsed_refusals(&mut self, now: Timestamp) {
        self.refused.retain(|_, until| now < *until);
    }

    pub fn is_used_up(&self, caller: &str, now: Timestamp) -> bool {
        self.left(caller, now)[1..].iter().any(|it| *it <= 0)
    }

    pub fn check_start(&self, task: &TaskId, now: Timestamp) -> Judged {
        rule!(
            self.refused.get(task).is_none_or(|until| *until <= now),
            "B2: it runs, though the budget had no room for it"
        );
        Ok(())
    }

    /// For when onit has nothing left to do.
    pub fn check_stopped<'h>(&self, hosts: impl Iterator<Item = &'h Host>) -> Judged {
        for host in hosts.filter(|it| it.is_in_touch()) {
            rule!(
                !(host.is_undecided() && self.overdrawn.contains_key(&host.id)),
                "{}: B2: its turn has passed the budget, and goes on",
                host.turn.task.id
            );
        }
        Ok(())
    }

    pub fn check_journal(&self, caller: &str, journaled: &Totals) -> Judged {
        let own = self.reports.values().filter(|it| it.caller == caller);
        let reported = own.map(|it| it.used).fold([0; 3], plus);
        let journaled = journaled.ever(caller);
        rule!(
            journaled[1..] == reported[1..],
            "B1: the journal has {journaled:?} for {caller}, whose attempts reported {reported:?}"
        );
        Ok(())
    }

    /// The ledger shows no totals, so this finds the least budget that leaves room.
    pub fn check_ledger(&self, dispatcher: &mut Dispatcher<()>, now: Timestamp) -> Judged {
        for caller in CALLERS {
            let used = self.counted.today(caller, now);
            for (index, spare) in (0..3).flat_map(|it| [(it, 0), (it, 1)]) {
                let mut limits = [None; 3];
                limits[index] = Some((used[index] + spare).max(0));
                dispatcher.set_budgets(budgets_of([limits; 2]), now);
                let has_room =
                    dispatcher.ledger().room_for(&"new".into(), caller, now) == Some(Ok(()));
                rule!(
                    has_room == (spare > 0 || used[index] < 0),
                    "B1: the ledger does not have {used:?} for {caller}"
                );
            }
        }
        Ok(())
    }

    fn left(&self, caller: &str, now: Timestamp) -> Amounts {
        let limits = self.limits[usize::from(caller != CALLERS[0])];
        let most = limits.map(|it| it.unwrap_or(i32::MAX.into()));
        minus(most, self.counted.today(caller, now))
    }
}
