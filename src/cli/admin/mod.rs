//! `onit tasks`, `cancel`, `approvals`, `approve` and `deny`: the admin API from a terminal.

mod tables;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail};
use reqwest::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Target,
    caller::Agent,
    short_id,
    terminal::{harmless_json, note, parse_id, print, show_id},
};
use crate::{a2a::ids, base::http_client, http::Listener};

/// A cancel waits for a send in flight, which has a timeout of its own.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct TasksArgs {
    /// Show this task: what it waits for, what was said, and what happened
    #[arg(conflicts_with = "Filters", value_parser = parse_id)]
    id: Option<String>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args, Serialize)]
struct Filters {
    /// Only tasks in this state, such as working, input_required or failed
    #[arg(long)]
    state: Option<String>,
    /// Only this caller's tasks
    #[arg(long)]
    caller: Option<String>,
    /// Only the tasks of this context
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    context: Option<String>,
    /// How many to list, newest first [default: 50]
    #[arg(long)]
    limit: Option<u32>,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(clap::Args)]
pub struct CancelArgs {
    /// The task, or a unique start or end of its id
    #[arg(value_parser = parse_id)]
    id: String,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The request, as `onit approvals` shows it
    id: String,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    #[command(flatten)]
    request: ApproveArgs,
    /// What the agent is told
    reason: Vec<String>,
}

#[derive(clap::Args)]
pub struct Call {
    /// Print the admin API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

enum Route<'a> {
    List(&'a Filters),
    Task(&'a str),
    Cancel(&'a str),
    IdsLike(&'a str),
    Approvals,
    Decide(&'a str, Value),
}

pub async fn tasks(TasksArgs { id, filters, call }: TasksArgs) -> anyhow::Result<ExitCode> {
    if let Some(id) = id {
        let (task, _) = call.make_for_task(&id, |id| Route::Task(id)).await?;
        return call.show(&task, tables::task);
    }
    let page = call.make(Route::List(&filters)).await?;
    let status = call.show(&page, tables::list)?;
    if let Some(cursor) = page["next_cursor"].as_str().filter(|_| !call.json) {
        note(&format!("There are older tasks: add --cursor {cursor}"));
    }
    Ok(status)
}

pub async fn cancel(CancelArgs { id, call }: CancelArgs) -> anyhow::Result<ExitCode> {
    if call.is_by_caller().await {
        return Agent::connect(&call.target)
            .await?
            .cancel(&id, call.json)
            .await;
    }
    let (verdict, id) = call.make_for_task(&id, |id| Route::Cancel(id)).await?;
    call.show(&verdict, |_| {
        Ok(format!("Task {} is canceled.", show_id(&id)))
    })
}

pub async fn approvals(call: Call) -> anyhow::Result<ExitCode> {
    let waiting = call.make(Route::Approvals).await?;
    call.show(&waiting, |all| Ok(tables::approvals(all)))
}

pub async fn approve(ApproveArgs { id, call }: ApproveArgs) -> anyhow::Result<ExitCode> {
    let verdict = call
        .make(Route::Decide(&id, json!({"approved": true})))
        .await?;
    call.show(&verdict, |_| Ok(format!("Request {id} is approved.")))
}

pub async fn deny(DenyArgs { request, reason }: DenyArgs) -> anyhow::Result<ExitCode> {
    let ApproveArgs { id, call } = request;
    let denial = json!({"approved": false, "reason": reason.join(" ")});
    let verdict = call.make(Route::Decide(&id, denial)).await?;
    call.show(&verdict, |_| Ok(format!("Request {id} is denied.")))
}

impl Call {
    /// A caller's address has no admin routes, and a caller's token does not open them.
    async fn is_by_caller(&self) -> bool {
        if self.target.names_caller() || !self.target.may_be_caller() {
            return self.target.names_caller();
        }
        self.make(Route::Approvals).await.is_err() && Agent::is_at(&self.target).await
    }

    /// Gives the answer, and the task's whole id.
    async fn make_for_task(
        &self,
        id: &str,
        route: fn(&str) -> Route<'_>,
    ) -> anyhow::Result<(Value, String)> {
        let error = match self.make(route(id)).await {
            Ok(answer) => return Ok((answer, id.into())),
            Err(error) => error,
        };
        let found = self.make(Route::IdsLike(id)).await.unwrap_or_default();
        let ids: Vec<String> = serde_json::from_value(found["ids"].clone()).unwrap_or_default();
        if ids.iter().any(|it| it == id) {
            return Err(error);
        }
        let id = short_id::complete(id, ids)?.ok_or(error)?;
        Ok((self.make(route(&id)).await?, id))
    }

    async fn make(&self, route: Route<'_>) -> anyhow::Result<Value> {
        if let Route::Task(id) | Route::Cancel(id) | Route::Decide(id, _) = route {
            ids::check_for_url(id, "an id").map_err(anyhow::Error::msg)?;
        }
        let admin = self.target.find(Listener::Admin)?;
        let tasks = http_client::below(&admin.url, &["admin", "tasks"]);
        let approvals = http_client::below(&admin.url, &["admin", "approvals"]);
        let http = http_client::builder_for(&tasks)
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        let mut request = match route {
            Route::List(filters) => http.get(tasks).query(filters),
            Route::Task(id) => http.get(ids::url(&tasks, id, "")),
            Route::Cancel(id) => http.post(ids::url(&tasks, id, "/cancel")),
            Route::IdsLike(part) => {
                let ids = http_client::below(&admin.url, &["admin", "ids"]);
                http.get(ids).query(&[("like", part)])
            }
            Route::Approvals => http.get(approvals),
            Route::Decide(id, decision) => http.post(ids::url(&approvals, id, "")).json(&decision),
        };
        if let Some(token) = &admin.token {
            request = request.bearer_auth(token.expose());
        }
        let base = admin.url.as_str().trim_end_matches('/');
        let response = request.send().await.map_err(|error| {
            anyhow!(
                "cannot reach {base}: {}. Is onit running there?",
                http_client::describe(error)
            )
        })?;
        let status = response.status();
        let body = response.json::<Value>().await;
        let body =
            body.with_context(|| format!("{base} does not answer as onit's admin listener does"))?;
        match body["error"].as_str() {
            _ if status.is_success() => Ok(body),
            _ if status == StatusCode::UNAUTHORIZED => {
                bail!("{base} needs its admin token: give its --config, or --token")
            }
            error => bail!("{base} answered: {}", error.unwrap_or(status.as_str())),
        }
    }

    fn show(
        &self,
        answer: &Value,
        table: impl Fn(&Value) -> anyhow::Result<String>,
    ) -> anyhow::Result<ExitCode> {
        let text = if self.json {
            harmless_json(answer)?
        } else {
            table(answer)?
        };
        print(&text)?;
        Ok(ExitCode::SUCCESS)
    }
}
