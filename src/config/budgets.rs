//! The `[budgets.NAME]` tables.

use std::collections::BTreeSet;

use onit_actors::model::Budgets;

use super::{AgentConfig, Config};
use crate::{
    agents::Kind,
    base::{ConfigError, Finding},
};

impl Config {
    /// Someone who set one would believe in a limit that is not there.
    pub(super) fn check_dollar_budgets(&self) -> Result<(), ConfigError> {
        for (name, budget) in &self.budgets.0 {
            let unpriced = self
                .agents_under_budget(name)
                .find(|it| !it.worker.has_known_cost());
            if let Some(agent) = unpriced.filter(|_| budget.dollars.is_some()) {
                let (key, table) = (
                    format!("budgets.{name}.dollars_per_day"),
                    agent.name.table(),
                );
                let kind = agent.worker.kind.name();
                let what = format!(
                    "cannot be kept, since {kind} reports no cost: set {table}.price, or use tokens_per_day"
                );
                return Err(ConfigError::new(key, what));
            }
        }
        Ok(())
    }

    /// Only a turn shows whether a command reports its cost.
    pub fn doubtful_budgets(&self) -> Vec<Finding> {
        let in_dollars = self.budgets.0.iter().filter(|(_, it)| it.dollars.is_some());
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
                format!(
                    "if it reports tokens alone, set {}.price",
                    agent.name.table()
                ),
            ))
        };
        let uncached = in_dollars
            .clone()
            .flat_map(|(name, _)| self.agents_under_budget(name))
            .filter(|it| {
                it.worker.kind.is_agent()
                    && it.worker.kind != Kind::Claude
                    && it
                        .worker
                        .price
                        .is_some_and(|price| price.cached_input.is_none())
            });
        let keys: BTreeSet<_> = uncached.map(|it| it.name.key("price")).collect();
        let warn = |key| {
            Finding::warning(
                format!(
                    "{key} has no rate for cached input, which dollars_per_day then leaves out"
                ),
                format!("set {key}.cached_input"),
            )
        };
        in_dollars
            .filter_map(doubt)
            .chain(keys.into_iter().map(warn))
            .collect()
    }

    /// Those that a budget's callers may use, and those that these may delegate to.
    fn agents_under_budget(&self, budget: &str) -> impl Iterator<Item = AgentConfig<'_>> {
        let holds = |caller: &String| {
            caller == budget || (budget == Budgets::DEFAULT && !self.budgets.0.contains_key(caller))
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
