//! The routes about tasks, and their requests for approval.

use actix_web::{
    HttpRequest, HttpResponse,
    http::header::ContentDisposition,
    web::{Bytes, Json, Path},
};
use futures_util::TryStreamExt;
use onit_actors::{
    journal::Filter,
    lifecycle::Verdict,
    model::{AgentName, ApprovalId, ContextId, Decision, MessageId, TaskId, TaskState},
};
use serde::Deserialize;

use super::{Answer, must_be, parse, query};
use crate::{
    git::Diff,
    http::{Body, Problem, document},
    service::{
        Operator,
        operator::{
            FileContent, OperatorMessage,
            answers::{Approvals, Ids, TaskNamed, TaskOpening, TaskOverview, TaskPage, ToolLog},
        },
    },
};

const DEFAULT_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1000;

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
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct TaskQuery {
    parts: Option<bool>,
}

#[derive(Deserialize)]
struct LogQuery {
    #[serde(default)]
    after: u32,
}

#[derive(Deserialize)]
struct IdsQuery {
    like: String,
}

#[derive(Deserialize)]
struct RetryBody {
    message_id: Option<MessageId>,
}

#[derive(Deserialize)]
struct DecisionBody {
    approved: bool,
    reason: Option<String>,
    #[serde(default)]
    remember: bool,
}

pub async fn list(operator: Operator, request: HttpRequest) -> Answer<TaskPage> {
    let asked: TasksQuery = query(&request)?;
    let limit = page_size(asked.limit)?;
    let filter = Filter {
        state: asked.state.as_deref().map(state_named).transpose()?,
        caller: asked.caller,
        context: asked.context,
        agent: asked.agent,
        words: asked.q,
        before: asked.cursor,
    };
    operator.list(filter, limit).await.map(Json)
}

pub async fn ids(operator: Operator, request: HttpRequest) -> Answer<Ids> {
    let IdsQuery { like } = query(&request)?;
    let ids = operator.journal.ids_like(&like, DEFAULT_PAGE).await?;
    Ok(Json(Ids { ids }))
}

pub async fn report(
    operator: Operator,
    id: Path<TaskId>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let TaskQuery { parts } = query(&request)?;
    let report = operator
        .report(id.into_inner(), parts.unwrap_or(true))
        .await?;
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(document::body(report, &operator.journal)))
}

pub async fn brief(operator: Operator, id: Path<TaskId>) -> Answer<TaskOverview> {
    operator.brief(id.into_inner()).await.map(Json)
}

pub async fn diff(operator: Operator, id: Path<TaskId>) -> Answer<Diff> {
    operator.diff(id.into_inner()).await.map(Json)
}

pub async fn log(operator: Operator, id: Path<TaskId>, request: HttpRequest) -> Answer<ToolLog> {
    let LogQuery { after } = query(&request)?;
    operator.log(id.into_inner(), after).await.map(Json)
}

/// Whatever a file claims to be, a browser may only save it.
pub async fn download(
    operator: Operator,
    path: Path<(TaskId, usize)>,
) -> Result<HttpResponse, Problem> {
    let ((id, number), journal) = (path.into_inner(), &operator.journal);
    let (name, content) = operator.file(id, number).await?;
    let mut response = HttpResponse::Ok();
    response
        .content_type("application/octet-stream")
        .insert_header(ContentDisposition::attachment(
            name.replace(|c: char| !c.is_ascii(), "_"),
        ))
        .insert_header(("X-Content-Type-Options", "nosniff"))
        .insert_header(("Content-Security-Policy", "default-src 'none'; sandbox"));
    Ok(match content {
        FileContent::Bytes(bytes) => response.body(bytes),
        FileContent::Stored(stored) => response.streaming(
            journal
                .stream_bytes(stored)
                .map_ok(Bytes::from)
                .err_into::<Problem>(),
        ),
        FileContent::Json(json) => response.body(document::body(json, journal)),
    })
}

pub async fn start(operator: Operator, body: Body) -> Answer<TaskNamed> {
    operator.start(message_in(body).await?).await.map(Json)
}

pub async fn follow_up(operator: Operator, id: Path<TaskId>, body: Body) -> Answer<TaskNamed> {
    let message = message_in(body).await?;
    operator.follow_up(id.into_inner(), message).await.map(Json)
}

pub async fn cancel(operator: Operator, id: Path<TaskId>, request: HttpRequest) -> Answer<Verdict> {
    #[derive(Deserialize)]
    struct Options {
        #[serde(default)]
        discard: bool,
    }
    operator
        .cancel(id.into_inner(), query::<Options>(&request)?.discard)
        .await
        .map(Json)
}

pub async fn retry(operator: Operator, id: Path<TaskId>, body: Body) -> Answer<TaskNamed> {
    let message_id = parse(body)
        .await?
        .and_then(|body: RetryBody| body.message_id);
    operator.retry(id.into_inner(), message_id).await.map(Json)
}

pub async fn open(operator: Operator, id: Path<TaskId>) -> Answer<TaskOpening> {
    operator.open(id.into_inner()).await.map(Json)
}

pub async fn approvals(operator: Operator) -> Json<Approvals> {
    let approvals = operator.gateway.monitor.approvals();
    Json(Approvals { approvals })
}

pub async fn decide(operator: Operator, id: Path<ApprovalId>, body: Body) -> Answer<Verdict> {
    let shape = r#"{"approved": true or false, "reason": "..."}"#;
    let DecisionBody {
        approved,
        reason,
        remember,
    } = parse(body).await?.ok_or_else(|| must_be(shape))?;
    if remember && !approved {
        return Err(Problem::Malformed(
            "only an approval can be remembered".into(),
        ));
    }
    let decision = Decision::new(approved, &reason.unwrap_or_default());
    operator
        .decide(id.into_inner(), decision, remember)
        .await
        .map(Json)
}

async fn message_in(body: Body) -> Result<OperatorMessage, Problem> {
    let message = parse(body)
        .await?
        .filter(|message: &OperatorMessage| !message.text.trim().is_empty());
    message.ok_or_else(|| must_be(r#"{"text": "..."}, with some text"#))
}

pub fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    Some(limit.unwrap_or(DEFAULT_PAGE))
        .filter(|it| (1..=LARGEST_PAGE).contains(it))
        .ok_or_else(|| Problem::Malformed(format!("limit must be from 1 to {LARGEST_PAGE}")))
}

pub fn state_named(name: &str) -> Result<TaskState, Problem> {
    match TaskState::named(name) {
        TaskState::Unknown => {
            let known = TaskState::KNOWN.map(|state| state.to_string()).join(", ");
            Err(Problem::Malformed(format!("state must be one of {known}")))
        }
        state => Ok(state),
    }
}
