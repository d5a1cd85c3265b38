//! A task's side of its caller's budget. The supervisor keeps the totals, and says when they are spent.

use super::{Effect, Measure, Note, Task};
use crate::model::{AttemptId, Exhausted, Failure, Usage};

/// Far more than any attempt uses, and so little that no sum of attempts overflows.
const MOST_TOKENS: u64 = 1 << 40;
const MOST_DOLLARS: f64 = 1e9;

/// What a task adds to its caller's totals.
#[derive(Clone, Debug, PartialEq)]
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

impl Task {
    pub(super) fn on_usage(&mut self, attempt: AttemptId, mut usage: Usage) {
        usage.input_tokens = usage.input_tokens.min(MOST_TOKENS);
        usage.output_tokens = usage.output_tokens.min(MOST_TOKENS);
        usage.cost_usd = usage.cost_usd.map(|usd| usd.clamp(0.0, MOST_DOLLARS));

        let last = self.edit().work.spending.replace((attempt.clone(), usage));
        let last = last.filter(|(id, _)| *id == attempt);
        let last = last.map(|(_, last)| last).unwrap_or_default();
        self.perform(Effect::Charge(Charge::Usage {
            attempt,
            tokens: usage.tokens() - last.tokens(),
            dollars: usage.cost_usd.unwrap_or_default() - last.cost_usd.unwrap_or_default(),
        }));
    }

    /// The timeline and the metrics get an attempt's usage once, when the attempt ends.
    pub(super) fn note_usage(&mut self, attempt: &AttemptId) {
        let reported = self.record.work.spending.as_ref();
        if let Some(&(_, usage)) = reported.filter(|(id, _)| id == attempt) {
            self.step.measures.push(Measure::Used(usage));
            self.note(Note::Usage {
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                conversation_cost_usd: usage.conversation_cost_usd,
            });
        }
    }

    /// The last onit may have stored a report and died before it stopped the turn for it. The
    /// report is not applied twice, so an empty charge asks again.
    pub(super) fn recheck_budget(&mut self) {
        let reported = self.record.work.spending.as_ref().map(|(id, _)| id);
        if let Some(attempt) = reported.filter(|id| self.record.attempt_id() == Some(id)) {
            self.perform(Effect::Charge(Charge::Usage {
                attempt: attempt.clone(),
                tokens: 0,
                dollars: 0.0,
            }));
        }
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
                    self.conclude(&message, Failure::OverBudget(cause).into());
                }
            }
        }
    }

    /// A task is charged once, so a follow-up that overtakes its refusal must not run in its place.
    pub(super) fn fail_if_refused(&mut self) {
        let refusal = self.record.refusal.as_deref();
        if let Some(&cause) = refusal.filter(|it| self.now < it.until) {
            self.fail_open_generation(Failure::NoBudget(cause));
        }
    }
}
