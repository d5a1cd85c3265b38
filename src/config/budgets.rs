//! The `[budgets.NAME]` tables.

use std::collections::BTreeSet;

use onit_actors::supervisor::{self, Budgets};
use serde::Deserialize;

use super::{AgentConfig, Config};
use crate::base::{Finding, values::Dollars};

/// The table for each caller that has none of its own.
const DEFAULT: &str = "default";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    tasks_per_day: Option<u64>,
    tokens_per_day: Option<u64>,
    dollars_per_day: Option<Dollars>,
}

impl Config {
    pub fn budgets(&self) -> Budgets {
        let mut budgets = Budgets::default();
        for (name, table) in &self.budgets {
            let mut budget = supervisor::Budget::default();
            (budget.tasks, budget.tokens) = (table.tasks_per_day, table.tokens_per_day);
            budget.dollars = table.dollars_per_day.map(|it| it.0);
            match name.as_str() {
                DEFAULT => budgets.default = budget,
                _ => drop(budgets.named.insert(name.clone(), budget)),
            }
        }
        budgets
    }

    /// Someone who set one would believe in a limit that is not there.
    pub(super) fn check_dollar_budgets(&self) -> anyhow::Result<()> {
        for (name, budget) in &self.budgets {
            let unpriced = self
                .agents_under_budget(name)
                .find(|it| !it.worker.has_known_cost());
            if let Some(agent) = unpriced.filter(|_| budget.dollars_per_day.is_some()) {
                let (key, table) = (format!("budgets.{name}.dollars_per_day"), agent.table());
                let kind = agent.worker.kind.name();
                let what = format!(
                    "{key} cannot be kept, since {kind} reports no cost: set {table}.price, or use tokens_per_day"
                );
                return Err(self.fault(&key, &what));
            }
        }
        Ok(())
    }

    /// Only a turn shows whether a command reports its cost.
    pub fn doubtful_budgets(&self) -> Vec<Finding> {
        let in_dollars = self
            .budgets
            .iter()
            .filter(|(_, it)| it.dollars_per_day.is_some());
        let doubt = |(name, _): (&String, _)| {
            let agent = self
                .agents_under_budget(name)
                .find(|it| !it.worker.kind.is_agent() && it.worker.price.is_none())?;
            let what = format!(
                "budgets.{name}.dollars_per_day holds for {} only if its command reports cost_usd",
                agent.name
            );
            Some(Finding::warning(
                what,
                format!("if it reports tokens alone, set {}.price", agent.table()),
            ))
        };
        in_dollars.filter_map(doubt).collect()
    }

    /// Those that a budget's callers may use, and those that these may delegate to.
    fn agents_under_budget(&self, budget: &str) -> impl Iterator<Item = AgentConfig<'_>> {
        let holds = |caller: &String| {
            caller == budget || (budget == DEFAULT && !self.budgets.contains_key(caller))
        };
        let is_open_to_them = |agent: &AgentConfig<'_>| {
            agent
                .worker
                .callers
                .as_ref()
                .is_none_or(|listed| listed.iter().any(holds))
        };
        let mut found: Vec<_> = self.agents().filter(is_open_to_them).collect();
        let mut seen = BTreeSet::new();
        std::iter::from_fn(move || {
            let next =
                std::iter::from_fn(|| found.pop()).find(|it| seen.insert(it.name.clone()))?;
            found.extend(next.worker.peers.iter().filter_map(|peer| self.agent(peer)));
            Some(next)
        })
    }
}
