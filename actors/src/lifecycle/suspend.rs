//! A task that only waits in the queue can leave memory: little of it is not in its record.

use jiff::Timestamp;

use super::{Blocker, Claim, Effect, Policy, Record, Slot, Task};
use crate::model::TaskId;

/// What a suspended task needs beside its record.
#[derive(Debug)]
pub struct Suspension {
    next_tick: Option<Timestamp>,
    pub(crate) blocker: Blocker,
}

impl Suspension {
    /// When the task must be resumed, if nothing has come for it by then.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.next_tick
    }
}

impl Task {
    /// `None` unless the task does nothing but wait for a slot. It keeps its entry meanwhile.
    pub(super) fn suspension(&self) -> Option<Suspension> {
        let only_waits = self.slot.is_ready_in_queue()
            && self.reads.is_idle()
            && self.sends.is_idle()
            && !self.progress.is_summarizing()
            && self.record.outbox.is_empty()
            && self.record.delegations.iter().next().is_none();
        only_waits.then(|| Suspension {
            next_tick: self.progress.next_tick,
            blocker: self.blocker.clone(),
        })
    }

    /// The task as it was when it gave this suspension.
    pub(crate) fn resume(
        id: TaskId,
        record: Record,
        policy: Policy,
        suspension: Suspension,
    ) -> Self {
        let mut task = Self::new(id, record, policy);
        // A record that had to be rebuilt is no longer the one that was verified.
        task.reads.verified = !task.record.is_given_up;
        task.reads.wanted = task.record.is_given_up;
        task.progress.next_tick = suspension.next_tick;
        task.blocker = suspension.blocker;
        match task.queue_entry() {
            Some(entry) => task.slot = Slot::queued(entry),
            // A rebuilt record wants no entry, and must take back the one that it had.
            None => task.perform(Effect::Claim(Claim::default())),
        }
        task
    }
}
