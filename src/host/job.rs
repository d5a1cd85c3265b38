//! One job, and what its parts share: its own work, onit's commands, and the turn routes.

use std::{path::PathBuf, sync::Arc};

use anyhow::bail;
use onit_actors::model::MessageId;
use tokio::sync::{Mutex, mpsc};
use tokio_util::{bytes::Bytes, sync::CancellationToken};

use super::{
    approvals::Approvals,
    outbox::Outbox,
    protocol::{Job, JobResult},
    routes::Routes,
    turn,
};
use crate::{
    agents::{self, Setup, SummarySpec},
    base::Finding,
    process,
};

pub struct Shared {
    pub outbox: Outbox,
    pub approvals: Approvals,
    pub stop: CancellationToken,
    /// The lease has run out. That stops the job too.
    pub abandoned: CancellationToken,
    pub steer: mpsc::UnboundedSender<FollowUp>,
    pub follow_ups: Mutex<mpsc::UnboundedReceiver<FollowUp>>,
}

pub struct FollowUp {
    pub id: MessageId,
    pub prompt: String,
}

/// What onit sent along with a job.
pub struct Input {
    pub payload: Bytes,
    pub scratch: anyhow::Result<Option<PathBuf>>,
}

impl Shared {
    pub fn new() -> Arc<Self> {
        let (steer, follow_ups) = mpsc::unbounded_channel();
        let abandoned = CancellationToken::new();
        Arc::new(Self {
            outbox: Outbox::default(),
            approvals: Approvals::default(),
            stop: abandoned.child_token(),
            abandoned,
            steer,
            follow_ups: follow_ups.into(),
        })
    }
}

/// Gives the job's result, once nothing of it is left running.
pub async fn run(job: Job, input: Input, shared: &Arc<Shared>, routes: &Routes) -> JobResult {
    let stop = &shared.stop;
    let last = match job {
        Job::Turn(turn) => JobResult::Ended(turn::run(*turn, input, shared, routes).await),
        Job::Capture {
            program,
            max_stdout_bytes,
        } => JobResult::Captured(
            process::capture(program, &input.payload, max_stdout_bytes, stop.cancelled()).await,
        ),
        Job::Check(setup) => {
            let findings = stop.run_until_cancelled(check(setup)).await;
            JobResult::Checked(findings.unwrap_or_default())
        }
        Job::Summarize {
            setup,
            instructions,
            model,
        } => {
            let summary = summarize(setup, &instructions, model.as_deref(), input);
            let summary = stop.run_until_cancelled(summary).await;
            JobResult::Summarized(
                summary
                    .unwrap_or_else(|| bail!("it was stopped"))
                    .map_err(|error| format!("{error:#}")),
            )
        }
    };
    process::all_ended().await;
    last
}

async fn check(setup: Setup) -> Vec<Finding> {
    let fix = format!("correct the [{}] settings", setup.agent.table());
    match agents::build(setup) {
        Ok(agent) => agent.check().await,
        Err(error) => vec![Finding::problem(error, fix)],
    }
}

async fn summarize(
    setup: Setup,
    instructions: &str,
    model: Option<&str>,
    input: Input,
) -> anyhow::Result<String> {
    let question = SummarySpec {
        instructions,
        prompt: &String::from_utf8_lossy(&input.payload),
        model,
        scratch: &input.scratch?.unwrap_or_default(),
    };
    agents::build(setup)?.summarize(&question).await
}
