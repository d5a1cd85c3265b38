//! What work uses up, and the daily limits on that.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// What one attempt has cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached ones included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Those of the input that were read from a cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached_tokens: u64,
    /// Those that were written to it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Those that `cost_usd` leaves out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced_tokens: u64,
    /// The attempt's own share.
    pub cost_usd: Option<f64>,
    /// Of the whole conversation so far, if the agent counts it so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_cost_usd: Option<f64>,
    /// Its input and output tokens, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_tokens: Option<[u64; 2]>,
}

impl Usage {
    pub(crate) fn tokens(&self) -> i64 {
        (self.input_tokens + self.output_tokens).cast_signed()
    }

    /// Both together. A cost that one of them lacks is unknown for its tokens.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let sum = |count: fn(&Self) -> u64| count(&self).saturating_add(count(&other));
        let cost_usd = [self.cost_usd, other.cost_usd]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        Self {
            input_tokens: sum(|it| it.input_tokens),
            output_tokens: sum(|it| it.output_tokens),
            cached_tokens: sum(|it| it.cached_tokens),
            cache_write_tokens: sum(|it| it.cache_write_tokens),
            unpriced_tokens: cost_usd.map_or(0, |_| sum(Self::unpriced)),
            cost_usd,
            ..Self::default()
        }
    }

    /// The tokens whose cost is unknown.
    pub fn unpriced(&self) -> u64 {
        match self.cost_usd {
            Some(_) => self.unpriced_tokens,
            None => self.input_tokens.saturating_add(self.output_tokens),
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// An amount of money, from zero up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Dollars(pub f64);

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dollars = f64::deserialize(deserializer).ok();
        let dollars = dollars.filter(|it| it.is_finite() && *it >= 0.0);
        let expected = || D::Error::custom("expected a number of dollars, unquoted, from 0 up");
        dollars.map(Self).ok_or_else(expected)
    }
}

/// What one caller may use in a day, at all agents together. `None` means any amount.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    #[serde(rename(deserialize = "tasks_per_day"))]
    pub tasks: Option<u64>,
    /// Input and output together.
    #[serde(rename(deserialize = "tokens_per_day"))]
    pub tokens: Option<u64>,
    #[serde(rename(deserialize = "dollars_per_day"))]
    pub dollars: Option<Dollars>,
}

/// The `[budgets]` tables, by the callers' handles.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Budgets(pub BTreeMap<String, Budget>);

impl Budgets {
    /// The name of the budget of each caller that has none of its own.
    pub const DEFAULT: &str = "default";

    /// The budget of the caller with this handle.
    pub fn of(&self, caller: &str) -> Budget {
        let found = self.0.get(caller).or(self.0.get(Self::DEFAULT));
        found.copied().unwrap_or_default()
    }
}

/// One of a budget's daily limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    #[error("tasks_per_day")]
    Tasks,
    #[error("tokens_per_day")]
    Tokens,
    #[error("dollars_per_day")]
    Dollars,
}

/// A limit that a caller has reached. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the caller's budget {limit} is used up until 00:00 UTC")]
pub struct Exhausted {
    pub limit: Limit,
    /// The start of the next day.
    pub until: Timestamp,
}

/// The day that a budget counts this time to.
pub fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// The midnight at which a day's budgets start afresh.
pub fn end_of_day(day: Date) -> Timestamp {
    let midnight = day
        .tomorrow()
        .and_then(|day| Offset::UTC.to_timestamp(day.into()));
    midnight.unwrap_or(Timestamp::MAX)
}
