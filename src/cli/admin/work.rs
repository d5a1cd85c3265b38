//! `onit diff` and `onit log`: a view into a task's work.

use std::{collections::HashMap, process::ExitCode, time::Duration};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use onit_actors::{journal::LoggedCall, model::ToolStatus};
use reqwest::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Call, TaskArgs, call::read};
use crate::{
    cli::{
        caller::Agent,
        terminal::{harmless, harmless_json, note, print, print_bytes},
    },
    git::Diff,
    service::operator::answers::ToolLog,
};

const FOLLOW_EVERY: Duration = Duration::from_millis(500);
const TIME_TO_RESTART: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct LogArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// Go on until the task ends or asks a question. A call is shown again once it has ended
    #[arg(short, long, conflicts_with = "json")]
    follow: bool,
}

pub async fn diff(TaskArgs { id, call }: TaskArgs) -> anyhow::Result<ExitCode> {
    let answer = match call.is_by_caller().await? {
        true => {
            call.get_own_task(
                &Agent::connect(&call.target).await?.whole_id(&id).await?,
                "/diff",
            )
            .await?
        }
        false => call.send_for_task(Method::GET, &id, "/diff").await?.0,
    };
    let diff: Diff = read(&answer)?;
    match call.json {
        true => print(&harmless_json(&answer)?)?,
        false if diff.patch.is_empty() => note("The task has changed nothing so far."),
        false => print_bytes(&BASE64_STANDARD.decode(&diff.patch)?)?,
    }
    diff.note.iter().for_each(|it| note(it));
    Ok(ExitCode::SUCCESS)
}

pub async fn log(
    LogArgs {
        task: TaskArgs { id, call },
        follow,
    }: LogArgs,
) -> anyhow::Result<ExitCode> {
    ensure!(
        !call.is_by_caller().await?,
        "the log is for the operator alone"
    );
    let (answer, id) = call.send_for_task(Method::GET, &id, "/log").await?;
    let mut log: ToolLog = read(&answer)?;
    ensure!(
        log.is_on || !log.calls.is_empty(),
        "the task has no log: set `log = true` for its agent, and reload"
    );
    if call.json {
        print(&harmless_json(&answer)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(first) = log.calls.first().filter(|it| it.number > 1) {
        note(&format!(
            "The first {} calls are no longer kept.",
            first.number - 1
        ));
    }
    let (mut shown, mut revision) = (HashMap::new(), 0);
    loop {
        for logged in &log.calls {
            let line = line_of(logged);
            if shown.insert(logged.number, line.clone()).as_ref() != Some(&line) {
                print(&line)?;
            }
            revision = logged.revision.max(revision);
        }
        if !(follow && log.is_live) {
            if shown.is_empty() {
                note("No tool call has been logged.");
            }
            return Ok(ExitCode::SUCCESS);
        }
        log = read(&changes_since(&call, &id, revision).await?)?;
    }
}

/// It keeps trying through a restart.
async fn changes_since(call: &Call, id: &str, revision: u32) -> anyhow::Result<Value> {
    let deadline = Instant::now() + TIME_TO_RESTART;
    loop {
        sleep(FOLLOW_EVERY).await;
        let request = call.to_one(Method::GET, "tasks", id, &format!("/log?after={revision}"))?;
        match call.send(request).await {
            Err(_) if Instant::now() < deadline => {}
            answer => return answer,
        }
    }
}

fn line_of(
    LoggedCall {
        at,
        tool,
        line,
        status,
        ..
    }: &LoggedCall,
) -> String {
    let status = match status {
        Some(ToolStatus::Ok) => "ok",
        Some(ToolStatus::Failed) => "failed",
        None => "-",
    };
    harmless(format!("{}  {status:6}  {tool}  {line}", at.strftime("%H:%M:%S")).trim_end())
}
