//! The routes about the whole of onit: its actors and agents.

use actix_web::{
    HttpRequest, HttpResponse, Responder,
    web::{Json, Path},
};
use jiff::Timestamp;
use onit_actors::model::AgentName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, query};
use crate::service::{
    Operator,
    operator::answers::{AgentList, Collected, Findings, Reloaded},
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const ACTIONS_SHOWN: u32 = 1000;

#[derive(Deserialize)]
struct ActorsQuery {
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentQuery {
    agent: Option<AgentName>,
}

pub async fn metrics(operator: Operator) -> HttpResponse {
    let text = operator.gateway.monitor.render_metrics();
    HttpResponse::Ok().content_type(OPEN_METRICS).body(text)
}

pub async fn actors(operator: Operator, request: HttpRequest) -> Answer<Value> {
    let (ActorsQuery { limit }, monitor) = (query(&request)?, &operator.gateway.monitor);
    let worker = operator.agents.get(&AgentName::default());
    Ok(Json(json!({
        "authority": if worker.is_none_or(|worker| worker.rules.is_some()) { "embedded" } else { "inkbox" },
        "now": Timestamp::now(),
        "supervisor": monitor.supervisor(),
        "agents": monitor.agents(),
        "forges": Vec::from_iter(operator.agents.runners().iter().filter_map(|it| Some(it.forge.as_ref()?.status.lock().clone()))),
        "journal": operator.journal.status(),
        "phases": monitor.phases(),
        "tasks": operator.live_tasks(limit.unwrap_or(usize::MAX)),
    })))
}

pub async fn overview(operator: Operator) -> impl Responder {
    operator.overview().await.map(Json)
}

pub async fn actions(operator: Operator) -> Answer<Value> {
    let actions = operator.journal.actions(ACTIONS_SHOWN).await?;
    Ok(Json(json!({ "actions": actions })))
}

pub async fn set_paused<const IS_PAUSED: bool>(
    operator: Operator,
    request: HttpRequest,
) -> Answer<AgentList> {
    let AgentQuery { agent } = query(&request)?;
    operator.set_paused(agent, IS_PAUSED).await.map(Json)
}

pub async fn reload(operator: Operator) -> Answer<Reloaded> {
    operator.reload().await.map(Json)
}

/// For `onit doctor`, since only this onit can listen where its pods dial.
pub async fn check(operator: Operator, name: Path<AgentName>) -> Answer<Findings> {
    let agent = operator.agent(&name)?;
    let findings = agent.runner.check_pods().await;
    Ok(Json(Findings { findings }))
}

pub async fn gc(operator: Operator, request: HttpRequest) -> Answer<Collected> {
    #[derive(Deserialize)]
    struct Options {
        #[serde(default)]
        dry_run: bool,
    }
    operator
        .collect_garbage(query::<Options>(&request)?.dry_run)
        .await
        .map(Json)
}
