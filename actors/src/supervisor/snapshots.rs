//! Where the actors publish snapshots of themselves, for the admin listener to read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::broadcast;

use crate::{
    lifecycle::{Approval, Exhausted, Phase, Reason, Status, Task},
    metrics::Metrics,
    model::{AgentName, TaskId},
    ports::Outage,
};

/// For a listener that is slow. An outage that lasts can fail a whole queue at once.
const ALERTS_KEPT: usize = 1024;

pub(crate) struct Snapshots {
    pub metrics: Metrics,
    pub alerts: broadcast::Sender<Alert>,
    gate: Mutex<Gate>,
    agents: Mutex<BTreeMap<AgentName, AgentStatus>>,
    /// Boxed, since half of a tree's slots are empty.
    tasks: Mutex<BTreeMap<TaskId, Box<LiveTask>>>,
    approvals: Mutex<BTreeMap<TaskId, Approval>>,
    awaiting_answers: Mutex<BTreeSet<TaskId>>,
}

/// Something that the operator may want to be told of. Each comes once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Alert {
    /// A request has been journaled, and waits.
    Approval(Approval),
    /// An agent's new turns are held back, since this task's was refused.
    Outage {
        agent: AgentName,
        task: TaskId,
        reason: Reason,
    },
    /// This task has used up a limit of the caller with this handle.
    Budget {
        caller: String,
        task: TaskId,
        cause: Exhausted,
    },
    /// A task's caller has been told that it has failed.
    Failed { agent: AgentName, task: TaskId },
}

/// A task's [`Status`], with what that has no room for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveTask {
    #[serde(flatten)]
    pub status: Status,
    pub agent: AgentName,
    /// Why it is kept out of the queue, if it is.
    pub hold: Option<Exhausted>,
}

/// One agent's counts.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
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
#[derive(Clone, Debug, Default, Serialize)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    #[default]
    Open,
    Closed,
}

impl Snapshots {
    pub fn new(metrics: Metrics) -> Self {
        Self {
            metrics,
            alerts: broadcast::Sender::new(ALERTS_KEPT),
            gate: Mutex::default(),
            agents: Mutex::default(),
            tasks: Mutex::default(),
            approvals: Mutex::default(),
            awaiting_answers: Mutex::default(),
        }
    }

    pub fn alert(&self, alert: Alert) {
        // No one need be listening.
        let _ = self.alerts.send(alert);
    }

    pub fn supervisor(&self) -> SupervisorStatus {
        let gate = *lock(&self.gate);
        let mut sums = SupervisorStatus {
            gate,
            ..SupervisorStatus::default()
        };
        for agent in lock(&self.agents).values() {
            sums.slots = sums.slots.saturating_add(agent.slots);
            sums.running += agent.running;
            sums.queued += agent.queued;
            if sums.outage.is_none() {
                (sums.outage, sums.paused_until) = (agent.outage, agent.retry_at);
            }
            sums.sweep_error = sums.sweep_error.or_else(|| agent.sweep_error.clone());
        }
        sums
    }

    pub fn close_gate(&self) {
        *lock(&self.gate) = Gate::Closed;
    }

    pub fn agents(&self) -> Vec<AgentStatus> {
        lock(&self.agents).values().cloned().collect()
    }

    pub fn update_agents(&self, change: impl FnOnce(&mut BTreeMap<AgentName, AgentStatus>)) {
        change(&mut lock(&self.agents));
    }

    pub fn tasks(&self, limit: usize) -> Vec<LiveTask> {
        let tasks = lock(&self.tasks);
        let mut all: Vec<&LiveTask> = tasks.values().map(Box::as_ref).collect();
        all.sort_by_key(|task| task.status.phase);
        all.into_iter().take(limit).cloned().collect()
    }

    pub fn phases(&self) -> BTreeMap<(AgentName, Phase), usize> {
        let mut counts = BTreeMap::new();
        for task in lock(&self.tasks).values() {
            *counts
                .entry((task.agent.clone(), task.status.phase))
                .or_default() += 1;
        }
        counts
    }

    /// An agent's live tasks, and whether each is idle. Any other will soon read by itself.
    pub fn idleness(&self, agent: &AgentName) -> HashMap<TaskId, bool> {
        let (tasks, awaiting) = (lock(&self.tasks), lock(&self.awaiting_answers));
        let is_idle = |it: &Status| {
            matches!(it.phase, Phase::Parked | Phase::Stopping) || awaiting.contains(&it.task_id)
        };
        let own = tasks.iter().filter(|(_, it)| it.agent == *agent);
        own.map(|(id, it)| (id.clone(), is_idle(&it.status)))
            .collect()
    }

    pub fn task(&self, id: &TaskId) -> Option<LiveTask> {
        lock(&self.tasks).get(id).map(|it| LiveTask::clone(it))
    }

    pub fn publish(&self, task: &Task) {
        let live = LiveTask {
            status: task.status(),
            agent: task.record().agent().clone(),
            hold: task.hold(),
        };
        lock(&self.tasks).insert(task.id().clone(), live.into());
    }

    pub fn withdraw(&self, id: &TaskId) {
        lock(&self.tasks).remove(id);
        self.publish_approval(id, None, false);
    }

    pub fn approvals(&self) -> Vec<Approval> {
        let mut all: Vec<_> = lock(&self.approvals).values().cloned().collect();
        all.sort_by_key(|approval| approval.expires_at);
        all
    }

    pub fn publish_approval(&self, id: &TaskId, approval: Option<Approval>, awaits_answer: bool) {
        match awaits_answer {
            true => lock(&self.awaiting_answers).insert(id.clone()),
            false => lock(&self.awaiting_answers).remove(id),
        };
        match approval {
            Some(approval) => lock(&self.approvals).insert(id.clone(), approval),
            None => lock(&self.approvals).remove(id),
        };
    }
}

/// A snapshot is whole after any panic, so poisoning means nothing here.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
