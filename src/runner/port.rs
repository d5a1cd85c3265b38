//! What comes before and after an attempt, whatever the kind of worker.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use onit_actors::{
    TurnLink,
    journal::Journal,
    lifecycle::WrapUp,
    model::AttemptId,
    ports::{Failure, Observation, Turn, TurnEnd, Worker},
};
use tokio_util::sync::CancellationToken;

use super::{
    Launcher, PeerDirectory, Price, WorkerKind,
    attempt::Attempt,
    job::{NotStarted, Prepared, Site},
    kubernetes::Pods,
    local::Survivor,
    workspace::{Occupancy, Workspace},
};
use crate::host::{Redactor, protocol::End};

pub struct Runner {
    pub kind: WorkerKind,
    pub directory: PathBuf,
    /// `None` if onit has nothing to do with git.
    pub workspace: Option<Arc<Workspace>>,
    pub lease: Duration,
    pub time_limit: Duration,
    pub has_approver: bool,
    pub price: Option<Price>,
    pub launcher: Launcher,
    pub survivors: Arc<Survivors>,
    pub departure: Departure,
    pub journal: Journal,
    pub peers: Arc<dyn PeerDirectory>,
    /// It knows `worker.env` alone, since it goes to hosts.
    pub redactor: Redactor,
}

/// How onit is shutting down, if it is.
#[derive(Clone, Default)]
pub struct Departure {
    /// Attempts are left at work, for the next onit.
    pub leaves_attempts: CancellationToken,
    /// Attempts end with onit, however soon that is.
    pub ends_leases: CancellationToken,
}

/// The attempts of an earlier onit, until their tasks attach to them.
#[derive(Default)]
pub struct Survivors(Mutex<HashMap<AttemptId, (Survivor, Option<Occupancy>)>>);

impl Survivors {
    /// Holds its worktree too, so that this is not taken for idle.
    pub async fn hold(&self, survivor: Survivor, workspace: Option<&Workspace>) {
        let (task, record) = (&survivor.hello.task, &survivor.record);
        let occupancy = match workspace {
            Some(it) => Some(
                it.rejoin(
                    task,
                    (&record.caller, &record.context),
                    record.work().checkout.as_deref(),
                )
                .await,
            ),
            None => None,
        };
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.insert(survivor.hello.attempt.clone(), (survivor, occupancy));
    }

    fn take(&self, attempt: &AttemptId) -> Option<(Survivor, Option<Occupancy>)> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.remove(attempt)
    }
}

#[async_trait]
impl Worker for Runner {
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd {
        let prepared = tokio::select! {
            biased;
            () = link.stopped() => return TurnEnd::Stopped,
            () = self.departure.leaves_attempts.cancelled() => return TurnEnd::Stopped,
            prepared = self.enter_and_prepare(turn, &link) => prepared,
        };
        let (prepared, occupancy) = match prepared {
            Ok(both) => both,
            Err(NotStarted(end)) => return self.turn_end(end, &link).await,
        };
        let Prepared {
            host,
            start,
            resumes,
        } = prepared;
        host.connection.sender.send_frame(start).await;
        let attempt = Attempt::started(self, link, occupancy, resumes);
        attempt.follow(host).await
    }

    async fn attach(&self, link: TurnLink) -> TurnEnd {
        // This onit may have left it a moment ago.
        if self.departure.leaves_attempts.is_cancelled() {
            return part(&link, Observation::Detached).await;
        }
        if let Some(pods) = &self.launcher.pods {
            return self.attach_to_pod(pods, link).await;
        }
        let Some((survivor, occupancy)) = self.survivors.take(&link.assignment().attempt) else {
            return part(&link, Observation::Lost).await;
        };
        link.observe(Observation::Attached).await;
        let attempt = Attempt::attached(self, link, occupancy, survivor.hello.last_event);
        attempt.follow(survivor.host).await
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
    async fn enter_and_prepare(
        &self,
        turn: Turn,
        link: &TurnLink,
    ) -> Result<(Prepared, Option<Occupancy>), NotStarted> {
        let mut site = Site {
            directory: self.directory.clone(),
            occupancy: None,
            inherited_base: None,
        };
        if let Some(workspace) = &self.workspace {
            let (occupancy, directory, checkout) = workspace.enter(&turn, link).await?;
            site = Site {
                directory,
                occupancy: Some(occupancy),
                inherited_base: checkout.inherited_base.clone(),
            };
            link.check_out(checkout).await?;
        }
        Ok((self.prepare(turn, link, &site).await?, site.occupancy))
    }

    async fn attach_to_pod(&self, pods: &Pods, link: TurnLink) -> TurnEnd {
        let assignment = link.assignment();
        let occupancy = match &self.workspace {
            Some(it) => Some(
                it.rejoin(
                    &assignment.task,
                    (&assignment.caller, &assignment.context),
                    assignment.checkout.as_ref(),
                )
                .await,
            ),
            None => None,
        };
        let leaving = &self.departure.leaves_attempts;
        match leaving.run_until_cancelled(pods.find(assignment)).await {
            None => part(&link, Observation::Detached).await,
            Some(Err(end)) => self.turn_end(end, &link).await,
            Some(Ok((host, last_event))) => {
                link.observe(Observation::Attached).await;
                Attempt::attached(self, link, occupancy, last_event)
                    .follow(host)
                    .await
            }
        }
    }

    pub(super) fn clean(&self, detail: &str) -> String {
        self.redactor.clone().with_own_variables().clean(detail)
    }

    /// Tells the task what a [`TurnEnd`] has no room for, and gives the rest.
    pub(super) async fn turn_end(&self, end: End, link: &TurnLink) -> TurnEnd {
        let (end, more) = match end {
            End::Answered(text) => (TurnEnd::Answered(text), None),
            End::Failed {
                failure,
                detail,
                model_error,
            } => {
                let detail = self.clean(&detail);
                let end = TurnEnd::Failed { failure, detail };
                (end, model_error.map(Observation::ModelError))
            }
            End::Unavailable {
                cause,
                detail,
                resets_at,
            } => {
                let detail = self.clean(&detail);
                let end = TurnEnd::Unavailable { cause, detail };
                (end, resets_at.map(Observation::LimitResetsAt))
            }
            End::OutOfMemory(detail) => {
                let (failure, detail) = (Failure::Killed, self.clean(&detail));
                (
                    TurnEnd::Failed { failure, detail },
                    Some(Observation::Cause("The worker ran out of memory.")),
                )
            }
            End::Stopped => (TurnEnd::Stopped, None),
            End::Abandoned => (TurnEnd::Stopped, Some(Observation::Lost)),
        };
        if let Some(observation) = more {
            link.observe(observation).await;
        }
        end
    }
}

/// Ends a run whose attempt onit has not seen end.
pub(super) async fn part(link: &TurnLink, how: Observation) -> TurnEnd {
    link.observe(how).await;
    TurnEnd::Stopped
}
