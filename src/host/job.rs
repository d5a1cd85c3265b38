//! One job, and what its parts share: its own work, onit's commands, and the turn routes.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::bail;
use onit_actors::model::{MessageId, Report, Summary};
use tokio::sync::{Mutex, mpsc};
use tokio_util::{bytes::Bytes, sync::CancellationToken};

use super::{
    approvals::Approvals,
    check,
    outbox::Outbox,
    protocol::{AGENT_FOLDER, Job, JobResult},
    routes::Routes,
    turn,
};
use crate::{
    agents::{self, Setup, SummarySpec},
    base::Finding,
    process,
};

const MAX_BLOCKED_TOLD: usize = 20;

pub struct Shared {
    pub outbox: Outbox,
    pub approvals: Approvals,
    pub stop: CancellationToken,
    /// The lease has run out. That stops the job too.
    pub abandoned: CancellationToken,
    pub steer: mpsc::UnboundedSender<FollowUp>,
    pub follow_ups: Mutex<mpsc::UnboundedReceiver<FollowUp>>,
    blocked: parking_lot::Mutex<BTreeSet<String>>,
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
            blocked: Default::default(),
        })
    }

    /// A package manager tries many times, and onit hears of each host once.
    pub fn report_blocked(&self, host: String) {
        let mut blocked = self.blocked.lock();
        if blocked.len() < MAX_BLOCKED_TOLD && blocked.insert(host.clone()) {
            self.outbox.report(Report::Blocked(host));
        }
    }

    pub fn on_refusal(self: &Arc<Self>) -> impl Fn(String) + Send + Sync + use<> {
        let job = self.clone();
        move |host| job.report_blocked(host)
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
        Job::Check(job) => JobResult::Checked(check::run(*job, input, stop).await),
        Job::Diagnose(setup) => {
            let findings = stop.run_until_cancelled(diagnose(setup, input)).await;
            JobResult::Diagnosed(findings.unwrap_or_default())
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

async fn diagnose(setup: Setup, input: Input) -> Vec<Finding> {
    let fix = format!("correct the [{}] settings", setup.agent.table());
    let check = async {
        let scratch = input.scratch?.unwrap_or_default();
        let private = scratch.join(AGENT_FOLDER);
        let confined = setup.confine(&scratch, &private)?;
        anyhow::Ok(agents::build(confined.setup.clone())?.check(&private).await)
    };
    check
        .await
        .unwrap_or_else(|error| vec![Finding::problem(format!("{error:#}"), fix)])
}

async fn summarize(
    setup: Setup,
    instructions: &str,
    model: Option<&str>,
    input: Input,
) -> anyhow::Result<Summary> {
    let scratch = input.scratch?.unwrap_or_default();
    let private = scratch.join(AGENT_FOLDER);
    let confined = setup.confine(&scratch, &private)?;
    let question = SummarySpec {
        instructions,
        prompt: &String::from_utf8_lossy(&input.payload),
        model,
        scratch: &private,
    };
    agents::build(confined.setup.clone())?
        .summarize(&question)
        .await
}
