//! `onit tasks` and `onit cancel`: the admin API from a terminal.

mod tables;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail};
use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde_json::Value;

use super::{
    Target,
    terminal::{note, print},
};
use crate::{client, http::Listener};

/// A cancel waits for a send in flight, which has a timeout of its own.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct TasksArgs {
    /// Show this task: what it waits for, what was said, and what happened
    #[arg(conflicts_with = "Filters")]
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
    #[arg(long, value_name = "ID")]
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
    /// The task
    id: String,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args)]
struct Call {
    /// Print the admin API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn tasks(TasksArgs { id, filters, call }: TasksArgs) -> anyhow::Result<ExitCode> {
    if let Some(id) = id {
        let task = call.make(Method::GET, &[&id], None).await?;
        return call.show(&task, tables::task);
    }
    let page = call.make(Method::GET, &[], Some(&filters)).await?;
    let status = call.show(&page, tables::list)?;
    if let Some(cursor) = page["next_cursor"].as_str().filter(|_| !call.json) {
        note(&format!("There are older tasks: add --cursor {cursor}"));
    }
    Ok(status)
}

pub async fn cancel(CancelArgs { id, call }: CancelArgs) -> anyhow::Result<ExitCode> {
    let verdict = call.make(Method::POST, &[&id, "cancel"], None).await?;
    call.show(&verdict, |_| Ok(format!("Task {id} is canceled.")))
}

impl Call {
    /// `path` is below `/admin/tasks`.
    async fn make(
        &self,
        method: Method,
        path: &[&str],
        query: Option<&Filters>,
    ) -> anyhow::Result<Value> {
        let admin = self.target.find(Listener::Admin)?;
        let url = client::below(&admin.url, &[&["admin", "tasks"], path].concat());
        let http = client::builder_for(&url).timeout(PATIENCE).build()?;
        let mut request = http.request(method, url).query(&query);
        if let Some(token) = &admin.token {
            request = request.bearer_auth(token.expose());
        }
        let base = admin.url.as_str().trim_end_matches('/');
        let response = request.send().await.map_err(|error| {
            anyhow!(
                "cannot reach {base}: {}. Is onit running there?",
                client::describe(error)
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
            serde_json::to_string_pretty(answer)?
        } else {
            table(answer)?
        };
        print(&text)?;
        Ok(ExitCode::SUCCESS)
    }
}
