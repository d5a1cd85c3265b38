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
    service::{Access, Agents, NO_SUCH_AGENT, ServedAgent},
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
        let named = request.match_info().get("agent");
        let (name, prefix) = (
            name_in(request),
            named
                .map(|it| format!("{AGENTS_PATH}/{it}"))
                .unwrap_or_default(),
        );
        let agent = agents.get(&name).ok_or_else(|| {
            let caller = request
                .app_data::<Data<Access>>()
                .and_then(|it| it.identify(request).ok());
            agents.missing(&name, |agent| {
                caller.as_ref().is_some_and(|it| agent.lists(&it.handle))
            })
        })?;
        Ok(Self {
            intake: agents.intake(&agent),
            agent,
            prefix,
        })
    }
}

pub(super) fn name_in(request: &HttpRequest) -> AgentName {
    request
        .match_info()
        .get("agent")
        .map(Into::into)
        .unwrap_or_default()
}

impl FromRequest for TargetAgent {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}
