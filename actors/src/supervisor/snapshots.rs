//! Where the actors publish snapshots of themselves, for the admin listener to read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::broadcast;

use crate::{
    lifecycle::{Approval, Phase, Status},
    metrics::Metrics,
    model::TaskId,
    ports::Outage,
};

/// For a listener that is slow. A turn has one request at a time.
const NEW_APPROVALS_KEPT: usize = 256;

pub(crate) struct Snapshots {
    pub metrics: Metrics,
    /// Each request once, when it has been journaled.
    pub new_approvals: broadcast::Sender<Approval>,
    supervisor: Mutex<SupervisorStatus>,
    /// Boxed, since half of a tree's slots are empty.
    tasks: Mutex<BTreeMap<TaskId, Box<Status>>>,
    approvals: Mutex<BTreeMap<TaskId, Approval>>,
    awaiting_answers: Mutex<BTreeSet<TaskId>>,
}

/// The supervisor's counts, and the state of its gate.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SupervisorStatus {
    pub gate: Gate,
    pub slots: usize,
    pub running: usize,
    pub queued: usize,
    /// Why the agent is unavailable, and until when new turns are held back.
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
            new_approvals: broadcast::Sender::new(NEW_APPROVALS_KEPT),
            supervisor: Mutex::default(),
            tasks: Mutex::default(),
            approvals: Mutex::default(),
            awaiting_answers: Mutex::default(),
        }
    }

    pub fn supervisor(&self) -> SupervisorStatus {
        lock(&self.supervisor).clone()
    }

    pub fn update_supervisor(&self, change: impl FnOnce(&mut SupervisorStatus)) {
        change(&mut lock(&self.supervisor));
    }

    pub fn tasks(&self, limit: usize) -> Vec<Status> {
        let tasks = lock(&self.tasks);
        let mut all: Vec<&Status> = tasks.values().map(Box::as_ref).collect();
        all.sort_by_key(|task| task.phase);
        all.into_iter().take(limit).cloned().collect()
    }

    pub fn phases(&self) -> BTreeMap<Phase, usize> {
        let mut counts = BTreeMap::new();
        for task in lock(&self.tasks).values() {
            *counts.entry(task.phase).or_default() += 1;
        }
        counts
    }

    /// Every task with an actor, and whether it is idle. Any other will soon read by itself.
    pub fn idleness(&self) -> HashMap<TaskId, bool> {
        let (tasks, awaiting) = (lock(&self.tasks), lock(&self.awaiting_answers));
        let is_idle = |it: &Status| {
            matches!(it.phase, Phase::Parked | Phase::Stopping) || awaiting.contains(&it.task_id)
        };
        let all = tasks.iter();
        all.map(|(id, it)| (id.clone(), is_idle(it))).collect()
    }

    pub fn task(&self, id: &TaskId) -> Option<Status> {
        lock(&self.tasks).get(id).map(|it| Status::clone(it))
    }

    pub fn publish(&self, status: Status) {
        lock(&self.tasks).insert(status.task_id.clone(), status.into());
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
