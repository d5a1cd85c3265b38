//! What a gateway is given: its agents, each with its settings and ports, and its callers' budgets.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::Budgets;
use crate::{
    lifecycle::{Policy, TurnPolicy},
    model::AgentName,
    ports::Ports,
};

/// The limits and intervals that the actors run by.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub max_concurrent: usize,
    pub max_queued: usize,
    pub max_summaries: usize,
    pub summary_timeout: Duration,
    pub sweep_interval: Duration,
    /// `None` keeps finished tasks for ever.
    pub retention: Option<Duration>,
    pub grace: Duration,
}

/// One agent. [`Settings`] is closed to new fields, and this is not.
#[derive(Clone)]
#[non_exhaustive]
pub struct Agent {
    pub settings: Settings,
    /// Its authority must show this agent's tasks and no others.
    pub ports: Ports,
    /// How long a usage limit that names its reset is waited out. Zero makes it an outage like any other.
    pub usage_limit: Duration,
    /// Its `can_resume` is taken from the authority.
    pub turns: TurnPolicy,
}

/// All the agents of a gateway. Where their `grace` or `retention` differ, the longest holds.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Team {
    pub agents: BTreeMap<AgentName, Agent>,
    pub budgets: Budgets,
    /// Past this many actors, a task that only waits in the queue gives up its own. `None` means 10,240.
    pub max_actors: Option<usize>,
}

/// Why a team cannot take the place of the one that a journal's tasks were sent to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TeamError {
    #[error("there is no agent")]
    Empty,
    #[error("the agent {agent} is gone, and {count} of its tasks have not ended")]
    OpenTasks { agent: AgentName, count: u32 },
    #[error(transparent)]
    Journal(#[from] crate::journal::JournalError),
}

/// Which agents the operator has paused. Its JSON form is part of the journal's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pauses {
    /// It holds for an agent that is added later too.
    all: bool,
    exceptions: BTreeSet<AgentName>,
}

impl Agent {
    /// An agent with the default for all else.
    pub fn new(settings: Settings, ports: Ports) -> Self {
        Self {
            settings,
            ports,
            usage_limit: Duration::ZERO,
            turns: TurnPolicy::default(),
        }
    }
}

impl Team {
    /// The default agent, and no other.
    pub fn of_one(agent: Agent) -> Self {
        Self {
            agents: [(AgentName::default(), agent)].into(),
            ..Self::default()
        }
    }

    /// `open` has the number of open tasks of each agent that has any.
    pub(super) fn check(&self, open: BTreeMap<AgentName, u32>) -> Result<(), TeamError> {
        if self.agents.is_empty() {
            return Err(TeamError::Empty);
        }
        let gone = open
            .into_iter()
            .find(|(agent, _)| !self.agents.contains_key(agent));
        gone.map_or(Ok(()), |(agent, count)| {
            Err(TeamError::OpenTasks { agent, count })
        })
    }

    /// An actor takes about 4 KiB, and a task without one needs a read of the journal for each update.
    pub(super) fn actor_limit(&self) -> usize {
        self.max_actors.unwrap_or(10_240)
    }
}

impl Pauses {
    pub fn holds(&self, agent: &AgentName) -> bool {
        self.all != self.exceptions.contains(agent)
    }

    /// `None` means every agent.
    pub fn set(&mut self, agent: Option<AgentName>, is_paused: bool) {
        match agent {
            None => (self.all, self.exceptions) = (is_paused, BTreeSet::new()),
            Some(agent) if is_paused == self.all => drop(self.exceptions.remove(&agent)),
            Some(agent) => drop(self.exceptions.insert(agent)),
        }
    }
}
