//! Where the actors publish snapshots of themselves, for the admin listener to read.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    lifecycle::{Phase, Status},
    metrics::Metrics,
    model::TaskId,
    ports::Outage,
};

pub(crate) struct Snapshots {
    pub metrics: Metrics,
    supervisor: Mutex<SupervisorStatus>,
    /// Boxed, since half of a tree's slots are empty.
    tasks: Mutex<BTreeMap<TaskId, Box<Status>>>,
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
            supervisor: Mutex::default(),
            tasks: Mutex::default(),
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

    pub fn phase_of_each(&self) -> HashMap<TaskId, Phase> {
        let tasks = lock(&self.tasks);
        tasks
            .iter()
            .map(|(id, it)| (id.clone(), it.phase))
            .collect()
    }

    pub fn task(&self, id: &TaskId) -> Option<Status> {
        lock(&self.tasks).get(id).map(|it| Status::clone(it))
    }

    pub fn publish(&self, status: Status) {
        lock(&self.tasks).insert(status.task_id.clone(), status.into());
    }

    pub fn withdraw(&self, id: &TaskId) {
        lock(&self.tasks).remove(id);
    }
}

/// A snapshot is whole after any panic, so poisoning means nothing here.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
