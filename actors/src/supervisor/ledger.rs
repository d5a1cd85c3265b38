//! What each caller has used today, against its budget. It has no clock and no I/O.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::{Timestamp, civil::Date, tz::Offset};

use crate::{
    lifecycle::{Charge, Exhausted, Limit},
    model::TaskId,
};

/// Sums of dollars are not exact, and ten dimes must come to one dollar.
const TOLERANCE: f64 = 1e-9;

/// What one caller may use in a day, at all agents together. `None` means any amount.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    pub tasks: Option<u64>,
    /// Input and output together.
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
}

/// Every caller's budget.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Budgets {
    /// By the callers' handles.
    pub named: BTreeMap<String, Budget>,
    /// For each caller that has none.
    pub default: Budget,
}

/// The totals. Clones share them, so that an inbox can ask within the transaction that makes a task.
#[derive(Clone, Debug, Default)]
pub struct Ledger(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    budgets: Budgets,
    /// Yesterday is kept too, for a clock that is set back.
    days: BTreeMap<Date, HashMap<String, Spent>>,
    /// The tasks that have been accepted and not yet charged, with their callers.
    reserved: HashMap<TaskId, String>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Spent {
    tasks: f64,
    tokens: f64,
    dollars: f64,
}

/// Counts a task against its caller's budget until it is charged, or until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct Reservation {
    ledger: Ledger,
    task: TaskId,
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

impl Budgets {
    /// The budget of the caller with this handle.
    pub fn of(&self, caller: &str) -> Budget {
        self.named.get(caller).copied().unwrap_or(self.default)
    }
}

impl Ledger {
    /// An error unless the caller has one of today's tasks left, and could run it.
    pub fn check_room_for_task(&self, caller: &str, now: Timestamp) -> Result<(), Exhausted> {
        self.state().check_room_for_task(caller, now)
    }

    /// Sets aside one of today's tasks, whatever is left. Its charge will not be refused.
    pub fn reserve(&self, task: &TaskId, caller: &str) -> Reservation {
        self.state().reserved.insert(task.clone(), caller.into());
        Reservation {
            ledger: self.clone(),
            task: task.clone(),
        }
    }

    /// An error if the caller has no tokens or no dollars left, and so may start no turn.
    pub fn check(&self, caller: &str, now: Timestamp) -> Result<(), Exhausted> {
        self.state().check(caller, now)
    }

    /// The budgets in force.
    pub fn budgets(&self) -> Budgets {
        self.state().budgets.clone()
    }

    /// Replaces what a caller has used today, at a start.
    pub fn restore(&self, caller: &str, (tasks, tokens, dollars): (u64, u64, f64), now: Timestamp) {
        let (tasks, tokens) = (tasks as f64, tokens as f64);
        *self.state().spent_mut(caller, now) = Spent {
            tasks,
            tokens,
            dollars,
        };
    }

    pub(super) fn set_budgets(&self, budgets: Budgets) {
        self.state().budgets = budgets;
    }

    pub(super) fn charge(
        &self,
        task: &TaskId,
        caller: &str,
        charge: &Charge,
        now: Timestamp,
    ) -> Charged {
        let mut state = self.state();
        let (before, could_start) = (state.spent(caller, now), state.check(caller, now).is_ok());
        let (mut after, mut refusal) = (before, None);
        match charge {
            Charge::Task => {
                if state.reserved.remove(task).is_none() {
                    refusal = state.check_room_for_task(caller, now).err();
                }
                after.tasks += 1.0;
            }
            Charge::Usage {
                tokens, dollars, ..
            } => {
                after.tokens += *tokens as f64;
                after.dollars += dollars;
                let is_passed = |limit: &Limit| state.left(caller, *limit, after) < -TOLERANCE;
                let passed = [Limit::Tokens, Limit::Dollars].into_iter().find(is_passed);
                refusal = passed.map(|limit| exhausted(limit, now));
            }
        }
        *state.spent_mut(caller, now) = after;

        let has_room = |limit, spent| state.left(caller, limit, spent) > TOLERANCE;
        let mut limits = [Limit::Tasks, Limit::Tokens, Limit::Dollars].into_iter();
        let reached = limits.find(|limit| has_room(*limit, before) && !has_room(*limit, after));
        Charged {
            refusal,
            reached: reached.map(|limit| exhausted(limit, now)),
            changes_holds: could_start != state.check(caller, now).is_ok(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn check(&self, caller: &str, now: Timestamp) -> Result<(), Exhausted> {
        let spent = self.spent(caller, now);
        let is_used_up = |limit: &Limit| self.left(caller, *limit, spent) <= TOLERANCE;
        let used_up = [Limit::Tokens, Limit::Dollars].into_iter().find(is_used_up);
        used_up.map_or(Ok(()), |limit| Err(exhausted(limit, now)))
    }

    fn check_room_for_task(&self, caller: &str, now: Timestamp) -> Result<(), Exhausted> {
        let left = self.left(caller, Limit::Tasks, self.spent(caller, now));
        let reserved = || self.reserved.values().filter(|it| *it == caller).count();
        if left.is_finite() && left <= reserved() as f64 {
            return Err(exhausted(Limit::Tasks, now));
        }
        self.check(caller, now)
    }

    fn left(&self, caller: &str, limit: Limit, spent: Spent) -> f64 {
        let budget = self.budgets.of(caller);
        let (most, used) = match limit {
            Limit::Tasks => (budget.tasks.map(|it| it as f64), spent.tasks),
            Limit::Tokens => (budget.tokens.map(|it| it as f64), spent.tokens),
            Limit::Dollars => (budget.dollars, spent.dollars),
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

impl Drop for Reservation {
    fn drop(&mut self) {
        self.ledger.state().reserved.remove(&self.task);
    }
}

/// The day that a budget counts this time to.
pub fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

pub(super) fn end_of(day: Date) -> Timestamp {
    let midnight = day
        .tomorrow()
        .and_then(|day| Offset::UTC.to_timestamp(day.into()));
    midnight.unwrap_or(Timestamp::MAX)
}

fn exhausted(limit: Limit, now: Timestamp) -> Exhausted {
    let until = end_of(day_of(now));
    Exhausted { limit, until }
}
