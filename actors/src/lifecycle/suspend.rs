//! A task that only waits in the queue can leave memory: little of it is not in its record.

use jiff::Timestamp;

use super::{Exhausted, Policy, Record, Task, outage::Heard};
use crate::model::TaskId;

/// What a suspended task needs beside its record.
#[derive(Debug)]
pub struct Suspension {
    next_tick: Option<Timestamp>,
    outage: Option<Box<Heard>>,
    hold: Option<Box<Exhausted>>,
}

impl Suspension {
    /// When the task must be resumed, if nothing has come for it by then.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.next_tick
    }

    /// What [`Input::Held`](super::Input::Held) does to a task in memory.
    pub(crate) fn set_hold(&mut self, hold: Option<Exhausted>) {
        self.outage.take_if(|_| hold.is_some());
        self.hold = hold.map(Box::new);
    }
}

impl Task {
    /// `None` unless the task does nothing but wait for a slot. It keeps its place meanwhile.
    pub fn suspension(&self) -> Option<Suspension> {
        let only_waits = self.turns.is_ready_in_line()
            && self.reads.is_idle()
            && self.sends.is_idle()
            && !self.progress.is_summarizing()
            && self.record.outbox.is_empty()
            && self.record.delegations.is_empty();
        only_waits.then(|| Suspension {
            next_tick: self.progress.next_tick,
            outage: self.outage.map(Box::new),
            hold: self.hold.map(Box::new),
        })
    }

    /// The task as it was when it gave this suspension.
    pub fn resume(id: TaskId, record: Record, policy: Policy, suspension: Suspension) -> Self {
        let mut task = Self::new(id, record, policy);
        // A record that had to be rebuilt is no longer the one that was verified.
        task.reads.verified = !task.record.is_given_up;
        task.reads.wanted = task.record.is_given_up;
        task.progress.next_tick = suspension.next_tick;
        task.outage = suspension.outage.map(|heard| *heard);
        task.hold = suspension.hold.map(|hold| *hold);
        task.recall_place();
        task
    }
}
