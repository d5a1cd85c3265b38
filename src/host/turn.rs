//! One attempt at a turn, whatever the kind of worker.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use onit_actors::model::{
    AgentName, Failure, Outage, Rejection, Report, ToolNote, TurnEnd, Usage, WorkError,
};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::claim::{Claim, Named};
use super::protocol::{Call, Event, Refusal};
use super::{
    Redactor, agent, command,
    job::{Input, Shared},
    pod::{self, Workplace},
    protocol::{FILES_FOLDER, TurnJob, WorkerJob},
    routes::Routes,
};
use crate::{
    git,
    process::Exit,
    sandbox::{Mount, Proxy},
};

/// An onit that is there enforces the time limit first.
const TIME_FOR_ONIT: Duration = Duration::from_secs(1);

/// What a worker and its calls to the turn routes share.
pub struct Turn {
    pub job: Arc<Shared>,
    pub agent: AgentName,
    pub token: String,
    pub directory: PathBuf,
    pub has_peers: bool,
    pub has_approver: bool,
    pub logs: bool,
    redactor: Redactor,
    /// An agent that cannot reach the MCP server may go on without saying so.
    pub has_listed_tools: AtomicBool,
    /// Locked while an outcome is on its way, so that onit hears of one at a time.
    pub has_outcome: Mutex<bool>,
    pub claim: Claim,
    /// The end of what the worker has printed, if it was stopped.
    pub last_output: parking_lot::Mutex<String>,
    /// What the worker has posted to `/usage`.
    pub spent: Mutex<Usage>,
    /// `None` unless the turn is in a pod.
    workplace: Option<Workplace>,
}

impl Turn {
    /// Does nothing unless the operator keeps a log.
    pub fn log(&self, mut note: ToolNote) {
        if self.logs {
            // Once it is cut short, the start of a secret would not be known for one.
            note.line = note.line.map(|it| self.clean(&it));
            self.job.outbox.note(note.shortened());
        }
    }

    fn clean(&self, text: &str) -> String {
        self.redactor.clean(&text.replace(&self.token, "[token]"))
    }

    /// Sees that onit has the work so far, before it acts on it.
    pub async fn show_work(&self) {
        if let Some(workplace) = &self.workplace {
            workplace.send_work(&self.job.outbox).await;
        }
    }

    /// Returns once onit has journaled it.
    pub async fn name_outcome(&self, Named { outcome, contents }: Named) -> Result<(), Refusal> {
        let mut has_outcome = self.has_outcome.lock().await;
        if *has_outcome {
            return Err(Rejection::AlreadyDecided.into());
        }
        self.show_work().await;
        let contents: Vec<_> = contents.iter().collect();
        let sizes = contents.iter().map(|bytes| bytes.len()).collect();
        self.job
            .outbox
            .call(
                Event::Call(Call::Outcome(outcome, sizes)),
                contents.concat(),
            )
            .await?;
        *has_outcome = true;
        Ok(())
    }
}

