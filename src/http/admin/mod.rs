//! The operator's routes.

mod actions;
mod approvals;
mod callers;
mod controls;
mod dashboard;
mod files;
mod live;
mod overview;
mod task;
mod timeline;
mod usage;

use std::sync::Arc;

use actix_web::{
    HttpRequest, HttpResponse,
    web::{self, Data, Json, Path, Query},
};
use jiff::Timestamp;
use onit_actors::{
    content::Document,
    journal::{ContentReader, Filter, Journal, Search, TaskRow},
    lifecycle::Unavailable,
    model::{AgentName, ContextId, TaskId, TaskState},
    supervisor::Gateway,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub use self::controls::{ReloadRequest, Reloaded};
use self::{
    live::Live,
    task::{TaskOverview, TaskReport, WorkReport},
};
use super::{Agents, Authenticated, Problem, callers::Callers, document};

const NO_SUCH_TASK: Problem = Problem::NotFound("there is no such task");
const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Admin {
    pub gateway: Gateway,
    pub journal: Journal,
    pub agents: Arc<Agents>,
    pub callers: Arc<Callers>,
    pub reloads: mpsc::Sender<ReloadRequest>,
}

pub fn configure(routes: &mut web::ServiceConfig) {
    routes
        .configure(dashboard::configure)
        .service(web::resource("/metrics").get(metrics))
        .service(web::resource("/admin/actors").get(actors))
        .service(web::resource("/admin/overview").get(overview::show))
        .service(web::resource("/admin/ids").get(ids))
        .service(web::resource("/admin/approvals").get(approvals::list))
        .service(web::resource("/admin/approvals/{id}").post(approvals::decide))
        .service(
            web::resource("/admin/tasks")
                .get(tasks)
                .post(actions::start),
        )
        .service(web::resource("/admin/tasks/{id}").get(task))
        .service(web::resource("/admin/tasks/{id}/brief").get(brief))
        .service(web::resource("/admin/tasks/{id}/files/{number}").get(files::download))
        .service(web::resource("/admin/tasks/{id}/messages").post(actions::follow_up))
        .service(web::resource("/admin/tasks/{id}/cancel").post(actions::cancel))
        .service(web::resource("/admin/tasks/{id}/retry").post(actions::retry))
        .service(web::resource("/admin/tasks/{id}/open").post(actions::open))
        .service(web::resource("/admin/actions").get(actions))
        .service(web::resource("/admin/usage").get(usage::show))
        .service(web::resource("/admin/pause").post(controls::pause))
        .service(web::resource("/admin/resume").post(controls::resume))
        .service(web::resource("/admin/agents/{name}/check").post(controls::check))
        .service(web::resource("/admin/reload").post(controls::reload))
        .service(
            web::resource("/admin/callers")
                .get(callers::list)
                .post(callers::add),
        )
        .service(web::resource("/admin/callers/{name}").delete(callers::remove))
        .service(web::resource("/admin/callers/{name}/rotate").post(callers::rotate));
}

#[derive(Deserialize)]
struct ActorsQuery {
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TasksQuery {
    state: Option<String>,
    caller: Option<String>,
    agent: Option<AgentName>,
    #[serde(default)]
    q: String,
    #[serde(alias = "context_id")]
    context: Option<ContextId>,
    cursor: Option<i64>,
    limit: Option<u32>,
}

#[derive(Deserialize)]
struct TaskQuery {
    parts: Option<bool>,
}

#[derive(Deserialize)]
struct IdsQuery {
    like: String,
}

async fn ids(
    _: Authenticated,
    admin: Data<Admin>,
    request: HttpRequest,
) -> Result<Json<Value>, Problem> {
    let IdsQuery { like } = query(&request)?;
    let ids = admin.journal.ids_like(like, DEFAULT_PAGE).await?;
    Ok(Json(json!({ "ids": ids })))
}

async fn metrics(_: Authenticated, admin: Data<Admin>) -> HttpResponse {
    let text = admin.gateway.render_metrics();
    HttpResponse::Ok().content_type(OPEN_METRICS).body(text)
}

async fn actors(
    _: Authenticated,
    admin: Data<Admin>,
    request: HttpRequest,
) -> Result<Json<Value>, Problem> {
    let ActorsQuery { limit } = query(&request)?;
    let supervisor = admin.gateway.status();
    let approvals = admin.gateway.approvals();
    let agents = admin.gateway.agents();
    let worker = admin.agents.get(&AgentName::default());
    let tasks = admin.gateway.live_tasks(limit.unwrap_or(usize::MAX));
    let tasks: Vec<_> = tasks
        .into_iter()
        .map(|it| Live::new(it, supervisor.gate, &agents, &approvals))
        .collect();
    Ok(Json(json!({
        "authority": if worker.is_none_or(|it| it.rules.is_some()) { "embedded" } else { "inkbox" },
        "now": Timestamp::now(),
        "supervisor": supervisor,
        "agents": agents,
        "journal": admin.journal.status(),
        "phases": admin.gateway.phases(),
        "tasks": tasks,
    })))
}

async fn tasks(
    _: Authenticated,
    admin: Data<Admin>,
    request: HttpRequest,
) -> Result<Json<Value>, Problem> {
    let asked: TasksQuery = query(&request)?;
    let limit = asked.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Problem::Malformed(format!(
            "limit must be from 1 to {LARGEST_PAGE}"
        )));
    }
    let mut search = Search::default();
    (search.agent, search.words) = (asked.agent, asked.q);
    search.filter = Filter {
        state: asked.state.as_deref().map(state_named).transpose()?,
        caller: asked.caller,
        context: asked.context,
        before: asked.cursor,
    };
    let mut found = admin.journal.search_tasks(search, limit + 1).await?;
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let next = found
        .last()
        .filter(|_| has_more)
        .map(|last| last.summary.key.to_string());
    let tasks: Vec<_> = found.into_iter().map(|it| admin.overview(it)).collect();
    Ok(Json(json!({ "tasks": tasks, "next_cursor": next })))
}

