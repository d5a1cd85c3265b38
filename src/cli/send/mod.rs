//! `onit send`: gives an agent a task, and follows it until it ends or asks a question.

mod report;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use a2a_types::{Message, Part, Role, SendMessageResponse, Task, TaskState};
use anyhow::{Context, anyhow, bail};
use tokio::time::sleep;

use self::report::{Report, harmless, note};
use super::Target;
use crate::a2a::client::{Client, Error};

/// Polls start quick for short tasks, and slow down for long ones.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Long enough for a server to be upgraded or rebooted.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 completed, 1 failed, 3 the agent asks a question, 4 canceled"
)]
pub struct Args {
    /// What to ask for
    text: String,

    /// Answer or follow up on this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,

    /// Start the task in this context, whose tasks share a conversation
    #[arg(long, value_name = "ID")]
    context: Option<String>,

    /// Print the whole task as JSON, instead of its result
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // An error may hold the server's words too.
    send(args)
        .await
        .map_err(|error| anyhow!(harmless(&format!("{error:#}"))))
}

async fn send(args: Args) -> anyhow::Result<ExitCode> {
    if args.text.trim().is_empty() {
        bail!("there is nothing to send: the text is empty");
    }
    let agent = args.target.public()?;
    let url = agent.url.as_str().trim_end_matches('/');
    let token = agent.token.as_ref().map(|token| token.expose());
    let client = Client::connect(&agent.url, token)
        .await
        .map_err(|error| match error {
            Error::Unavailable { .. } => {
                anyhow!("cannot reach {url}: {error}. Is onit running there?")
            }
            _ => anyhow!("cannot use {url}: {error}"),
        })?;

    let message = Message {
        task_id: args.task,
        context_id: args.context,
        ..Message::new(Role::User, vec![Part::text(args.text)])
    };
    let mut report = Report::new(&message, args.json);
    let response = persist(async || client.send_message(&message).await)
        .await
        .with_context(|| format!("cannot send to {url}"))?;
    match response {
        SendMessageResponse::Message(answer) => report.bare_answer(&answer),
        SendMessageResponse::Task(task) => {
            let task = follow(&client, task, &mut report).await?;
            report.outcome(&task)
        }
    }
}

/// Reports on the task until it stops, and returns it.
async fn follow(client: &Client, mut task: Task, report: &mut Report) -> anyhow::Result<Task> {
    let mut pause = FIRST_PAUSE;
    loop {
        report.progress(&task);
        if !is_active(&task) {
            return Ok(task);
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
        task = persist(async || client.get_task(&task.id).await)
            .await
            .with_context(|| format!("cannot follow task {}", task.id))?;
    }
}

/// Repeats a call while the server is away. Its tasks outlive a restart, so their caller does too.
async fn persist<T>(call: impl AsyncFn() -> Result<T, Error>) -> anyhow::Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut has_warned = false;
    loop {
        match call().await {
            Err(Error::Unavailable { cause, retry_after }) if Instant::now() < deadline => {
                if !std::mem::replace(&mut has_warned, true) {
                    note(&format!("Waiting for the server: {cause}"));
                }
                sleep(
                    retry_after
                        .unwrap_or_default()
                        .clamp(LONGEST_PAUSE, PATIENCE),
                )
                .await;
            }
            Err(error @ Error::Unauthorized) => bail!("{error}. Give one with --token or --config"),
            result => return Ok(result?),
        }
    }
}

fn is_active(task: &Task) -> bool {
    matches!(task.status.state, TaskState::Submitted | TaskState::Working)
}
