//! Prometheus metrics. Every label's value is one of a few words of onit's own.

use std::{collections::BTreeMap, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    lifecycle::{Measure, Note, Phase, Step},
    model::TaskState,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// The counters and histograms behind `/metrics`.
pub struct Metrics {
    registry: Registry,
    events: Family<Labels<2>, Counter>,
    phases: Family<Labels<1>, Gauge>,
    outcomes: Family<Labels<1>, Counter>,
    receipts: Histogram,
    lateness: Histogram,
    fallbacks: Counter,
    retries: Counter,
}

/// The journal's own, which it keeps from before there is a gateway.
#[derive(Clone)]
pub(crate) struct Commits {
    seconds: Histogram,
    writes: Histogram,
}

impl Default for Commits {
    fn default() -> Self {
        Self {
            seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 14)),
            writes: Histogram::new(exponential_buckets(1.0, 2.0, 11)),
        }
    }
}

impl Commits {
    pub fn observe(&self, took: Duration, writes: usize) {
        self.seconds.observe(took.as_secs_f64());
        self.writes.observe(writes as f64);
    }
}

impl Metrics {
    pub(crate) fn new(commits: Commits) -> Self {
        let delays = || Histogram::new(exponential_buckets(0.002, 2.0, 16));
        let mut it = Self {
            registry: Registry::with_prefix("onit"),
            events: Family::default(),
            phases: Family::default(),
            outcomes: Family::default(),
            receipts: delays(),
            lateness: delays(),
            fallbacks: Counter::default(),
            retries: Counter::default(),
        };
        let all = &mut it.registry;
        all.register("events", "Messages and cancellations", it.events.clone());
        all.register("tasks", "Live tasks", it.phases.clone());
        all.register("outcomes", "Generations that ended", it.outcomes.clone());
        all.register(
            "receipt_seconds",
            "From a message to its receipt",
            it.receipts.clone(),
        );
        all.register(
            "update_lateness_seconds",
            "From an update's tick to its delivery",
            it.lateness.clone(),
        );
        all.register(
            "update_fallbacks",
            "Updates in the fallback's words",
            it.fallbacks.clone(),
        );
        all.register(
            "send_retries",
            "Replies left unconfirmed",
            it.retries.clone(),
        );
        all.register("commit_seconds", "Time for one commit", commits.seconds);
        all.register(
            "commit_writes",
            "Writes that shared a commit",
            commits.writes,
        );
        it
    }

    /// Counts a webhook or a call by its verdict.
    pub fn count_event(&self, source: &'static str, verdict: &'static str) {
        let labels = [("source", source), ("verdict", verdict)];
        self.events.get_or_create(&labels).inc();
    }

    pub(crate) fn observe(&self, step: &Step) {
        let count = |state: TaskState| {
            self.outcomes
                .get_or_create(&[("outcome", state.name())])
                .inc()
        };
        for note in &step.notes {
            match note {
                Note::Fenced { intent, .. } => count((*intent).into()),
                Note::Tombstoned { .. } => count(TaskState::Canceled),
                Note::SendFailed { .. } => self.retries.inc(),
                _ => continue,
            };
        }
        for measure in &step.measures {
            match measure {
                Measure::ReceiptAfter(time) => self.receipts.observe(time.as_secs_f64()),
                Measure::UpdateLateBy(time) => self.lateness.observe(time.as_secs_f64()),
                Measure::Fallback => drop(self.fallbacks.inc()),
            }
        }
    }

    /// In the OpenMetrics text format.
    pub(crate) fn render(&self, live: &BTreeMap<Phase, usize>) -> String {
        for phase in Phase::ALL {
            let count = live.get(&phase).map_or(0, |count| *count as i64);
            self.phases
                .get_or_create(&[("phase", phase.name())])
                .set(count);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
