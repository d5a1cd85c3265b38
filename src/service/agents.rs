//! The agents and the budgets, as the config last had them.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use onit_actors::{
    model::{AgentName, Budgets, Caller},
    supervisor::Gateway,
};
use parking_lot::RwLock;

use super::{Access, Problem};
use crate::{
    a2a::card,
    authority::embedded::{Inbox, Intake, Rules},
    runner::Runner,
};

pub const NO_SUCH_AGENT: Problem = Problem::NotFound("there is no such agent");

pub struct Agents {
    pub inbox: Inbox,
    pub gateway: Gateway,
    access: Access,
    current: RwLock<Served>,
    budgets: RwLock<Budgets>,
}

pub type Served = BTreeMap<AgentName, Arc<ServedAgent>>;

/// One agent, as the config last had it.
pub struct ServedAgent {
    pub name: AgentName,
    pub card: card::Config,

    /// `None` if its tasks are Inkbox's.
    pub rules: Option<Rules>,
    pub runner: Arc<Runner>,
    pub loaded_at: SystemTime,
}

impl Agents {
    pub fn new(
        served: Served,
        budgets: Budgets,
        inbox: Inbox,
        gateway: Gateway,
        access: Access,
    ) -> Self {
        Self {
            inbox,
            gateway,
            access,
            current: served.into(),
            budgets: budgets.into(),
        }
    }

    pub fn replace(&self, served: Served, budgets: Budgets) {
        *self.current.write() = served;
        *self.budgets.write() = budgets;
    }

    pub fn budgets(&self) -> Budgets {
        self.budgets.read().clone()
    }

    pub fn get(&self, name: &AgentName) -> Option<Arc<ServedAgent>> {
        self.current.read().get(name).cloned()
    }

    pub fn runners(&self) -> Vec<Arc<Runner>> {
        self.current
            .read()
            .values()
            .map(|agent| agent.runner.clone())
            .collect()
    }

    /// `None` if its tasks are Inkbox's.
    pub fn intake(&self, agent: &ServedAgent) -> Option<Intake> {
        let rules = agent.rules?.among(self.access.count());
        Some(Intake::new(&agent.name, &self.inbox, &self.gateway, rules))
    }
}

impl ServedAgent {
    pub fn admit(&self, caller: Caller) -> Result<Caller, Problem> {
        match &self.runner.config.callers {
            Some(listed) if !listed.contains(&caller.handle) => Err(Problem::Forbidden(
                "this caller is not among the agent's callers",
            )),
            _ => Ok(caller),
        }
    }
}
