//! A task's side of its caller's budget. The supervisor keeps the totals, and says when they are spent.

use std::{mem, time::Duration};

use jiff::Timestamp;

use super::{Effect, Event, Measure, Midnight, Note, Task};
use crate::model::{AttemptId, Exhausted, Failure, Limit, Usage, day_of};

/// Far more than any attempt uses, and so little that no sum of attempts overflows.
const MOST_TOKENS: u64 = 1 << 40;
const MOST_DOLLARS: f64 = 1e9;
/// What a turn has spent is often told just before its answer, which has been paid for.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// What a task adds to its caller's totals.
#[derive(Clone, Debug, PartialEq)]
pub enum Charge {
    /// The task's first message has been admitted.
    Task,
    /// Nothing. It asks again whether there was room for the task.
    Recheck,
    /// The task does not count after all.
    Refund,
    /// The change since the attempt's last report. A later report may correct an estimate downwards.
    Usage {
        attempt: AttemptId,
        tokens: i64,
        dollars: f64,
    },
    /// No turn is stopped for it.
    Other { tokens: i64, dollars: f64 },
    /// An attempt has done its work, and has not told of these.
    Unknown { tokens: bool, dollars: bool },
}

impl Charge {
    /// The one that undoes it.
    pub(crate) fn reversed(&self) -> Option<Self> {
        match *self {
            Self::Task => Some(Self::Refund),
            Self::Usage {
                tokens, dollars, ..
            }
            | Self::Other { tokens, dollars } => Some(Self::Other {
                tokens: -tokens,
                dollars: -dollars,
            }),
            Self::Recheck | Self::Refund | Self::Unknown { .. } => None,
        }
    }
}

impl Task {
    /// Whether its turn is about to be stopped for the budget.
    pub fn is_overdrawn(&self) -> bool {
        self.overdraft_deadline().is_some()
    }

    /// A task that was refused counts on the day that lets it in.
    pub(super) fn charge_task_if_due(&mut self, is_first: bool) {
        let now = self.now;
        if self.edit().refusal.take_if(|it| it.until <= now).is_some() || is_first {
            self.edit().awaits_budget = true;
            self.perform(Effect::Charge(Charge::Task));
        }
    }

    /// The supervisor answers in order, so any word on the task's claim shows that no refusal will come.
    pub(super) fn follow_admission_charge(&mut self, event: &Event) {
        if mem::take(&mut self.owes_recheck) {
            self.perform(Effect::Charge(Charge::Recheck));
        } else if self.record.awaits_budget
            && matches!(
                event,
                Event::Placed(_) | Event::Granted { .. } | Event::Held(_)
            )
        {
            self.edit_lazily().awaits_budget = false;
        }
    }

    pub(super) fn on_usage(&mut self, attempt: AttemptId, usage: Usage) {
        let (usage, last, today) = (bounded(usage), self.usage_of(&attempt), day_of(self.now));
        let work = &mut self.edit().work;
        work.spending = Some(Box::new((attempt.clone(), usage)));
        match (last, work.reported_on.replace(today)) {
            (None, _) => work.midnight = None,
            (Some(used), Some(day)) if day != today => {
                work.midnight = Some(Box::new(Midnight { day, used }))
            }
            (Some(_), _) => {}
        }
        let (last, floor) = (
            last.unwrap_or_default(),
            work.midnight.as_ref().map(|it| it.used).unwrap_or_default(),
        );
        let tokens = |it: Usage| it.tokens().max(floor.tokens());
        let dollars = |it: Usage| {
            it.cost_usd
                .unwrap_or_default()
                .max(floor.cost_usd.unwrap_or_default())
        };
        self.perform(Effect::Charge(Charge::Usage {
            attempt,
            tokens: tokens(usage) - tokens(last),
            dollars: dollars(usage) - dollars(last),
        }));

        let is_another_call = usage.input_tokens > last.input_tokens
            || usage.tokens() == 0 && usage.cost_usd > last.cost_usd;
        if let Some((_, until)) = self
            .slot
            .run_mut()
            .and_then(|run| run.overdraft.as_mut())
            .filter(|_| is_another_call)
        {
            *until = self.now;
        }
    }

