//! A caller's own tasks and usage, for `onit tasks` and `onit usage`.

use actix_web::{HttpRequest, web::Json};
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
use crate::{authority::embedded::Search, service::operator::answers::UsageReport};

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
