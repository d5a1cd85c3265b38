//! `onit send`: gives an agent a task, and follows it until it ends or asks a question.

use std::{cell::OnceCell, path::PathBuf, process::ExitCode};

use a2a_types::{Message, Role, SendMessageResponse, Task};
use anyhow::{Context, bail};

use super::{
    Agent, EXIT_STATUS, approve, compose,
    follow::{Follower, Sent},
    report::{OutcomePrinter, Output},
    start::Start,
};
use crate::cli::{
    Target,
    terminal::{note, parse_id},
};

#[derive(clap::Args)]
#[command(after_help = EXIT_STATUS)]
pub struct Args {
    /// What to ask for, in quotes. Without it, or with `-` after it, stdin is read
    #[arg(value_name = "TEXT")]
    pub words: Vec<String>,

    /// Attach a file. May be repeated
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Answer or follow up on this task
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    task: Option<String>,

    /// Start the task in this context, whose tasks share a conversation
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    context: Option<String>,

    /// The message's id. Sending it again gives the same task, so a rerun is safe
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message_id: Option<String>,

    /// Print the task's id, and leave the task to `onit get`
    #[arg(long, conflicts_with_all = ["apply", "save"])]
    no_wait: bool,

    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut message = Message::new(Role::User, compose::parts(&args.words, &args.files)?);
    message.context_id = args.context;
    message.message_id = args.message_id.unwrap_or(message.message_id);
    let report = OutcomePrinter::new(&args.output, &args.target)?;
    args.start.add_to(&mut message, report.checkout.as_ref())?;
    let agent = Agent::connect(&args.target).await?;
    if let Some(task) = &args.task {
        message.task_id = Some(agent.whole_id(task).await?);
    }

    let exchange = Exchange {
        agent: &agent,
        task: OnceCell::new(),
    };
    let response = match args.no_wait {
        true => args.output.in_time(exchange.hand_over(&message)).await,
        false => args.output.in_time(exchange.see_through(&message)).await,
    };
    compose::warn_of_unread_input(&args.words);
    match (response.transpose()?, exchange.task.get()) {
        (Some(SendMessageResponse::Message(answer)), _) => report.bare_answer(&answer),
        (Some(SendMessageResponse::Task(task)), _) if args.no_wait => report.receipt(&task),
        (Some(SendMessageResponse::Task(task)), _) => report.outcome(&task),
        (None, Some(id)) => match agent.client.get_task(id).await {
            Ok(task) => report.outcome(&task),
            Err(_) => Ok(report.unfinished(id)),
        },
        (None, None) => bail!(
            "{} did not answer in time, and may or may not have the task. To send it safely again, add --message-id {}",
            agent.url,
            message.message_id
        ),
    }
}

struct Exchange<'a> {
    agent: &'a Agent,
    /// Set as soon as the agent has named the task.
    task: OnceCell<String>,
}

impl Exchange<'_> {
    async fn hand_over(&self, message: &Message) -> anyhow::Result<SendMessageResponse> {
        let follower = Follower::new(&self.agent.client, message);
        let sent = follower.post(message).await;
        sent.with_context(|| format!("cannot send to {}", self.agent.url))
    }

    /// Requests for approval are put to the person at the terminal on the way.
    async fn see_through(&self, message: &Message) -> anyhow::Result<SendMessageResponse> {
        let mut response = self.follow(message).await?;
        while let SendMessageResponse::Task(task) = &response
            && let Some(answer) = approve::ask(task).await?
        {
            response = self.decide(task, &answer).await?;
        }
        Ok(response)
    }

    /// Sends a message, and follows its task until that stops.
    async fn follow(&self, message: &Message) -> anyhow::Result<SendMessageResponse> {
        let mut follower = Follower::new(&self.agent.client, message);
        let sent = follower.send(message).await;
        let (id, events) =
            match sent.with_context(|| format!("cannot send to {}", self.agent.url))? {
                Sent::Answered(answer) => return Ok(SendMessageResponse::Message(answer)),
                Sent::Task(id, events) => (id, events),
            };
        let id = self.task.get_or_init(|| id);
        if let Some(events) = events {
            follower.watch(events).await;
        }
        let stopped = follower.until_stopped(id).await;
        let task = stopped.with_context(|| format!("cannot follow task {id}"))?;
        Ok(SendMessageResponse::Task(task))
    }

    /// The operator may have decided while the person read. The answer would then be a follow-up.
    async fn decide(&self, asked: &Task, answer: &Message) -> anyhow::Result<SendMessageResponse> {
        let request_id = |task| approve::request_in(task).map(|it| it.message_id.clone());
        let mut follower = Follower::after(&self.agent.client, asked);
        let task = follower.until_stopped(&asked.id).await?;
        drop(follower);
        if request_id(&task) == request_id(asked) {
            return self.follow(answer).await;
        }
        note("That request was over before your answer, which was not sent.");
        Ok(SendMessageResponse::Task(task))
    }
}
