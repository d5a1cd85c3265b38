//! What workers report of their usage, and a model of the journal's daily totals.

use std::{array, collections::BTreeMap, time::Duration};

use jiff::{Timestamp, civil::Date};
use onit_actors::{lifecycle::*, model::*};

use crate::{host::HostEvent, world::World};

/// Tasks, tokens and cents. Whole numbers show whether onit's sums of dollars drift.
pub type Amounts = [i64; 3];

/// By day and caller.
#[derive(Default)]
pub struct Totals(BTreeMap<(Date, String), Amounts>);

impl Totals {
    pub fn today(&self, caller: &str, now: Timestamp) -> Amounts {
        let found = self.0.get(&(day_of(now), caller.into()));
        found.copied().unwrap_or_default()
    }

    pub fn ever(&self, caller: &str) -> Amounts {
        let own = self.0.iter().filter(|((_, it), _)| it == caller);
        own.map(|(_, amounts)| *amounts).fold([0; 3], plus)
    }

    pub fn add(&mut self, caller: &str, change: Amounts, now: Timestamp) {
        let total = self.0.entry((day_of(now), caller.into())).or_default();
        *total = plus(*total, change);
    }

    /// Adds what a commit has changed, as the journal does.
    pub fn store(&mut self, old: Option<&Record>, new: &Record, now: Timestamp) {
        let caller = &new.caller.handle;
        if !caller.is_empty() && old.is_none_or(|it| it.caller.handle.is_empty()) {
            self.add(caller, [1, 0, 0], now);
        }
        let was_refused = old.is_some_and(Record::is_refused);
        self.add(
            caller,
            [i64::from(was_refused) - i64::from(new.is_refused()), 0, 0],
            now,
        );
        if let Some((attempt, spending)) = new.work.spending.as_deref() {
            let last = old.and_then(|it| it.work.spending.as_deref());
            let last = last.filter(|(id, _)| id == attempt);
            let (last, total) = (
                last.map_or([0; 3], |(_, it)| amounts_in(it)),
                amounts_in(spending),
            );
            let floor = new
                .work
                .midnight
                .as_ref()
                .map_or([0; 3], |it| amounts_in(&it.used));
            let change = change_above(floor, last, total);
            self.add(caller, change, now);
            if let Some(midnight) = &new.work.midnight {
                self.add(
                    caller,
                    minus(minus(total, last), change),
                    end_of_day(midnight.day) - Duration::from_secs(1),
                );
            }
        }
    }
}

impl World {
    /// The attempt's totals so far: most often more, but also the same again, or a lower estimate.
    pub fn report_usage(&mut self, index: usize) -> HostEvent {
        let [_, tokens, cents] = &mut self.hosts[index].used;
        *tokens = (*tokens + self.dice.pick(&[-100, 0, 100, 100, 200])).max(0);
        *cents = (*cents + self.dice.pick(&[-10, 0, 10, 10, 20])).max(0);
        let mut spending = Usage::default();
        spending.output_tokens = tokens.cast_unsigned() / 4;
        spending.input_tokens = spending.output_tokens * 3;
        spending.cost_usd = (*cents > 0).then_some(*cents as f64 / 100.0);
        HostEvent::Report(Report::Usage(spending))
    }
}

pub fn amounts_in(spending: &Usage) -> Amounts {
    let tokens = spending.input_tokens + spending.output_tokens;
    let cents = spending.cost_usd.unwrap_or_default() * 100.0;
    [0, tokens.cast_signed(), cents.round() as i64]
}

/// What lies below the floor was used on an earlier day.
pub fn change_above(floor: Amounts, from: Amounts, to: Amounts) -> Amounts {
    array::from_fn(|index| to[index].max(floor[index]) - from[index].max(floor[index]))
}

pub fn plus(a: Amounts, b: Amounts) -> Amounts {
    array::from_fn(|index| a[index] + b[index])
}

pub fn minus(a: Amounts, b: Amounts) -> Amounts {
    plus(a, b.map(|it| -it))
}
