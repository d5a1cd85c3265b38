//! What is a caller's own, for `onit tasks`, `onit diff` and `onit usage`.

use actix_web::{
    HttpRequest,
    web::{Json, Path},
};
use jiff::Timestamp;
use onit_actors::model::{ContextId, TaskId, TaskState};
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    a2a::Authorized,
    admin::{
        query,
        tasks::{page_size, state_named},
        usage::report,
    },
};
use crate::{
    authority::embedded::Search,
    git::Diff,
    service::{NO_SUCH_TASK, operator::answers::UsageReport},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TasksQuery {
    state: Option<String>,
    context: Option<ContextId>,
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct OwnTasks {
    /// Those that have changed last come first.
    pub tasks: Vec<OwnTask>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize)]
pub struct OwnTask {
    pub id: TaskId,
    pub context: ContextId,
    pub state: TaskState,
    pub created_at: Option<Timestamp>,
    pub title: String,
}

pub async fn tasks(
    authorized: Authorized,
    request: HttpRequest,
) -> Result<Json<OwnTasks>, Problem> {
    let (
        TasksQuery {
            state,
            context,
            limit,
        },
        inbox,
    ) = (query(&request)?, authorized.operations.inbox());
    let state = state.as_deref().map(state_named).transpose()?;
    let search = Search {
        context,
        state,
        changed_since: None,
        after: None,
        page_size: page_size(limit)?,
        messages: Some(0),
    };
    let page = inbox
        .list(&authorized.caller.id, search, |task| {
            (task.header.clone(), 0)
        })
        .await?;
    let mut tasks = Vec::new();
    for header in page.tasks {
        let (created_at, title) = inbox
            .journal()
            .find_task(header.id.clone())
            .await?
            .map(|it| (it.created_at, it.title))
            .unzip();
        tasks.push(OwnTask {
            id: header.id,
            context: header.context,
            state: header.state,
            created_at,
            title: title.unwrap_or_default(),
        });
    }
    Ok(Json(OwnTasks {
        tasks,
        has_more: page.next.is_some(),
    }))
}

/// The agent's name, if it has one, comes before the id in the path.
#[derive(Deserialize)]
pub struct TaskPath {
    id: TaskId,
}

pub async fn diff(
    Authorized {
        caller,
        agent,
        operations,
    }: Authorized,
    path: Path<TaskPath>,
) -> Result<Json<Diff>, Problem> {
    let header = operations.inbox().header(&path.id).await?;
    header
        .filter(|it| it.caller == caller.id && it.agent == agent.name)
        .ok_or(NO_SUCH_TASK)?;
    agent.diff(&path.id).await.map(Json).map_err(|problem| match problem {
        // git's words are for the operator alone.
        Problem::Failed(_) => Problem::Failed("its checkout is busy, damaged or cleaned up, or its work was not saved. The operator's `onit diff` says which".into()),
        other => other,
    })
}

pub async fn usage(
    authorized: Authorized,
    request: HttpRequest,
) -> Result<Json<UsageReport>, Problem> {
    report(
        authorized.operations.inbox().journal(),
        &request,
        Some(authorized.caller.handle),
    )
    .await
}
