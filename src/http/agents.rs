//! The agents that the listeners serve, and which of them a request is for.

use std::{
    collections::BTreeMap,
    future::{Ready, ready},
    sync::{Arc, PoisonError, RwLock},
    time::SystemTime,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web::Data};
use onit_actors::{
    model::{AgentName, Caller},
    supervisor::Gateway,
};

use super::{Access, Problem};
use crate::{
    a2a::{AGENTS_PATH, card},
    authority::embedded::{Inbox, Intake, Rules},
    runner::Runner,
};

pub const NO_SUCH_AGENT: Problem = Problem::NotFound("there is no such agent");

pub struct Agents {
    pub inbox: Inbox,
    pub gateway: Gateway,
    access: Access,
    current: RwLock<Served>,
}

pub type Served = BTreeMap<AgentName, Arc<ServedAgent>>;

/// One agent, as the config last had it.
pub struct ServedAgent {
    pub name: AgentName,
    pub card: card::Config,
    /// `None` means every caller.
    pub callers: Option<Vec<String>>,
    /// `None` if its tasks are Inkbox's.
    pub rules: Option<Rules>,
    pub runner: Arc<Runner>,
    pub loaded_at: SystemTime,
}

/// The agent that a request's path names.
pub struct Addressee {
    pub agent: Arc<ServedAgent>,
    /// `None` if its tasks are Inkbox's.
    pub intake: Option<Intake>,
    /// What comes before its routes.
    pub prefix: String,
}

impl Agents {
    pub fn new(served: Served, inbox: Inbox, gateway: Gateway, access: Access) -> Self {
        Self {
            inbox,
            gateway,
            access,
            current: served.into(),
        }
    }

    pub fn replace(&self, served: Served) {
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = served;
    }

    pub fn get(&self, name: &AgentName) -> Option<Arc<ServedAgent>> {
        let all = self.current.read().unwrap_or_else(PoisonError::into_inner);
        all.get(name).cloned()
    }

    /// `None` if its tasks are Inkbox's.
    pub fn intake(&self, agent: &ServedAgent) -> Option<Intake> {
        let rules = agent.rules?.among(self.access.count());
        Some(Intake::new(&agent.name, &self.inbox, &self.gateway, rules))
    }
}

impl ServedAgent {
    pub fn admit(&self, caller: Caller) -> Result<Caller, Problem> {
        match &self.callers {
            Some(listed) if !listed.contains(&caller.handle) => Err(Problem::Forbidden(
                "this caller is not among the agent's callers",
            )),
            _ => Ok(caller),
        }
    }
}

impl Addressee {
    pub(super) fn of(request: &HttpRequest) -> Result<Self, Problem> {
        let agents = request.app_data::<Data<Agents>>().ok_or(NO_SUCH_AGENT)?;
        let (agent, prefix) = match request.match_info().get("agent") {
            Some(name) => (
                agents.get(&name.into()).ok_or(NO_SUCH_AGENT)?,
                format!("{AGENTS_PATH}/{name}"),
            ),
            None => {
                let unnamed =
                    Problem::NotFound("this onit has only named agents, each at /agents/NAME");
                (
                    agents.get(&AgentName::default()).ok_or(unnamed)?,
                    String::new(),
                )
            }
        };
        Ok(Self {
            intake: agents.intake(&agent),
            agent,
            prefix,
        })
    }
}

impl FromRequest for Addressee {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}