pub async fn run(job: TurnJob, input: Input, shared: &Arc<Shared>, routes: &Routes) -> TurnEnd {
    let workplace = job
        .transfer
        .map(|transfer| Workplace::new(transfer, &job.worker));
    let turn = Arc::new(Turn {
        job: shared.clone(),
        agent: job.agent,
        token: Uuid::new_v4().simple().to_string(),
        directory: workplace
            .as_ref()
            .map_or(job.directory, Workplace::directory),
        workplace,
        has_peers: job.has_peers,
        has_approver: job.has_approver,
        logs: job.logs,
        redactor: job.redactor.with_own_variables(),
        has_listed_tools: false.into(),
        has_outcome: false.into(),
        spent: Mutex::default(),
        claim: Claim::default(),
        last_output: Default::default(),
    });
    let mut is_timed_out = false;
    let time_limit = async {
        let limit = job.time_limit.saturating_add(TIME_FOR_ONIT);
        shared.approvals.sleep_while_working(limit).await;
        is_timed_out = !shared.stop.is_cancelled();
        shared.stop.cancel();
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = run_worker(job.worker, input, &turn, routes) => ended,
        never = time_limit => never,
    };
    routes.close();
    let last_output = turn.last_output.lock().clone();
    if !last_output.is_empty() && !is_timed_out {
        shared
            .outbox
            .report(Report::LastOutput(turn.clean(&last_output)));
    }
    let mut end = match ended {
        _ if is_timed_out => TurnEnd::failed(Failure::TimedOut, last_output),
        // A program that exits with 0 on SIGTERM has still not finished its work.
        _ if shared.abandoned.is_cancelled() => TurnEnd::Lost,
        _ if shared.stop.is_cancelled() => TurnEnd::Stopped,
        Ok(end) => end,
        Err(error) => end_before_start(&error),
    };
    if let Some(workplace) = &turn.workplace {
        end = pod::check_for_oom_kill(end);
        // Sending its work takes a while.
        if matches!(end, TurnEnd::Answered(_)) {
            shared.outbox.report(Report::Answered);
        }
        workplace.leave(&shared.outbox).await;
    }
    if let Some(detail) = end.detail_mut() {
        *detail = turn.clean(detail);
    }
    end
}

/// An error means that the worker never started.
async fn run_worker(
    mut worker: WorkerJob,
    input: Input,
    turn: &Arc<Turn>,
    routes: &Routes,
) -> anyhow::Result<TurnEnd> {
    let scratch = input.scratch?.unwrap_or_default();
    let url = routes.open(turn.clone())?;
    let folder = turn.directory.to_string_lossy().into_owned();
    turn.job.outbox.report(Report::Started(folder));
    if let Some(workplace) = &turn.workplace {
        workplace.enter(&mut worker, &scratch, turn).await?;
    }
    match worker {
        WorkerJob::Command(program, None) => {
            Ok(command::run(program, &input.payload, turn, &url).await)
        }
        WorkerJob::Command(program, Some(mut sandbox)) => {
            sandbox.add(scratch.join(FILES_FOLDER), Mount::Read);
            let proxy = Proxy::start(sandbox.network.clone(), turn.job.on_refusal()).await?;
            let mut instance = sandbox.open(&scratch.join("sandbox"))?;
            let program = instance.isolate(program, proxy.port, &[routes.port()])?;
            Ok(command::run(program, &input.payload, turn, &url).await)
        }
        WorkerJob::Agent(job) => {
            let body = String::from_utf8_lossy(&input.payload);
            agent::run(*job, &body, &scratch, turn, &url).await
        }
    }
}

/// What it means that a program ended so, without having answered.
pub fn end_of(exit: &Exit, detail: String) -> TurnEnd {
    let failure = match exit {
        Exit::Code(0) => Failure::NoAnswer,
        _ if exit.is_terminated() => Failure::Killed,
        Exit::Code(code) => Failure::Exited(*code),
        Exit::Signal(_) | Exit::HostLost => Failure::Killed,
        Exit::NotStarted(_) => Failure::CouldNotStart,
        Exit::Shortage(_) => return TurnEnd::unavailable(Outage::Shortage, detail),
    };
    TurnEnd::failed(failure, detail)
}

/// What it means that an attempt could not even be prepared.
pub fn end_before_start(error: &anyhow::Error) -> TurnEnd {
    match git::classify(error) {
        WorkError::Passing(cause, detail) => TurnEnd::unavailable(cause, detail),
        WorkError::Refused(words) => TurnEnd::Refused(words),
        WorkError::Failed(detail) => TurnEnd::failed(Failure::CouldNotStart, detail),
    }
}

#[cfg(test)]
mod tests {
    use onit_actors::journal::JournalError;

    use super::*;

    #[test]
    fn a_damaged_row_fails_its_own_task_and_pauses_no_agent() {
        let failure = |error: JournalError| end_before_start(&error.into()).failure();

        assert_eq!(
            failure(JournalError::Damaged("a row".into())),
            Some(Failure::CouldNotStart)
        );
        assert_eq!(failure(JournalError::Unavailable("full".into())), None);
    }
}
