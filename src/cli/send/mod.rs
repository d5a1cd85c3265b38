//! `onit send`: gives an agent a task, and follows it until it ends or asks a question.

mod approve;
mod compose;
mod follow;
mod report;
mod ticker;

use std::{path::PathBuf, process::ExitCode};

use a2a_types::{Message, Role, SendMessageResponse, Task};
use anyhow::{Context, anyhow};

use self::{follow::Follower, report::OutcomePrinter};
use super::{
    Target,
    terminal::{note, parse_id},
};
use crate::{
    a2a::client::{Address, Client, Error, card_url},
    http::Listener,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 completed, 1 failed, 3 the agent asks a question, 4 canceled"
)]
pub struct Args {
    /// What to ask for. Without it, or with `-`, it is read from stdin
    text: Option<String>,

    /// Attach a file. May be repeated
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write the files that come back into this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,

    /// Answer or follow up on this task
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    task: Option<String>,

    /// Start the task in this context, whose tasks share a conversation
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    context: Option<String>,

    /// Print the whole task as JSON, instead of its result
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let message = Message {
        task_id: args.task,
        context_id: args.context,
        ..Message::new(Role::User, compose::parts(args.text, &args.files)?)
    };
    let report = OutcomePrinter::new(args.json, args.save)?;

    let agent = args.target.find(Listener::Public)?;
    let url = agent.url.as_str().trim_end_matches('/');
    let address = Address {
        card_url: card_url(&agent.url),
        token: agent.token.clone(),
        token_header: None,
        is_card_private: false,
        may_leave_origin: true,
    };
    let client = Client::connect(address.http_client()?, &address)
        .await
        .map_err(|error| match error {
            Error::Unavailable { .. } => {
                anyhow!("cannot reach {url}: {error}. Is onit running there?")
            }
            Error::Unauthorized => {
                anyhow!("cannot use {url}: {error}. Give one with --token or --config")
            }
            _ => anyhow!("cannot use {url}: {error}"),
        })?;

    let mut response = exchange(&client, &message, url).await?;
    loop {
        let task = match response {
            SendMessageResponse::Message(answer) => return report.bare_answer(&answer),
            SendMessageResponse::Task(task) => task,
        };
        let Some(answer) = approve::ask(&task).await? else {
            return report.outcome(&task);
        };
        response = decide(&client, &task, &answer, url).await?;
    }
}

/// Sends a message, and follows its task until that stops.
async fn exchange(
    client: &Client,
    message: &Message,
    url: &str,
) -> anyhow::Result<SendMessageResponse> {
    let mut follower = Follower::new(client, message);
    let response = follower.send().await;
    Ok(
        match response.with_context(|| format!("cannot send to {url}"))? {
            follow::Sent::Answered(answer) => SendMessageResponse::Message(answer),
            follow::Sent::Task(id) => {
                let stopped = follower.until_stopped(&id).await;
                SendMessageResponse::Task(
                    stopped.with_context(|| format!("cannot follow task {id}"))?,
                )
            }
        },
    )
}

/// The operator may have decided while the person read. The answer would then be a follow-up.
async fn decide(
    client: &Client,
    asked: &Task,
    answer: &Message,
    url: &str,
) -> anyhow::Result<SendMessageResponse> {
    let request_id = |task| approve::request_in(task).map(|it| it.message_id.clone());
    let mut follower = Follower::new(client, asked.status.message.as_ref().unwrap_or(answer));
    let task = follower.until_stopped(&asked.id).await?;
    drop(follower);
    if request_id(&task) == request_id(asked) {
        return exchange(client, answer, url).await;
    }
    note("That request was over before your answer, which was not sent.");
    Ok(SendMessageResponse::Task(task))
}
