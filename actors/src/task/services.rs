//! What the tasks' actors share.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use actix::Addr;
use tokio::sync::Semaphore;

use crate::{
    journal::Journal,
    lifecycle::TurnPolicy,
    model::AgentName,
    ports::Ports,
    supervisor::{Agent, Settings, Snapshots, Supervisor},
};

pub(crate) struct Services {
    pub journal: Journal,
    pub snapshots: Arc<Snapshots>,
    pub supervisor: Addr<Supervisor>,
    /// As they were last configured. An actor keeps its own until its attempt is over.
    pub agents: RefCell<BTreeMap<AgentName, Rc<AgentServices>>>,
    /// There are so many actors that those which only wait should be suspended.
    pub is_crowded: Cell<bool>,
}

/// What the tasks of one agent share.
pub(crate) struct AgentServices {
    pub settings: Settings,
    pub turns: TurnPolicy,
    pub usage_limit: Duration,
    pub ports: Ports,
    pub summaries: Semaphore,
}

impl Services {
    pub fn agent(&self, name: &AgentName) -> Option<Rc<AgentServices>> {
        self.agents.borrow().get(name).cloned()
    }

    /// An agent is removed only once its tasks have ended. Such a task only says that it has, for
    /// which any agent's services will do.
    pub fn agent_or_any(&self, name: &AgentName) -> Option<Rc<AgentServices>> {
        self.agent(name)
            .or_else(|| self.agents.borrow().values().next().cloned())
    }
}

impl AgentServices {
    pub fn new(
        Agent {
            settings,
            ports,
            usage_limit,
            mut turns,
        }: Agent,
    ) -> Self {
        turns.can_resume = ports.authority.can_resume();
        let summaries = Semaphore::new(settings.max_summaries);
        Self {
            settings,
            turns,
            usage_limit,
            ports,
            summaries,
        }
    }
}
