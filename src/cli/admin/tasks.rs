//! `onit tasks`, `cancel`, `retry` and `open`.

use std::process::ExitCode;

use anyhow::ensure;
use onit_actors::model::TaskState;
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use super::{Call, call::read, tables};
use crate::{
    base::shell::for_a_shell,
    cli::{
        caller::Agent,
        terminal::{note, parse_id, show_id},
    },
    http::own::OwnTasks,
    runner::Opening,
    service::operator::answers::{TaskNamed, TaskOpening, TaskPage},
};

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
    /// Only tasks with these words in their id, context, caller or request, in any letter case
    #[arg(long = "search", value_name = "WORDS")]
    q: Option<String>,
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
pub struct TaskArgs {
    /// The task, or a unique start or end of its id
    #[arg(value_parser = parse_id)]
    pub(super) id: String,
    #[command(flatten)]
    pub(super) call: Call,
}

#[derive(clap::Args)]
pub struct CancelArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// Also put the conversation's files back as they were before the task
    #[arg(long)]
    discard: bool,
}

pub async fn tasks(TasksArgs { id, filters, call }: TasksArgs) -> anyhow::Result<ExitCode> {
    if call.is_by_caller().await? {
        ensure!(
            id.is_none(),
            "a caller sees one of its tasks with `onit get`"
        );
        ensure!(
            filters.caller.is_none() && filters.q.is_none() && filters.cursor.is_none(),
            "a caller can narrow its tasks by --state, --context and --limit"
        );
        let page = call.get_own("tasks", &filters).await?;
        let status = call.show(&page, tables::own_tasks)?;
        if read::<OwnTasks>(&page)?.has_more && !call.json {
            note("There are more: raise --limit.");
        }
        return Ok(status);
    }
    if let Some(id) = id {
        let (task, _) = call.send_for_task(Method::GET, &id, "").await?;
        return call.show(&task, tables::task);
    }
    let request = call.to(Method::GET, "tasks")?.query(&filters);
    let page = call
        .send(request.query(&[("agent", &call.target.agent)]))
        .await?;
    let status = call.show(&page, tables::list)?;
    if let Some(cursor) = read::<TaskPage>(&page)?.next_cursor.filter(|_| !call.json) {
        note(&format!("There are older tasks: add --cursor {cursor}"));
    }
    Ok(status)
}

pub async fn cancel(CancelArgs { task, discard }: CancelArgs) -> anyhow::Result<ExitCode> {
    let TaskArgs { id, call } = task;
    if call.is_by_caller().await? {
        return Agent::connect(&call.target)
            .await?
            .cancel(&id, discard, call.json)
            .await;
    }
    let (verdict, id) = call
        .send_for_task(
            Method::POST,
            &id,
            if discard {
                "/cancel?discard=true"
            } else {
                "/cancel"
            },
        )
        .await?;
    call.show(&verdict, |_: Value| {
        Ok(format!("Task {} is canceled.", show_id(&id)))
    })
}

pub async fn retry(TaskArgs { id, call }: TaskArgs) -> anyhow::Result<ExitCode> {
    let (new, _) = call.send_for_task(Method::POST, &id, "/retry").await?;
    call.show(&new, |TaskNamed { task_id }| Ok(show_id(task_id.as_str())))
}

pub async fn open(TaskArgs { id, call }: TaskArgs) -> anyhow::Result<ExitCode> {
    let (answer, _) = call.send_for_task(Method::POST, &id, "/open").await?;
    if read::<TaskOpening>(&answer)?.state == TaskState::Working {
        note("The task is still at work, and its turn would not see what you add.");
    }
    call.show(&answer, |TaskOpening { opening, .. }| {
        let Opening {
            folder,
            variables,
            arguments,
        } = opening;
        let variables = variables
            .iter()
            .map(|(name, value)| format!("{}={}", for_a_shell(name), for_a_shell(value)));
        let words: Vec<_> = variables
            .chain(arguments.iter().map(|it| for_a_shell(it)))
            .collect();
        Ok(format!(
            "cd {} && {}",
            for_a_shell(&folder),
            words.join(" ")
        ))
    })
}