    pub(super) fn on_summary_usage(&mut self, usage: Usage) {
        let usage = bounded(usage);
        if usage != Usage::default() {
            let total = self.edit().work.summaries.get_or_insert_default();
            **total = bounded(total.plus(usage));
            self.step.measures.push(Measure::Used(usage));
            self.perform(Effect::Charge(Charge::Other {
                tokens: usage.tokens(),
                dollars: usage.cost_usd.unwrap_or_default(),
            }));
        }
    }

    /// The timeline and the metrics get an attempt's usage once, when the attempt ends.
    pub(super) fn note_usage(&mut self, attempt: &AttemptId) {
        if let Some(usage) = self.usage_of(attempt) {
            self.step.measures.push(Measure::Used(usage));
            self.note(Note::Usage {
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                conversation_cost_usd: usage.conversation_cost_usd,
            });
        }
    }

    pub(super) fn tell_of_missing_usage(&mut self, attempt: &AttemptId) {
        let usage = self.usage_of(attempt).unwrap_or_default();
        let (tokens, dollars) = (usage.tokens() == 0, usage.cost_usd.is_none());
        if tokens || dollars {
            self.perform(Effect::Charge(Charge::Unknown { tokens, dollars }));
        }
    }

    pub(super) fn on_unmetered(&mut self, limit: Limit) {
        self.note(Note::Warned {
            warning: format!(
                "the worker has reported nothing that counts toward its caller's {limit}"
            ),
        });
    }

    /// The last onit may have stored a report and died before it stopped the turn for it. The
    /// report is not applied twice, so an empty charge asks again.
    pub(super) fn recheck_budget(&mut self) {
        if let Some(attempt) = self
            .record
            .attempt_id()
            .filter(|id| self.usage_of(id).is_some())
        {
            self.perform(Effect::Charge(Charge::Usage {
                attempt: attempt.clone(),
                tokens: 0,
                dollars: 0.0,
            }));
        }
    }

    pub(super) fn on_over_budget(&mut self, charge: &Charge, cause: Exhausted) {
        match charge {
            Charge::Task | Charge::Recheck => {
                let record = self.edit();
                record.awaits_budget = false;
                if record.refusal.replace(cause.into()).is_none() {
                    self.perform(Effect::Charge(Charge::Refund));
                }
                self.fail_if_refused();
            }
            Charge::Usage { attempt, .. } => {
                if let Some(run) = self
                    .slot
                    .run_mut()
                    .filter(|_| self.record.attempt_id() == Some(attempt))
                {
                    run.overdraft
                        .get_or_insert((cause, self.now + TIME_TO_ANSWER));
                }
            }
            Charge::Refund | Charge::Other { .. } | Charge::Unknown { .. } => {}
        }
    }

    pub(super) fn overdraft_deadline(&self) -> Option<Timestamp> {
        Some(self.overdraft()?.1)
    }

    pub(super) fn enforce_budget(&mut self) {
        let due = self.overdraft().filter(|(_, until)| *until <= self.now);
        if let Some(((cause, _), attempt)) = due.zip(self.record.attempt.as_ref()) {
            let message = attempt.message.clone();
            self.stop_turn();
            self.conclude(&message, Failure::OverBudget(cause).into());
        }
    }

    /// A follow-up that overtakes a task's refusal must not run in its place.
    pub(super) fn fail_if_refused(&mut self) {
        let refusal = self.record.refusal.as_deref();
        if let Some(&cause) = refusal.filter(|it| self.now < it.until) {
            self.fail_open_generation(Failure::NoBudget(cause));
        }
    }

    fn overdraft(&self) -> Option<(Exhausted, Timestamp)> {
        self.slot
            .run()
            .filter(|run| !run.has_answered && self.record.has_live_attempt())?
            .overdraft
    }

    fn usage_of(&self, attempt: &AttemptId) -> Option<Usage> {
        let (id, usage) = self.record.work.spending.as_deref()?;
        (id == attempt).then_some(*usage)
    }
}

fn bounded(usage: Usage) -> Usage {
    Usage {
        input_tokens: usage.input_tokens.min(MOST_TOKENS),
        output_tokens: usage.output_tokens.min(MOST_TOKENS),
        unpriced_tokens: usage.unpriced_tokens.min(MOST_TOKENS),
        cost_usd: usage.cost_usd.map(|usd| usd.clamp(0.0, MOST_DOLLARS)),
        ..usage
    }
}
