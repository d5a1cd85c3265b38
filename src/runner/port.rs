//! What comes before and after an attempt, whatever the kind of worker.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use onit_actors::{
    journal::Journal,
    model::{
        Assignment, AttemptId, Checkout, Done, Report, TaskRef, Turn, TurnEnd, WorkError, WrapUp,
    },
    ports::{Authority, TurnLink, Worker},
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Config, Launcher, PeerDirectory, Sessions, WorkerKind, attempt::Attempt, host::Host,
    job::NotStarted, local::Survivor, workspace::Workspaces,
};
use crate::{
    forge::Forge,
    git::{self, Place},
    sandbox::Sandbox,
};

pub struct Runner {
    pub config: Config,
    pub kind: WorkerKind,
    pub directory: PathBuf,
    /// It has no project yet.
    pub sandbox: Option<Sandbox>,
    pub forge: Option<Arc<Forge>>,
    pub sessions: Sessions,
    /// Where its conversations would have their worktrees. The name in it stands for none of them.
    pub place: Option<Place>,
    pub workspaces: Arc<Workspaces>,
    /// How long ended tasks are kept. `None` means for ever.
    pub retention: Option<Duration>,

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
pub struct Survivors(Mutex<HashMap<AttemptId, Survivor>>);

impl Survivors {
    pub fn new(all: Vec<Survivor>) -> Self {
        Self(Mutex::new(
            all.into_iter()
                .map(|it| (it.hello.attempt.clone(), it))
                .collect(),
        ))
    }
}

#[async_trait]
impl Worker for Runner {
    async fn run(&self, mut turn: Turn, link: TurnLink) -> TurnEnd {
        let prepare = async {
            let work_dir = self.enter(&mut turn, &link).await?;
            self.prepare(turn, &link, work_dir).await
        };
        let prepared = tokio::select! {
            biased;
            () = link.stopped() => return TurnEnd::Stopped,
            () = self.shutdown.detach.cancelled() => return TurnEnd::Stopped,
            prepared = prepare => prepared,
        };
        let end = match prepared {
            Ok((host, start)) => {
                host.connection.sender.send_frame(start).await;
                Attempt::started(self, link).follow(host).await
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
            Ok((host, last_event)) => {
                link.report(None, Report::Attached).await;
                Attempt::attached(self, link, last_event).follow(host).await
            }
            Err(end) => end,
        };
        self.without_secrets(end)
    }

    async fn wrap_up(&self, step: WrapUp) -> Result<Done, WorkError> {
        self.take_wrap_up_step(step)
            .await
            .map_err(|error| match git::classify(&error) {
                WorkError::Passing(cause, detail) => WorkError::Passing(cause, self.clean(&detail)),
                WorkError::Refused(words) => WorkError::Refused(self.clean(&words)),
                WorkError::Failed(detail) => WorkError::Failed(self.clean(&detail)),
            })
    }

    async fn discard(&self, task: TaskRef, checkout: Checkout) {
        if let Err(error) = self.discard_now(&task, &checkout).await {
            log::warn!(
                "task {:?}: its work is undone only at the next turn: {:?}",
                task.id,
                self.clean(&format!("{error:#}"))
            );
        }
    }
}

impl Runner {
    /// The host of an attempt that an earlier onit started, and the number of its last event.
    async fn find(&self, assignment: &Assignment) -> Result<(Host, u64), TurnEnd> {
        let survivor = self.survivors.0.lock().remove(&assignment.attempt);
        match (survivor, &self.launcher.pods) {
            (Some(survivor), _) => Ok((survivor.host, survivor.hello.last_event)),
            (None, Some(pods)) => pods.find(assignment).await,
            (None, None) => Err(TurnEnd::Lost),
        }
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
