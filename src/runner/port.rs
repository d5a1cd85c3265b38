//! What comes before and after an attempt, whatever the kind of worker.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use onit_actors::{
    journal::Journal,
    model::{Assignment, AttemptId, Checkout, Report, TaskRef, Turn, TurnEnd, WorkerCall, WrapUp},
    ports::{Authority, TurnLink, Worker},
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Config, Launcher, PeerDirectory, WorkerKind,
    attempt::Attempt,
    host::Host,
    job::{NotStarted, WorkDir},
    local::Survivor,
    workspace::{CheckoutGuard, Workspace},
};

pub struct Runner {
    pub config: Config,
    pub kind: WorkerKind,
    pub directory: PathBuf,
    /// `None` if onit has nothing to do with git.
    pub workspace: Option<Arc<Workspace>>,

    pub launcher: Launcher,
    pub survivors: Arc<Survivors>,
    pub shutdown: ShutdownSignals,
    pub journal: Journal,
    pub peers: Arc<dyn PeerDirectory>,
    pub authority: Arc<dyn Authority>,
}

/// How onit is shutting down, if it is.
#[derive(Clone, Default)]
pub struct ShutdownSignals {
    /// Attempts are left at work, for the next onit.
    pub detach: CancellationToken,
    /// Attempts end with onit, however soon that is.
    pub stop: CancellationToken,
}

/// The attempts of an earlier onit, until their tasks attach to them.
#[derive(Default)]
pub struct Survivors(Mutex<HashMap<AttemptId, (Survivor, Option<CheckoutGuard>)>>);

impl Survivors {
    /// Holds its worktree too, so that this is not taken for idle.
    pub async fn hold(&self, survivor: Survivor, workspace: Option<&Workspace>) {
        let record = &survivor.record;
        let task = TaskRef {
            id: survivor.hello.task.clone(),
            agent: record.agent.clone(),
            context: record.context.clone(),
            caller: record.caller.clone(),
        };
        let guard = rejoin(workspace, &task, record.work.checkout.as_deref()).await;
        self.0
            .lock()
            .insert(survivor.hello.attempt.clone(), (survivor, guard));
    }

    fn take(&self, attempt: &AttemptId) -> Option<(Survivor, Option<CheckoutGuard>)> {
        self.0.lock().remove(attempt)
    }
}

#[async_trait]
impl Worker for Runner {
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd {
        let prepare = async {
            let work_dir = self.enter(&turn, &link).await?;
            Ok((self.prepare(turn, &link, &work_dir).await?, work_dir.guard))
        };
        let prepared = tokio::select! {
            biased;
            () = link.stopped() => return TurnEnd::Stopped,
            () = self.shutdown.detach.cancelled() => return TurnEnd::Stopped,
            prepared = prepare => prepared,
        };
        let end = match prepared {
            Ok(((host, start), guard)) => {
                host.connection.sender.send_frame(start).await;
                Attempt::started(self, link, guard).follow(host).await
            }
            Err(NotStarted(end)) => end,
        };
        self.without_secrets(end)
    }

    async fn attach(&self, link: TurnLink) -> TurnEnd {
        // This onit may have left it a moment ago, and is then still shutting down.
        let found = self
            .shutdown
            .detach
            .run_until_cancelled(self.find(link.assignment()))
            .await;
        let end = match found.unwrap_or(Err(TurnEnd::Detached)) {
            Ok((host, last_event, guard)) => {
                link.report(None, Report::Attached).await;
                Attempt::attached(self, link, guard, last_event)
                    .follow(host)
                    .await
            }
            Err(end) => end,
        };
        self.without_secrets(end)
    }

    async fn wrap_up(&self, work: &mut WrapUp) {
        if let Some(workspace) = &self.workspace {
            workspace.wrap_up(work).await;
        }
        for problem in &mut work.problems {
            *problem = self.clean(problem);
        }
    }
}

impl Runner {
    async fn enter(&self, turn: &Turn, link: &TurnLink) -> Result<WorkDir, NotStarted> {
        let served = WorkDir {
            directory: self.directory.clone(),
            guard: None,
            inherited_base: None,
        };
        let Some(workspace) = &self.workspace else {
            return Ok(served);
        };
        let (guard, directory, checkout) = match workspace.enter(turn, link).await {
            Err(error) if !self.config.uses_git() => {
                log::warn!("task {:?}: it runs without git: {error:#}", turn.task.id);
                return Ok(served);
            }
            entered => entered?,
        };
        let inherited_base = checkout.inherited_base.clone();
        link.call(WorkerCall::CheckOut(checkout)).await?;
        Ok(WorkDir {
            directory,
            guard: Some(guard),
            inherited_base,
        })
    }

    /// The host of an attempt that an earlier onit started, and the number of its last event.
    async fn find(
        &self,
        assignment: &Assignment,
    ) -> Result<(Host, u64, Option<CheckoutGuard>), TurnEnd> {
        let Some(pods) = &self.launcher.pods else {
            let (survivor, guard) = self
                .survivors
                .take(&assignment.attempt)
                .ok_or(TurnEnd::Lost)?;
            return Ok((survivor.host, survivor.hello.last_event, guard));
        };
        let guard = rejoin(
            self.workspace.as_deref(),
            &assignment.task,
            assignment.checkout.as_ref(),
        )
        .await;
        let (host, last_event) = pods.find(assignment).await?;
        Ok((host, last_event, guard))
    }

    pub(super) fn clean(&self, detail: &str) -> String {
        self.config.redactor().with_own_variables().clean(detail)
    }

    fn without_secrets(&self, mut end: TurnEnd) -> TurnEnd {
        if let Some(detail) = end.detail_mut() {
            *detail = self.clean(detail);
        }
        end
    }
}

async fn rejoin(
    workspace: Option<&Workspace>,
    task: &TaskRef,
    checkout: Option<&Checkout>,
) -> Option<CheckoutGuard> {
    Some(workspace?.rejoin(task, checkout).await)
}
