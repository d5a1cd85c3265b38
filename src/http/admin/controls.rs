//! What the operator can do to the whole of onit: pause, resume, reload and check.

use actix_web::{
    HttpRequest,
    web::{Data, Json, Path},
};
use jiff::Timestamp;
use onit_actors::{lifecycle::Unavailable, model::AgentName};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Admin, query, uninterrupted};
use crate::http::{Authenticated, Problem, agents::NO_SUCH_AGENT, ensure_open};

/// Where the outcome of a reload goes.
pub type ReloadRequest = oneshot::Sender<anyhow::Result<Reloaded>>;

#[derive(Serialize)]
pub struct Reloaded {
    /// The keys that have changed, and whose old values still hold.
    pub needs_restart: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentQuery {
    /// `None` means every agent.
    agent: Option<AgentName>,
}

pub async fn pause(
    _: Authenticated,
    admin: Data<Admin>,
    request: HttpRequest,
) -> Result<Json<Value>, Problem> {
    uninterrupted(set_paused(admin, query(&request)?, true)).await
}

pub async fn resume(
    _: Authenticated,
    admin: Data<Admin>,
    request: HttpRequest,
) -> Result<Json<Value>, Problem> {
    uninterrupted(set_paused(admin, query(&request)?, false)).await
}

pub async fn reload(_: Authenticated, admin: Data<Admin>) -> Result<Json<Reloaded>, Problem> {
    ensure_open(&admin.gateway)?;
    let (request, outcome) = oneshot::channel();
    // A request that cannot be sent is dropped, which the wait then shows.
    let _ = admin.reloads.send(request).await;
    let outcome = outcome.await.map_err(|_| Unavailable::Draining)?;
    outcome
        .map(Json)
        .map_err(|error| Problem::Failed(format!("{error:#}. Nothing was changed")))
}

/// For `onit doctor`, since only this onit can listen where its pods dial.
pub async fn check(
    _: Authenticated,
    admin: Data<Admin>,
    name: Path<AgentName>,
) -> Result<Json<Value>, Problem> {
    let agent = admin.agents.get(&name).ok_or(NO_SUCH_AGENT)?;
    Ok(Json(json!({ "findings": agent.runner.check_pods().await })))
}

async fn set_paused(
    admin: Data<Admin>,
    AgentQuery { agent }: AgentQuery,
    is_paused: bool,
) -> Result<Json<Value>, Problem> {
    if let Some(agent) = &agent {
        admin.agents.get(agent).ok_or(NO_SUCH_AGENT)?;
    }
    let (now, action) = (Timestamp::now(), if is_paused { "pause" } else { "resume" });
    admin.gateway.set_paused(agent.clone(), is_paused).await?;
    admin
        .record(now, action, None, agent.as_ref().map(AgentName::as_str))
        .await;
    Ok(Json(json!({ "agents": admin.gateway.agents() })))
}
