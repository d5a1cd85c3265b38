//! The supervisor, and the [`Gateway`] handle through which everything else reaches it.

mod actor;
mod agents;
mod dispatcher;
mod ledger;
mod retention;
mod scheduler;
mod snapshots;
mod suspended;
mod sweep;
mod team;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use actix::prelude::*;
use jiff::Timestamp;
use tokio::sync::{Mutex, broadcast, oneshot};

use self::{
    actor::{Drain, Enter, Route},
    agents::{Reconfigure, SetPauses},
    team::Pauses,
};
pub(crate) use self::{
    actor::{Report, Supervisor},
    snapshots::Snapshots,
};
pub use self::{
    dispatcher::{Dispatcher, Messages},
    ledger::{Budget, Budgets, Ledger, Reservation, day_of},
    scheduler::Scheduler,
    snapshots::{AgentStatus, Alert, Gate, LiveTask, SupervisorStatus},
    team::{Agent, Settings, Team, TeamError},
};
use crate::{
    journal::{Grouping, Journal, JournalError},
    lifecycle::{
        Approval, Cancellation, Decision, Event, Hint, Input, Phase, Status, Unavailable, Verdict,
    },
    metrics::Metrics,
    model::{AgentName, ApprovalId, TaskId},
    ports::Ports,
    task::AnyRequest,
};

/// The fact that keeps [`Pauses`] through a restart.
const PAUSES: &str = "pauses";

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
    ledger: Ledger,
    /// Held while a change is stored and applied, so that the journal and the supervisor agree.
    pauses: Arc<Mutex<Pauses>>,
    /// Whose a new task is.
    agent: AgentName,
}

impl Gateway {
    /// Starts the supervisor for one agent, with an actor for every unfinished task in the journal.
    pub async fn start(
        settings: Settings,
        journal: Journal,
        ports: Ports,
    ) -> Result<Self, JournalError> {
        let team = Team::of_one(Agent::new(settings, ports));
        Self::start_team(team, journal)
            .await
            .map_err(JournalError::new)
    }

    /// [`start`](Self::start), for any number of agents.
    pub async fn start_team(team: Team, journal: Journal) -> Result<Self, TeamError> {
        team.check(journal.open_tasks().await?)?;
        let unfinished = journal.unfinished(team.actor_limit()).await?;
        let pauses = journal.fact(PAUSES.into()).await?;
        let pauses = pauses.and_then(|json| serde_json::from_str(&json).ok());

        let (dispatcher, now) = (Dispatcher::default(), Timestamp::now());
        for (caller, used) in journal
            .totals(Grouping::Caller, day_of(now), day_of(now))
            .await?
        {
            let tokens = used.input_tokens.saturating_add(used.output_tokens);
            let used = (used.tasks, tokens, used.cost_usd.unwrap_or_default());
            dispatcher.ledger().restore(&caller, used, now);
        }
        Ok(Supervisor::launch(
            team,
            journal,
            dispatcher,
            pauses.unwrap_or_default(),
            unfinished,
        ))
    }

    /// A handle through which new tasks go to this agent.
    #[must_use]
    pub fn of(&self, agent: &AgentName) -> Self {
        Self {
            agent: agent.clone(),
            ..self.clone()
        }
    }

    /// Replaces the agents and the budgets. An attempt keeps the settings and ports that it started
    /// with, and an agent the authority and the sweep that it first had.
    pub async fn reconfigure(&self, team: Team) -> Result<(), TeamError> {
        team.check(self.journal.open_tasks().await?)?;
        let done = self.supervisor.send(Reconfigure(team)).await;
        done.map_err(JournalError::new)?
    }

