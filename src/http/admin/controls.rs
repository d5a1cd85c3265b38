//! The routes about the whole of onit: its actors, agents and callers.

use actix_web::{
    HttpRequest, HttpResponse, Responder,
    web::{Data, Json, Path},
};
use jiff::Timestamp;
use onit_actors::model::AgentName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, must_be, parse, query};
use crate::{
    http::{Authenticated, Body, Problem},
    service::{
        NO_SUCH_AGENT, Operator,
        operator::answers::{AgentList, CallerList, Collected, Findings, IssuedToken, Reloaded},
    },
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

#[derive(Deserialize)]
struct NameBody {
    name: String,
}

pub async fn metrics(_: Authenticated, operator: Data<Operator>) -> HttpResponse {
    let text = operator.gateway.monitor.render_metrics();
    HttpResponse::Ok().content_type(OPEN_METRICS).body(text)
}

pub async fn actors(
    _: Authenticated,
    operator: Data<Operator>,
    request: HttpRequest,
) -> Answer<Value> {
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

pub async fn overview(_: Authenticated, operator: Data<Operator>) -> impl Responder {
    operator.overview().await.map(Json)
}

pub async fn actions(_: Authenticated, operator: Data<Operator>) -> Answer<Value> {
    let actions = operator.journal.actions(ACTIONS_SHOWN).await?;
    Ok(Json(json!({ "actions": actions })))
}

pub async fn set_paused<const IS_PAUSED: bool>(
    _: Authenticated,
    operator: Data<Operator>,
    request: HttpRequest,
) -> Answer<AgentList> {
    let AgentQuery { agent } = query(&request)?;
    operator.set_paused(agent, IS_PAUSED).await.map(Json)
}

pub async fn reload(_: Authenticated, operator: Data<Operator>) -> Answer<Reloaded> {
    operator.reload().await.map(Json)
}

/// For `onit doctor`, since only this onit can listen where its pods dial.
pub async fn check(
    _: Authenticated,
    operator: Data<Operator>,
    name: Path<AgentName>,
) -> Answer<Findings> {
    let agent = operator.agents.get(&name).ok_or(NO_SUCH_AGENT)?;
    let findings = agent.runner.check_pods().await;
    Ok(Json(Findings { findings }))
}

pub async fn callers(_: Authenticated, operator: Data<Operator>) -> Answer<CallerList> {
    let callers = operator.callers.list().await?;
    Ok(Json(CallerList { callers }))
}

pub async fn add_caller(
    _: Authenticated,
    operator: Data<Operator>,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let NameBody { name } = parse(body)
        .await?
        .ok_or_else(|| must_be(r#"{"name": "..."}"#))?;
    operator.add_caller(name).await.map(show)
}

pub async fn rotate_caller(
    _: Authenticated,
    operator: Data<Operator>,
    name: Path<String>,
) -> Result<HttpResponse, Problem> {
    operator.rotate_caller(name.into_inner()).await.map(show)
}

pub async fn remove_caller(
    _: Authenticated,
    operator: Data<Operator>,
    name: Path<String>,
) -> Answer<Value> {
    operator.remove_caller(name.clone()).await?;
    Ok(Json(json!({ "name": *name })))
}

fn show(issued: IssuedToken) -> HttpResponse {
    HttpResponse::Ok()
        .insert_header(("Cache-Control", "no-store"))
        .json(issued)
}

pub async fn gc(
    _: Authenticated,
    operator: Data<Operator>,
    request: HttpRequest,
) -> Answer<Collected> {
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
