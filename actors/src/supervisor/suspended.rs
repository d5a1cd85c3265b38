//! Unfinished tasks that have no actor, which keeps a long queue small.

use std::collections::{BTreeSet, HashMap, VecDeque};

use jiff::Timestamp;

use crate::{
    lifecycle::{Exhausted, Notice, Suspension},
    model::TaskId,
};

#[derive(Default)]
pub(super) struct Suspended {
    /// `None` for a task that this process has yet to load.
    tasks: HashMap<TaskId, Option<Suspension>>,
    deadlines: BTreeSet<(Timestamp, TaskId)>,
    /// What each task has yet to be told of an outage.
    notices: HashMap<TaskId, Option<Notice>>,
    /// Those to be loaded or told, oldest first. Some may have had an actor since.
    backlog: VecDeque<TaskId>,
}

impl Suspended {
    pub fn contains(&self, task: &TaskId) -> bool {
        self.tasks.contains_key(task)
    }

    pub fn insert(&mut self, task: TaskId, suspension: Suspension) {
        let deadline = suspension.deadline();
        self.deadlines.extend(deadline.map(|at| (at, task.clone())));
        self.tasks.insert(task, Some(suspension));
    }

    pub fn load_later(&mut self, task: TaskId) {
        self.tasks.insert(task.clone(), None);
        self.backlog.push_back(task);
    }

    /// A newer notice replaces one that has not been delivered.
    pub fn tell_later(&mut self, task: TaskId, notice: Option<Notice>) {
        if self.notices.insert(task.clone(), notice).is_none() {
            self.backlog.push_back(task);
        }
    }

    /// A task that has yet to be loaded has claimed nothing, and so has no hold.
    pub fn set_hold(&mut self, task: &TaskId, hold: Option<Exhausted>) {
        if let Some(Some(suspension)) = self.tasks.get_mut(task) {
            suspension.set_hold(hold);
            if hold.is_some() {
                // It is older than the hold, and would bring the outage back.
                self.notices.remove(task);
            }
        }
    }

    pub fn take_notice(&mut self, task: &TaskId) -> Option<Option<Notice>> {
        self.notices.remove(task)
    }

    /// Forgets the task, and gives its suspension if it has one.
    pub fn remove(&mut self, task: &TaskId) -> Option<Suspension> {
        let suspension = self.tasks.remove(task)??;
        if let Some(deadline) = suspension.deadline() {
            self.deadlines.remove(&(deadline, task.clone()));
        }
        Some(suspension)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let at_once = self.backlog.front().map(|_| Timestamp::MIN);
        at_once.or(self.deadlines.first().map(|(at, _)| *at))
    }

    /// A task to give an actor: one from the backlog, or else one whose deadline has come.
    pub fn next_due(&mut self, now: Timestamp) -> Option<TaskId> {
        while let Some(task) = self.backlog.pop_front() {
            if matches!(self.tasks.get(&task), Some(None)) || self.notices.contains_key(&task) {
                return Some(task);
            }
        }
        let (_, task) = self.deadlines.first().filter(|(at, _)| *at <= now)?;
        Some(task.clone())
    }

    pub fn into_tasks(self) -> impl Iterator<Item = TaskId> {
        self.tasks.into_keys()
    }
}
