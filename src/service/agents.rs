//! The agents and the budgets, as the config last had them.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use onit_actors::{
    model::{AgentName, Budgets, Caller, TaskId},
    supervisor::Gateway,
};
use parking_lot::RwLock;
use tokio::sync::watch;

use super::{Access, Problem};
use crate::{
    a2a::card,
    authority::embedded::{Inbox, Intake, Rules},
    git::Diff,
    runner::Runner,
};

pub const NO_SUCH_AGENT: Problem = Problem::NotFound("there is no such agent");

pub const NAME_AN_AGENT: &str = "Name one with --agent";
pub const NOT_LISTED: Problem = Problem::Forbidden("this caller is not among the agent's callers");

pub struct Agents {
    pub inbox: Inbox,
    pub gateway: Gateway,
    access: Access,
    current: watch::Sender<Served>,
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
            current: watch::Sender::new(served),
            budgets: budgets.into(),
        }
    }

    pub fn replace(&self, served: Served, budgets: Budgets) {
        self.current.send_replace(served);
        *self.budgets.write() = budgets;
    }

    pub fn budgets(&self) -> Budgets {
        self.budgets.read().clone()
    }

    pub fn get(&self, name: &AgentName) -> Option<Arc<ServedAgent>> {
        self.current.borrow().get(name).cloned()
    }

    /// The refusal for a name that no agent has. It lists those that `may_see` lets through.
    pub fn missing(&self, name: &AgentName, may_see: impl Fn(&ServedAgent) -> bool) -> Problem {
        let current = self.current.borrow();
        let names: Vec<_> = current
            .values()
            .filter(|it| may_see(it))
            .map(|it| it.name.as_str())
            .collect();
        let cause = if name.is_default() {
            "this onit has only named agents, each at /agents/NAME"
        } else {
            "there is no such agent"
        };
        Problem::NoSuchAgent(match names.is_empty() {
            true => cause.into(),
            false => format!("{cause}. {NAME_AN_AGENT}: {}", names.join(", ")),
        })
    }

    /// Whether the caller has a token, and may use the agent.
    pub fn admits(&self, agent: &AgentName, caller: &str) -> bool {
        self.access.has(caller) && self.get(agent).is_some_and(|it| it.lists(caller))
    }

    /// Waits until a reload takes the caller off the agent.
    pub async fn shut_out(&self, agent: &AgentName, caller: &str) {
        let mut served = self.current.subscribe();
        let _ = served
            .wait_for(|all| all.get(agent).is_some_and(|it| !it.lists(caller)))
            .await;
    }

    pub fn runners(&self) -> Vec<Arc<Runner>> {
        self.current
            .borrow()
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
    /// The change so far of one of its tasks.
    pub async fn diff(&self, task: &TaskId) -> Result<Diff, Problem> {
        if !self.runner.config.has_worktrees() {
            return Err(Problem::conflict(
                "the agent has no worktrees, so onit cannot tell what a task has changed",
            ));
        }
        self.runner.diff(task).await.map_err(Problem::failed)
    }

    pub fn admit(&self, caller: Caller) -> Result<Caller, Problem> {
        match self.lists(&caller.handle) {
            true => Ok(caller),
            false => Err(NOT_LISTED),
        }
    }

    pub fn lists(&self, caller: &str) -> bool {
        self.runner
            .config
            .callers
            .as_ref()
            .is_none_or(|all| all.iter().any(|it| it == caller))
    }
}
