//! The supervisor, and the [`Gateway`] handle through which everything else reaches it.

mod actor;
mod retention;
mod scheduler;
mod snapshots;
mod suspended;
mod sweep;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use actix::prelude::*;
use tokio::sync::{broadcast, oneshot};

use self::actor::{Drain, Enter, Route};
pub(crate) use self::{
    actor::{Claimed, Report, Supervisor},
    snapshots::Snapshots,
};
pub use self::{
    scheduler::Scheduler,
    snapshots::{Gate, SupervisorStatus},
};
use crate::{
    journal::{Journal, JournalError},
    lifecycle::{
        Approval, Cancellation, Decision, Event, Hint, Input, Phase, Policy, Status, TurnPolicy,
        Unavailable, Verdict,
    },
    metrics::Metrics,
    model::{ApprovalId, TaskId},
    ports::Ports,
    task::AnyRequest,
};

/// The limits and intervals that the actors run by.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub max_concurrent: usize,
    pub max_queued: usize,
    pub max_summaries: usize,
    pub summary_timeout: Duration,
    pub sweep_interval: Duration,
    /// `None` keeps finished tasks for ever.
    pub retention: Option<Duration>,
    pub grace: Duration,
}

/// Further settings, each with a default. [`Settings`] is closed to new fields, and this is not.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How long a usage limit that names its reset is waited out. Zero makes it an outage like any other.
    pub usage_limit: Duration,
    /// Past this many actors, a task that only waits in the queue gives up its own. `None` means 10,240.
    pub max_actors: Option<usize>,
    /// Its `can_resume` is taken from the authority.
    pub turns: TurnPolicy,
}

impl Options {
    /// An actor takes about 4 KiB, and a task without one needs a read of the journal for each update.
    fn actor_limit(&self) -> usize {
        self.max_actors.unwrap_or(10_240)
    }
}

/// What the world can ask of a task.
#[derive(Clone, Debug)]
pub enum Request {
    Hint(Hint),
    Cancel(Cancellation),
    OperatorCancel,
    /// News of a peer's task, which this one has delegated.
    PeerHint(TaskId),
}

/// Why someone wants to pass the gate. Only new work counts against `max_queued`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Work,
    /// A cancellation, or news of work in hand.
    Other,
}

/// A handle to the running actors. It is cheap to clone.
#[derive(Clone)]
pub struct Gateway {
    supervisor: Addr<Supervisor>,
    snapshots: Arc<Snapshots>,
    journal: Journal,
}

impl Gateway {
    /// Starts the supervisor, with an actor for every unfinished task in the journal.
    pub async fn start(
        settings: Settings,
        journal: Journal,
        ports: Ports,
    ) -> Result<Self, JournalError> {
        Self::start_with(settings, Options::default(), journal, ports).await
    }

    /// [`start`](Self::start), with further settings.
    pub async fn start_with(
        settings: Settings,
        options: Options,
        journal: Journal,
        ports: Ports,
    ) -> Result<Self, JournalError> {
        let unfinished = journal.unfinished(options.actor_limit()).await?;
        let snapshots = Arc::new(Snapshots::new(Metrics::new(journal.commit_metrics())));
        let supervisor = Supervisor::launch(
            settings,
            options,
            journal.clone(),
            ports.clone(),
            snapshots.clone(),
            unfinished,
        );
        let gateway = Self {
            supervisor,
            snapshots,
            journal: journal.clone(),
        };
        actix::spawn(sweep::sweep_forever(
            gateway.clone(),
            journal.clone(),
            ports.authority.clone(),
            settings,
        ));
        if let Some(retention) = settings.retention {
            actix::spawn(retention::prune_forever(
                journal,
                ports.authority,
                retention,
            ));
        }
        Ok(gateway)
    }

    /// Passes the gate. Shutdown waits for the pass, so its holder may store things first.
    pub async fn enter(&self, task: &TaskId, purpose: Purpose) -> Result<Pass, Unavailable> {
        let entry = Enter {
            task: task.clone(),
            purpose,
        };
        self.supervisor
            .send(entry)
            .await
            .unwrap_or(Err(Unavailable::Draining))
    }

