//! Prometheus metrics. Every label's value is an agent's name, or one of a few words of onit's own.

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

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

use super::AgentStatus;
use crate::{
    journal::Commits,
    lifecycle::{Measure, Phase},
    model::AgentName,
};

type Labels = Vec<(&'static str, String)>;

/// The counters and histograms behind `/metrics`.
pub struct Metrics {
    registry: Registry,
    events: Family<Labels, Counter>,
    phases: Family<Labels, Gauge>,
    outcomes: Family<Labels, Counter>,
    agents: Family<Labels, Gauge>,
    tokens: Family<Labels, Counter>,
    dollars: Family<Labels, Counter<f64, AtomicU64>>,
    receipts: Histogram,
    lateness: Histogram,
    fallbacks: Counter,
    retries: Counter,
}

impl Metrics {
    pub(crate) fn new(commits: Commits) -> Self {
        let delays = || Histogram::new(exponential_buckets(0.002, 2.0, 16));
        let mut it = Self {
            registry: Registry::with_prefix("onit"),
            events: Family::default(),
            phases: Family::default(),
            outcomes: Family::default(),
            agents: Family::default(),
            tokens: Family::default(),
            dollars: Family::default(),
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
            "agent",
            "Each agent's slots, turns and queue, and whether it is paused or unavailable",
            it.agents.clone(),
        );
        all.register("tokens", "Of attempts that have ended", it.tokens.clone());
        all.register(
            "cost_dollars",
            "Of attempts that have ended",
            it.dollars.clone(),
        );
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
    pub fn count_event(&self, source: &'static str, verdict: impl ToString) {
        let labels = vec![("source", source.into()), ("verdict", verdict.to_string())];
        self.events.get_or_create(&labels).inc();
    }

    pub(crate) fn observe(&self, agent: &AgentName, measure: Measure) {
        match measure {
            Measure::Ended(state) => drop(
                self.outcomes
                    .get_or_create(&unless_default(agent, "outcome", state))
                    .inc(),
            ),
            Measure::Used(usage) => {
                for (kind, count) in [
                    ("input", usage.input_tokens),
                    ("output", usage.output_tokens),
                ] {
                    self.tokens
                        .get_or_create(&labels(agent, "kind", kind))
                        .inc_by(count);
                }
                if let Some(usd) = usage.cost_usd {
                    self.dollars
                        .get_or_create(&vec![("agent", agent.to_string())])
                        .inc_by(usd);
                }
            }
            Measure::ReceiptAfter(time) => self.receipts.observe(time.as_secs_f64()),
            Measure::UpdateLateBy(time) => self.lateness.observe(time.as_secs_f64()),
            Measure::Fallback => drop(self.fallbacks.inc()),
            Measure::SendRetry => drop(self.retries.inc()),
        }
    }

    /// In the OpenMetrics text format.
    pub(crate) fn render(
        &self,
        agents: &[AgentStatus],
        live: &BTreeMap<(AgentName, Phase), usize>,
    ) -> String {
        // An agent may have been removed.
        self.phases.clear();
        self.agents.clear();
        for agent in agents {
            let name = &agent.name;
            for phase in Phase::ALL {
                let count = live
                    .get(&(name.clone(), phase))
                    .map_or(0, |count| *count as i64);
                self.phases
                    .get_or_create(&unless_default(name, "phase", phase))
                    .set(count);
            }
            for (measure, count) in [
                ("slots", agent.slots),
                ("running", agent.running),
                ("queued", agent.queued),
                ("paused", agent.paused.into()),
                ("unavailable", agent.outage.is_some().into()),
            ] {
                self.agents
                    .get_or_create(&labels(name, "measure", measure))
                    .set(count as i64);
            }
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}

fn labels(agent: &AgentName, name: &'static str, value: impl ToString) -> Labels {
    vec![("agent", agent.to_string()), (name, value.to_string())]
}

/// For a series that programs know without an agent.
fn unless_default(agent: &AgentName, name: &'static str, value: impl ToString) -> Labels {
    labels(agent, name, value).split_off(agent.is_default().into())
}