    /// Keeps an agent, or with `None` every agent, from starting turns, or lets it again. `Ok` means
    /// that this is durable.
    pub async fn set_paused(
        &self,
        agent: Option<AgentName>,
        is_paused: bool,
    ) -> Result<(), JournalError> {
        let mut current = self.pauses.lock().await;
        let mut pauses = current.clone();
        pauses.set(agent, is_paused);
        let json = serde_json::json!(pauses).to_string();
        self.journal.save_fact(PAUSES.into(), json).await?;
        *current = pauses.clone();
        self.supervisor
            .send(SetPauses(pauses))
            .await
            .map_err(JournalError::new)
    }

    /// What the callers have used, for an authority that refuses a task before it stores it.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Passes the gate. Shutdown waits for the pass, so its holder may store things first.
    pub async fn enter(&self, task: &TaskId, purpose: Purpose) -> Result<Pass, Unavailable> {
        self.pass(task, Some(purpose)).await
    }

    /// Passes the gate even while it is closed, for the operator to cancel a task.
    pub async fn enter_as_operator(&self, task: &TaskId) -> Result<Pass, Unavailable> {
        self.pass(task, None).await
    }

    async fn pass(&self, task: &TaskId, purpose: Option<Purpose>) -> Result<Pass, Unavailable> {
        let entry = Enter {
            agent: self.agent.clone(),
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

    /// All that the operator may want to be told of, from now on.
    pub fn alerts(&self) -> broadcast::Receiver<Alert> {
        self.snapshots.alerts.subscribe()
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

    /// Each agent as the supervisor last published it, by name.
    pub fn agents(&self) -> Vec<AgentStatus> {
        self.snapshots.agents()
    }

    /// The supervisor as it last published itself, with the sums over its agents.
    pub fn status(&self) -> SupervisorStatus {
        self.snapshots.supervisor()
    }

    /// The live tasks, by phase. This asks no actor, so it answers even while one is stuck.
    pub fn tasks(&self, limit: usize) -> Vec<Status> {
        self.live_tasks(limit)
            .into_iter()
            .map(|it| it.status)
            .collect()
    }

    /// [`tasks`](Self::tasks), with what a [`Status`] has no room for.
    pub fn live_tasks(&self, limit: usize) -> Vec<LiveTask> {
        self.snapshots.tasks(limit)
    }

    /// How many live tasks are in each phase.
    pub fn phases(&self) -> BTreeMap<Phase, usize> {
        let mut sums = BTreeMap::new();
        for ((_, phase), count) in self.snapshots.phases() {
            *sums.entry(phase).or_default() += count;
        }
        sums
    }

    /// The metrics, for counting events that never reach an actor.
    pub fn metrics(&self) -> &Metrics {
        &self.snapshots.metrics
    }

    /// The metrics in the OpenMetrics text format.
    pub fn render_metrics(&self) -> String {
        self.snapshots
            .metrics
            .render(&self.agents(), &self.snapshots.phases())
    }

    /// A live task as it last published itself.
    pub fn task(&self, id: &TaskId) -> Option<Status> {
        self.live_task(id).map(|it| it.status)
    }

    /// [`task`](Self::task), with what a [`Status`] has no room for.
    pub fn live_task(&self, id: &TaskId) -> Option<LiveTask> {
        self.snapshots.task(id)
    }
}

/// A permit for one request to one task. Shutdown waits for it.
pub struct Pass {
    supervisor: Addr<Supervisor>,
    agent: AgentName,
    task: TaskId,
}

impl Pass {
    /// Hands over the request, and waits until its verdict is durable.
    pub async fn submit(self, request: Request) -> Result<Verdict, Unavailable> {
        self.route(AnyRequest::Task(request)).await
    }

    async fn route(self, request: AnyRequest) -> Result<Verdict, Unavailable> {
        let (answer, verdict) = oneshot::channel();
        self.supervisor.do_send(Route {
            agent: self.agent.clone(),
            task: self.task.clone(),
            request,
            answer,
        });
        verdict.await.unwrap_or(Err(Unavailable::Rebuilding))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.supervisor
            .do_send(Report::PassReturned(self.agent.clone(), self.task.clone()));
    }
}
