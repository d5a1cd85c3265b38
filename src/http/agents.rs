//! Which agent a request is for.

use std::{
    future::{Ready, ready},
    sync::Arc,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload, web::Data};
use onit_actors::model::AgentName;

use super::Problem;
use crate::{
    a2a::AGENTS_PATH,
    authority::embedded::Intake,
    service::{Agents, NO_SUCH_AGENT, ServedAgent},
};

/// The agent that a request's path names.
pub struct TargetAgent {
    pub agent: Arc<ServedAgent>,
    /// `None` if its tasks are Inkbox's.
    pub intake: Option<Intake>,
    /// What comes before its routes.
    pub prefix: String,
}

impl TargetAgent {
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

impl FromRequest for TargetAgent {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}
