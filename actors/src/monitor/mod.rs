//! Where the actors publish snapshots of themselves. Reading these asks no actor, so it works even
//! while one is stuck. No decision is made from them.

mod metrics;

use std::collections::BTreeMap;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

pub use self::metrics::Metrics;
use crate::{
    journal::Journal,
    lifecycle::{Approval, OutageReason, Phase, Status},
    model::{AgentName, Exhausted, Limit, Outage, TaskId},
};

/// For a listener that is slow. An outage that lasts can fail a whole queue at once.
const ALERTS_KEPT: usize = 1024;

/// The actors, as they last showed themselves.
pub struct Monitor {
    pub metrics: Metrics,
    alerts: broadcast::Sender<Alert>,
    supervisor: Mutex<(Gate, Vec<AgentStatus>)>,
    /// Boxed, since half of a tree's slots are empty.
    tasks: Mutex<BTreeMap<TaskId, Box<Status>>>,
}

/// Something that the operator may want to be told of. Each comes once.
#[derive(Clone, Debug)]
pub enum Alert {
    /// A request has been journaled, and waits.
    Approval(Approval),
    /// An agent's new turns are held back, since this task's was refused.
    Outage {
        agent: AgentName,
        task: TaskId,
        reason: OutageReason,
    },
    /// This task has used up a limit of the caller with this handle.
    Budget {
        caller: String,
        task: TaskId,
        cause: Exhausted,
    },
    /// This task's caller has a limit, toward which its agent has reported nothing.
    Unmetered {
        agent: AgentName,
        task: TaskId,
        limit: Limit,
    },
    /// A task's caller has been told that it has failed.
    Failed {
        agent: AgentName,
        task: TaskId,
    },
    Completed {
        agent: AgentName,
        task: TaskId,
    },
    /// A task waits for its caller's answer.
    Question {
        agent: AgentName,
        task: TaskId,
    },
}

/// One agent's counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AgentStatus {
    pub name: AgentName,
    pub slots: usize,
    pub running: usize,
    pub queued: usize,
    /// By the operator.
    pub paused: bool,
    /// Why it is unavailable, and until when new turns are held back for that.
    pub outage: Option<Outage>,
    pub retry_at: Option<Timestamp>,
    /// Why the last sweep could not list its tasks.
    pub sweep_error: Option<String>,
}

/// The supervisor's counts, and the state of its gate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SupervisorStatus {
    pub gate: Gate,
    pub slots: usize,
    pub running: usize,
    pub queued: usize,
    /// Why an agent is unavailable, and until when its new turns are held back.
    pub outage: Option<Outage>,
    pub paused_until: Option<Timestamp>,
    /// Why the last sweep could not list the authority's tasks.
    pub sweep_error: Option<String>,
}

/// Whether new requests are taken. It closes at shutdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    #[default]
    Open,
    Closed,
}

impl Monitor {
    pub(crate) fn new(journal: &Journal) -> Self {
        Self {
            metrics: Metrics::new(journal.commit_metrics()),
            alerts: broadcast::Sender::new(ALERTS_KEPT),
            supervisor: Mutex::default(),
            tasks: Mutex::default(),
        }
    }

    /// All that the operator may want to be told of, from now on.
    pub fn alerts(&self) -> broadcast::Receiver<Alert> {
        self.alerts.subscribe()
    }

    /// Whether new requests are taken.
    pub fn gate(&self) -> Gate {
        self.supervisor.lock().0
    }

    /// Each agent, by name.
    pub fn agents(&self) -> Vec<AgentStatus> {
        self.supervisor.lock().1.clone()
    }

    /// The sums over the agents.
    pub fn supervisor(&self) -> SupervisorStatus {
        let mut sums = SupervisorStatus {
            gate: self.gate(),
            ..SupervisorStatus::default()
        };
        for agent in self.agents() {
            sums.slots = sums.slots.saturating_add(agent.slots);
            sums.running += agent.running;
            sums.queued += agent.queued;
            if sums.outage.is_none() {
                (sums.outage, sums.paused_until) = (agent.outage, agent.retry_at);
            }
            sums.sweep_error = sums.sweep_error.or(agent.sweep_error);
        }
        sums
    }

    /// The live tasks, by phase.
    pub fn tasks(&self, limit: usize) -> Vec<Status> {
        let tasks = self.tasks.lock();
        let mut all: Vec<&Status> = tasks.values().map(Box::as_ref).collect();
        all.sort_by_key(|task| task.phase);
        all.into_iter().take(limit).cloned().collect()
    }

    /// `None` unless the task is live.
    pub fn task(&self, id: &TaskId) -> Option<Status> {
        self.tasks.lock().get(id).map(|task| Status::clone(task))
    }

    /// How many live tasks are in each phase.
    pub fn phases(&self) -> BTreeMap<Phase, usize> {
        self.count_by(|task| task.phase)
    }

    /// The requests that wait for a decision, the oldest first.
    pub fn approvals(&self) -> Vec<Approval> {
        let mut all: Vec<_> = self
            .tasks
            .lock()
            .values()
            .filter_map(|task| task.approval.as_deref().cloned())
            .collect();
        all.sort_by_key(|approval| approval.expires_at);
        all
    }

    /// The metrics in the OpenMetrics text format.
    pub fn render_metrics(&self) -> String {
        let live = self.count_by(|task| (task.agent.clone(), task.phase));
        self.metrics.render(&self.agents(), &live)
    }

    pub(crate) fn alert(&self, alert: Alert) {
        // No one need be listening.
        let _ = self.alerts.send(alert);
    }

    pub(crate) fn publish_supervisor(&self, gate: Gate, agents: Vec<AgentStatus>) {
        *self.supervisor.lock() = (gate, agents);
    }

    pub(crate) fn publish(&self, task: Status) {
        self.tasks.lock().insert(task.task_id.clone(), task.into());
    }

    pub(crate) fn withdraw(&self, id: &TaskId) {
        self.tasks.lock().remove(id);
    }

    fn count_by<K: Ord>(&self, key: impl Fn(&Status) -> K) -> BTreeMap<K, usize> {
        let mut counts = BTreeMap::new();
        for task in self.tasks.lock().values() {
            *counts.entry(key(task)).or_default() += 1;
        }
        counts
    }
}
