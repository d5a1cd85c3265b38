//! What a gateway is given: its agents, each with its settings and ports, and its callers' budgets.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    model::{AgentName, Budgets},
    ports::Agent,
};

/// An actor takes about 4 KiB, and a task without one needs a read of the journal for each update.
pub const MAX_ACTORS: usize = 10_240;

/// All that a gateway runs by. A reload changes the agents, the budgets and the grace period.
#[derive(Clone)]
pub struct Team {
    pub agents: BTreeMap<AgentName, Agent>,
    pub budgets: Budgets,
    pub grace: Duration,
    /// `None` keeps finished tasks for ever.
    pub retention: Option<Duration>,
    /// Past this many actors, a task that only waits in the queue gives up its own.
    pub max_actors: usize,
}

/// Why a team cannot take the place of the one that a journal's tasks were sent to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TeamError {
    #[error("the agent {agent} is gone, and {count} of its tasks have not ended")]
    OpenTasks { agent: AgentName, count: u32 },
    #[error(transparent)]
    Journal(#[from] crate::journal::JournalError),
}

/// Which agents the operator has paused. Its JSON form is part of the journal's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pauses {
    /// It holds for an agent that is added later too.
    all: bool,
    exceptions: BTreeSet<AgentName>,
}

impl Team {
    /// `open` has the number of open tasks of each agent that has any.
    pub(super) fn check(&self, open: BTreeMap<AgentName, u32>) -> Result<(), TeamError> {
        let gone = open
            .into_iter()
            .find(|(agent, _)| !self.agents.contains_key(agent));
        gone.map_or(Ok(()), |(agent, count)| {
            Err(TeamError::OpenTasks { agent, count })
        })
    }
}

impl Pauses {
    /// Whether this agent is paused.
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
