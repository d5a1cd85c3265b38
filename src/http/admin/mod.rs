//! The operator's routes.

mod actions;
mod approvals;
mod dashboard;
mod live;
mod task;
mod timeline;

use actix_web::{
    HttpRequest, HttpResponse,
    web::{self, Data, Json, Path, Query},
};
use onit_actors::{
    content::Document,
    journal::{ContentReader, Filter, Journal, Summary},
    model::{ContextId, TaskId, TaskState},
    supervisor::Gateway,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::{
    live::Live,
    task::{TaskOverview, TaskReport, WorkReport},
};
use super::{Authenticated, Problem, document};
use crate::authority::embedded::Intake;

const NO_SUCH_TASK: Problem = Problem::NotFound("there is no such task");
const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Admin {
    pub gateway: Gateway,
    pub journal: Journal,
    /// `None` with Inkbox.
    pub intake: Option<Intake>,
}

pub fn configure(routes: &mut web::ServiceConfig) {
    routes
        .configure(dashboard::configure)
        .service(web::resource("/metrics").get(metrics))
        .service(web::resource("/admin/actors").get(actors))
        .service(web::resource("/admin/ids").get(ids))
        .service(web::resource("/admin/approvals").get(approvals::list))
        .service(web::resource("/admin/approvals/{id}").post(approvals::decide))
        .service(
            web::resource("/admin/tasks")
                .get(tasks)
                .post(actions::start),
        )
        .service(web::resource("/admin/tasks/{id}").get(task))
        .service(web::resource("/admin/tasks/{id}/brief").get(overview))
        .service(web::resource("/admin/tasks/{id}/messages").post(actions::follow_up))
        .service(web::resource("/admin/tasks/{id}/cancel").post(actions::cancel));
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
    #[serde(alias = "context_id")]
    context: Option<ContextId>,
    cursor: Option<i64>,
    limit: Option<u32>,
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
    let tasks = admin.gateway.tasks(limit.unwrap_or(usize::MAX));
    let tasks: Vec<_> = tasks
        .into_iter()
        .map(|it| Live::new(it, &supervisor, &approvals))
        .collect();
    Ok(Json(json!({
        "authority": if admin.intake.is_some() { "embedded" } else { "inkbox" },
        "now": jiff::Timestamp::now(),
        "supervisor": supervisor,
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
    let filter = Filter {
        state: asked.state.as_deref().map(state_named).transpose()?,
        caller: asked.caller,
        context: asked.context,
        before: asked.cursor,
    };
    let mut found = admin.journal.list_tasks(filter, limit + 1).await?;
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let next = found
        .last()
        .filter(|_| has_more)
        .map(|last| last.key.to_string());
    let tasks: Vec<_> = found.into_iter().map(|it| admin.overview(it)).collect();
    Ok(Json(json!({ "tasks": tasks, "next_cursor": next })))
}

async fn task(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<HttpResponse, Problem> {
    let stored = admin.journal.outline_task(id.into_inner()).await?;
    let stored = stored.ok_or(NO_SUCH_TASK)?;
    let work = WorkReport::read(&admin.journal, &stored.summary.task_id).await?;
    let overview = admin.overview(stored.summary);
    let report = admin.journal.read(move |db| {
        let report = TaskReport::new(overview, work, stored.timeline, ContentReader(db))?;
        Ok(Document::new(&json!(report)))
    });
    let body = document::body(report.await?, &admin.journal);
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(body))
}

async fn overview(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<Json<TaskOverview>, Problem> {
    let summary = admin.journal.summarize_task(id.into_inner()).await?;
    Ok(Json(admin.overview(summary.ok_or(NO_SUCH_TASK)?)))
}

impl Admin {
    fn overview(&self, summary: Summary) -> TaskOverview {
        let status = self.gateway.task(&summary.task_id);
        let actor = status
            .map(|status| Live::new(status, &self.gateway.status(), &self.gateway.approvals()));
        TaskOverview { summary, actor }
    }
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