async fn task(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let TaskQuery { parts } = query(&request)?;
    let overview = admin.overview(admin.find(id.into_inner()).await?);
    let stored = admin
        .journal
        .outline_task(overview.row.summary.task_id.clone())
        .await?;
    let stored = stored.ok_or(NO_SUCH_TASK)?;
    let work = WorkReport::read(&admin.journal, &stored.summary.task_id).await?;
    let actions = admin.journal.actions_on(stored.summary.task_id).await?;
    let report = admin.journal.read(move |db| {
        let mut report =
            TaskReport::new(overview, work, stored.timeline, actions, ContentReader(db))?;
        if parts == Some(false) {
            report.leave_out_parts();
        }
        Ok(Document::new(&json!(report)))
    });
    let body = document::body(report.await?, &admin.journal);
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(body))
}

async fn brief(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<Json<TaskOverview>, Problem> {
    Ok(Json(admin.overview(admin.find(id.into_inner()).await?)))
}

async fn actions(_: Authenticated, admin: Data<Admin>) -> Result<Json<Value>, Problem> {
    Ok(Json(
        json!({ "actions": admin.journal.actions(LARGEST_PAGE).await? }),
    ))
}

impl Admin {
    async fn find(&self, task: TaskId) -> Result<TaskRow, Problem> {
        self.journal.find_task(task).await?.ok_or(NO_SUCH_TASK)
    }

    fn overview(&self, row: TaskRow) -> TaskOverview {
        let gateway = &self.gateway;
        let live = |task| {
            Live::new(
                task,
                gateway.status().gate,
                &gateway.agents(),
                &gateway.approvals(),
            )
        };
        let actor = gateway.live_task(&row.summary.task_id).map(live);
        TaskOverview { row, actor }
    }

    /// Notes what the operator began to do at that time. It is done, whether or not this succeeds.
    async fn record(
        &self,
        at: Timestamp,
        action: &'static str,
        task: Option<&TaskId>,
        subject: Option<&str>,
    ) {
        let recorded =
            self.journal
                .record_action(at, action, task.cloned(), subject.map(Into::into));
        if let Err(error) = recorded.await {
            log::error!("cannot record the operator's {action}: {error}");
        }
    }
}

/// Runs a change to its end even if the operator hangs up, so that none is left half made.
async fn uninterrupted<T: 'static>(
    change: impl Future<Output = Result<T, Problem>> + 'static,
) -> Result<T, Problem> {
    actix::spawn(change)
        .await
        .unwrap_or(Err(Unavailable::Rebuilding.into()))
}

fn query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Problem> {
    let query = Query::from_query(request.query_string()).map(Query::into_inner);
    query.map_err(|error| Problem::Malformed(error.to_string()))
}

fn state_named(name: &str) -> Result<TaskState, Problem> {
    match TaskState::named(name) {
        TaskState::Unknown => {
            let known = TaskState::KNOWN.map(TaskState::name).join(", ");
            Err(Problem::Malformed(format!("state must be one of {known}")))
        }
        state => Ok(state),
    }
}
