//! A task's side of its caller's budget. The supervisor keeps the totals, and says when they are spent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Spending, Task};
use crate::model::{AttemptId, Intent, Outcome};

/// Far more than any attempt uses, and so little that no sum of attempts overflows.
const MOST_TOKENS: u64 = 1 << 40;
const MOST_DOLLARS: f64 = 1e9;

/// What a task adds to its caller's totals.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Charge {
    /// The task's first message has been admitted.
    Task,
    /// The change since the attempt's last report. A later report may correct an estimate downwards.
    Usage {
        attempt: AttemptId,
        tokens: i64,
        dollars: f64,
    },
}

/// One of a budget's daily limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Exhausted {
    pub limit: Limit,
    /// The start of the next day.
    pub until: Timestamp,
}

impl Spending {
    pub(crate) fn tokens(&self) -> i64 {
        (self.input_tokens + self.output_tokens).cast_signed()
    }
}

impl Task {
    /// Why the task is kept out of the queue, if it is.
    pub fn hold(&self) -> Option<Exhausted> {
        self.hold
    }

    pub(super) fn on_usage(&mut self, attempt: AttemptId, mut spending: Spending) {
        spending.input_tokens = spending.input_tokens.min(MOST_TOKENS);
        spending.output_tokens = spending.output_tokens.min(MOST_TOKENS);
        spending.cost_usd = spending.cost_usd.map(|usd| usd.clamp(0.0, MOST_DOLLARS));

        let last = self
            .edit()
            .work
            .spending
            .replace((attempt.clone(), spending));
        let last = last.filter(|(id, _)| *id == attempt);
        let last = last.map(|(_, last)| last).unwrap_or_default();
        self.charge = Some(Charge::Usage {
            attempt,
            tokens: spending.tokens() - last.tokens(),
            dollars: spending.cost_usd.unwrap_or_default() - last.cost_usd.unwrap_or_default(),
        });
    }

    /// The last onit may have stored a report and died before it stopped the turn for it. The
    /// report is not applied twice, so an empty charge asks again.
    pub(super) fn recheck_budget(&mut self) {
        let reported = self.record.work.spending.as_ref().map(|(id, _)| id);
        if let Some(attempt) = reported.filter(|id| self.record.attempt_id() == Some(id)) {
            self.charge = Some(Charge::Usage {
                attempt: attempt.clone(),
                tokens: 0,
                dollars: 0.0,
            });
        }
    }

    pub(super) fn on_held(&mut self, hold: Option<Exhausted>) {
        // Out of the queue, it would not hear that an outage is over.
        self.outage.take_if(|_| hold.is_some());
        self.hold = hold;
    }

    pub(super) fn on_over_budget(&mut self, charge: &Charge, cause: Exhausted) {
        match charge {
            Charge::Task => {
                self.edit().refusal = Some(cause.into());
                self.fail_if_refused();
            }
            Charge::Usage { attempt, .. } => {
                let own = self.record.attempt.as_ref();
                if let Some(own) = own.filter(|it| it.id == *attempt && it.is_live()) {
                    let message = own.message.clone();
                    self.stop_turn();
                    self.fence(&message, failure("The work was stopped", cause));
                }
            }
        }
    }

    /// A task is charged once, so a follow-up that overtakes its refusal must not run in its place.
    pub(super) fn fail_if_refused(&mut self) {
        let refusal = self.record.refusal.as_deref();
        if let Some(&cause) = refusal.filter(|it| self.now < it.until) {
            self.fail_open_generation(failure("The task was not started", cause));
        }
    }
}

fn failure(what: &str, cause: Exhausted) -> Outcome {
    Outcome::new(Intent::Fail, format!("{what}: {cause}."))
}
