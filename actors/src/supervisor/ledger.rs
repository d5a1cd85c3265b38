//! What each caller has used today, against its budget. It has no clock and no I/O.

use std::collections::{BTreeMap, HashMap};

use jiff::{Timestamp, civil::Date};

use crate::{
    journal::Totals,
    lifecycle::Charge,
    model::{Budgets, Exhausted, Limit, TaskId, day_of, end_of_day},
};

/// Sums of dollars are not exact, and ten dimes must come to one dollar.
const TOLERANCE: f64 = 1e-9;

/// The totals, and the budgets in force.
#[derive(Debug, Default)]
pub struct Ledger {
    budgets: Budgets,
    /// Yesterday is kept too, for a clock that is set back.
    days: BTreeMap<Date, HashMap<String, Spent>>,
    /// Each caller's tasks that may be about to be charged, with how many passes there are for each.
    reserved: HashMap<String, HashMap<TaskId, usize>>,
}

/// What a caller's budget has room for.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub task: Result<(), Exhausted>,
    pub turn: Result<(), Exhausted>,
}

impl Allowance {
    /// Room for anything.
    pub const ANY: Self = Self {
        task: Ok(()),
        turn: Ok(()),
    };
}

#[derive(Clone, Copy, Debug, Default)]
struct Spent {
    tasks: f64,
    tokens: f64,
    dollars: f64,
}

/// What came of a charge.
#[derive(Debug, Default)]
pub(super) struct Charged {
    /// The budget does not cover it.
    pub refusal: Option<Exhausted>,
    /// It has used up a limit that had room before.
    pub reached: Option<Exhausted>,
    /// The caller's turns may start, and could not before, or the other way round.
    pub changes_holds: bool,
}

impl Ledger {
    /// Replaces what a caller has used today, at a start.
    pub fn restore(&mut self, caller: &str, used: &Totals, now: Timestamp) {
        *self.spent_mut(caller, now) = Spent {
            tasks: used.tasks as f64,
            tokens: used.input_tokens as f64 + used.output_tokens as f64,
            dollars: used.cost_usd.unwrap_or_default(),
        };
    }

    pub(super) fn set_budgets(&mut self, budgets: Budgets) {
        self.budgets = budgets;
    }

    /// Whether the caller may start this task. `None` while that depends on what becomes of its other reservations.
    pub fn room_for(
        &self,
        task: &TaskId,
        caller: &str,
        now: Timestamp,
    ) -> Option<Result<(), Exhausted>> {
        let is_reserved = self
            .reserved
            .get(caller)
            .is_some_and(|tasks| tasks.contains_key(task));
        if is_reserved
            || self
                .check_room_for_task(caller, self.reserved_for(caller), now)
                .is_ok()
        {
            return Some(Ok(()));
        }
        self.check_room_for_task(caller, 0, now).err().map(Err)
    }

    /// Sets aside one of today's tasks, whatever is left. Its charge will not be refused.
    pub(super) fn reserve(&mut self, task: &TaskId, caller: &str) {
        let tasks = self.reserved.entry(caller.into()).or_default();
        *tasks.entry(task.clone()).or_default() += 1;
    }

    /// Ends up to this many of a task's reservations, and says whether it had any.
    pub(super) fn take_reservations(&mut self, task: &TaskId, caller: &str, count: usize) -> bool {
        let Some(tasks) = self.reserved.get_mut(caller) else {
            return false;
        };
        let had = tasks.remove(task).unwrap_or(0);
        if had > count {
            tasks.insert(task.clone(), had - count);
        } else if tasks.is_empty() {
            self.reserved.remove(caller);
        }
        had > 0
    }

