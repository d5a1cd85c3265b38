//! `onit get`: a task as its caller sees it.

use std::process::ExitCode;

use anyhow::Context;

use super::{
    Agent, EXIT_STATUS,
    follow::Follower,
    report::{OutcomePrinter, Output},
};
use crate::cli::{Target, terminal::parse_id};

#[derive(clap::Args)]
#[command(after_help = EXIT_STATUS)]
pub struct Args {
    /// The task, or a unique start or end of its id
    #[arg(value_parser = parse_id)]
    id: String,
    /// Wait until the task ends or asks a question. --timeout does that too
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = OutcomePrinter::new(&args.output, &args.target)?;
    let agent = Agent::connect(&args.target).await?;
    let task = agent.find(&args.id).await?;
    let mut task = task.with_context(|| format!("cannot get the task from {}", agent.url))?;
    if args.wait || args.output.timeout.is_some() {
        let id = task.id.clone();
        let mut follower = Follower::after(&agent.client, &task);
        let Some(stopped) = args.output.in_time(follower.until_stopped(&id)).await else {
            drop(follower);
            return report.outcome(&agent.client.get_task(&id).await.unwrap_or(task));
        };
        task = stopped.with_context(|| format!("cannot follow task {id}"))?;
    }
    report.outcome(&task)
}