    /// Hands a request to its task, and waits until the verdict is durable.
    pub async fn submit(&self, task: &TaskId, request: Request) -> Result<Verdict, Unavailable> {
        let purpose = match request {
            Request::Hint(_) => Purpose::Work,
            Request::Cancel(_) | Request::OperatorCancel | Request::PeerHint(_) => Purpose::Other,
        };
        self.enter(task, purpose).await?.submit(request).await
    }

    /// The requests that wait for a decision, the oldest first.
    pub fn approvals(&self) -> Vec<Approval> {
        self.snapshots.approvals()
    }

    /// Each request that begins to wait from now on.
    pub fn new_approvals(&self) -> broadcast::Receiver<Approval> {
        self.snapshots.new_approvals.subscribe()
    }

    /// Hands over the operator's decision. The verdict is `Admitted` if it was the first, and is durable.
    pub async fn decide(
        &self,
        task: &TaskId,
        approval: ApprovalId,
        decision: Decision,
    ) -> Result<Verdict, Unavailable> {
        let pass = self.enter(task, Purpose::Other).await?;
        pass.route(AnyRequest::Decide(approval, decision)).await
    }

    /// Closes the gate, and returns when nothing is left under way.
    pub async fn drain(&self) {
        self.shut_down(|| Event::Drain.into()).await;
    }

    /// Drains, for a worker that leaves its attempts at work: the grace period stops no live one.
    pub async fn leave(&self) {
        self.shut_down(|| Input::Leave).await;
    }

    async fn shut_down(&self, notice: fn() -> Input) {
        let (done, drained) = oneshot::channel();
        self.supervisor.do_send(Drain { notice, done });
        // A supervisor that is gone has nothing left to drain.
        let _ = drained.await;
    }

    /// Whether work would be taken at this moment, if the queue had room for it.
    pub async fn check_health(&self) -> Result<(), Unavailable> {
        if self.status().gate == Gate::Closed {
            return Err(Unavailable::Draining);
        }
        let checked = self.journal.check_writable().await;
        checked.map_err(|_| Unavailable::Journal)
    }

    /// The supervisor as it last published itself.
    pub fn status(&self) -> SupervisorStatus {
        self.snapshots.supervisor()
    }

    /// The live tasks, by phase. This asks no actor, so it answers even while one is stuck.
    pub fn tasks(&self, limit: usize) -> Vec<Status> {
        self.snapshots.tasks(limit)
    }

    /// How many live tasks are in each phase.
    pub fn phases(&self) -> BTreeMap<Phase, usize> {
        self.snapshots.phases()
    }

    /// The metrics, for counting events that never reach an actor.
    pub fn metrics(&self) -> &Metrics {
        &self.snapshots.metrics
    }

    /// The metrics in the OpenMetrics text format.
    pub fn render_metrics(&self) -> String {
        self.snapshots.metrics.render(&self.phases())
    }

    /// A live task as it last published itself.
    pub fn task(&self, id: &TaskId) -> Option<Status> {
        self.snapshots.task(id)
    }
}

/// A permit for one request to one task. Shutdown waits for it.
pub struct Pass {
    supervisor: Addr<Supervisor>,
    task: TaskId,
}

impl Pass {
    /// Hands over the request, and waits until its verdict is durable.
    pub async fn submit(self, request: Request) -> Result<Verdict, Unavailable> {
        self.route(AnyRequest::Task(request)).await
    }

    async fn route(self, request: AnyRequest) -> Result<Verdict, Unavailable> {
        let (answer, verdict) = oneshot::channel();
        let task = self.task.clone();
        self.supervisor.do_send(Route {
            task,
            request,
            answer,
        });
        verdict.await.unwrap_or(Err(Unavailable::Rebuilding))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.supervisor
            .do_send(Report::PassReturned(self.task.clone()));
    }
}