    pub(super) fn charge(
        &mut self,
        task: &TaskId,
        caller: &str,
        charge: &Charge,
        now: Timestamp,
    ) -> Charged {
        let (before, could_start) = (self.spent(caller, now), self.check(caller, now).is_ok());
        let (mut after, mut refusal) = (before, None);
        match charge {
            Charge::Task => {
                if !self.take_reservations(task, caller, usize::MAX) {
                    refusal = self
                        .check_room_for_task(caller, self.reserved_for(caller), now)
                        .err();
                }
                after.tasks += 1.0;
            }
            Charge::Recheck => {
                let is_over = self.left(caller, Limit::Tasks, before) < 0.0;
                refusal = is_over
                    .then(|| exhausted(Limit::Tasks, now))
                    .or(self.check(caller, now).err());
            }
            Charge::Refund => after.tasks = (after.tasks - 1.0).max(0.0),
            Charge::Other { tokens, dollars } => {
                after.tokens += *tokens as f64;
                after.dollars += dollars;
            }
            Charge::Unknown { .. } => {}
            Charge::Usage {
                tokens, dollars, ..
            } => {
                after.tokens += *tokens as f64;
                after.dollars += dollars;
                let is_passed = |limit: &Limit| self.left(caller, *limit, after) < -TOLERANCE;
                let passed = [Limit::Tokens, Limit::Dollars].into_iter().find(is_passed);
                refusal = passed.map(|limit| exhausted(limit, now));
            }
        }
        *self.spent_mut(caller, now) = after;

        let has_room = |limit, spent| self.left(caller, limit, spent) > TOLERANCE;
        let mut limits = [Limit::Tasks, Limit::Tokens, Limit::Dollars].into_iter();
        let reached = limits.find(|limit| has_room(*limit, before) && !has_room(*limit, after));
        Charged {
            refusal,
            reached: reached.map(|limit| exhausted(limit, now)),
            changes_holds: could_start != self.check(caller, now).is_ok(),
        }
    }

    /// The caller's limit that this charge leaves in the dark, if it does.
    pub(super) fn unmetered(&self, caller: &str, charge: &Charge) -> Option<Limit> {
        let budget = self.budgets.of(caller);
        match charge {
            Charge::Unknown { tokens: true, .. } if budget.tokens.is_some() => Some(Limit::Tokens),
            Charge::Unknown { dollars: true, .. } if budget.dollars.is_some() => {
                Some(Limit::Dollars)
            }
            _ => None,
        }
    }

    /// An error if the caller has no tokens or no dollars left, and so may start no turn.
    pub(super) fn check(&self, caller: &str, now: Timestamp) -> Result<(), Exhausted> {
        let spent = self.spent(caller, now);
        let is_used_up = |limit: &Limit| self.left(caller, *limit, spent) <= TOLERANCE;
        let used_up = [Limit::Tokens, Limit::Dollars].into_iter().find(is_used_up);
        used_up.map_or(Ok(()), |limit| Err(exhausted(limit, now)))
    }

    fn reserved_for(&self, caller: &str) -> usize {
        self.reserved.get(caller).map_or(0, HashMap::len)
    }

    fn check_room_for_task(
        &self,
        caller: &str,
        reserved: usize,
        now: Timestamp,
    ) -> Result<(), Exhausted> {
        if self.left(caller, Limit::Tasks, self.spent(caller, now)) <= reserved as f64 {
            return Err(exhausted(Limit::Tasks, now));
        }
        self.check(caller, now)
    }

    fn left(&self, caller: &str, limit: Limit, spent: Spent) -> f64 {
        let budget = self.budgets.of(caller);
        let (most, used) = match limit {
            Limit::Tasks => (budget.tasks.map(|it| it as f64), spent.tasks),
            Limit::Tokens => (budget.tokens.map(|it| it as f64), spent.tokens),
            Limit::Dollars => (budget.dollars.map(|it| it.0), spent.dollars),
        };
        most.unwrap_or(f64::INFINITY) - used
    }

    fn spent(&self, caller: &str, now: Timestamp) -> Spent {
        let today = self.days.get(&day_of(now));
        today
            .and_then(|it| it.get(caller))
            .copied()
            .unwrap_or_default()
    }

    fn spent_mut(&mut self, caller: &str, now: Timestamp) -> &mut Spent {
        let today = day_of(now);
        let yesterday = today.yesterday().unwrap_or(today);
        self.days.retain(|day, _| *day >= yesterday);
        self.days
            .entry(today)
            .or_default()
            .entry(caller.into())
            .or_default()
    }
}

fn exhausted(limit: Limit, now: Timestamp) -> Exhausted {
    let until = end_of_day(day_of(now));
    Exhausted { limit, until }
}
