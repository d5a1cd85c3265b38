//! Who runs next. Pure, like the lifecycle.
//!
//! A context runs one turn at a time, oldest first. Between contexts, a free slot goes to the
//! caller with the fewest turns running, and then to the one served longest ago. During an
//! outage, those that have not been refused come first.

mod outage;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use jiff::Timestamp;

use self::outage::{Outages, RefusedTurn};
use crate::{
    lifecycle::{Advice, Availability, Claim, Notice, Policy, QueueEntry, StartEstimate},
    model::{CallerId, ContextId, TaskId},
};

type ContextKey = (CallerId, ContextId);
type Position = (Timestamp, TaskId);

/// Decides which waiting task gets the next free slot. It has no clock and no I/O.
#[derive(Debug)]
pub struct Scheduler {
    slots: usize,
    queues: HashMap<ContextKey, ContextQueue>,
    callers: BTreeMap<CallerId, CallerState>,
    waiting: BTreeMap<TaskId, QueueEntry>,
    running: BTreeMap<TaskId, ContextKey>,
    /// Contexts that have a task waiting and none running.
    free_contexts: usize,
    grants: u64,
    outages: Outages,
}

/// One caller's context.
#[derive(Debug, Default)]
struct ContextQueue {
    busy: bool,
    /// In order, with whether each is ready. Most queues have one, for which a tree is ten times as large.
    tasks: VecDeque<(Position, bool)>,
}

#[derive(Debug, Default)]
struct CallerState {
    running: usize,
    last_grant: u64,
    /// The ready tasks at the front of the caller's free contexts.
    eligible: BTreeSet<Position>,
}

impl Scheduler {
    /// A scheduler with this many slots, and these limits on outages.
    pub fn new(slots: usize, policy: &Policy) -> Self {
        Self {
            slots,
            queues: HashMap::new(),
            callers: BTreeMap::new(),
            waiting: BTreeMap::new(),
            running: BTreeMap::new(),
            free_contexts: 0,
            grants: 0,
            outages: Outages::new(*policy),
        }
    }

    /// Turns that run keep their slots, even if there are now fewer.
    pub(crate) fn set_limits(&mut self, slots: usize, policy: &Policy) {
        self.slots = slots;
        self.outages.policy = *policy;
    }

    /// Replaces a task's claim, and says whether it can start at once.
    pub fn claim(&mut self, task: &TaskId, claim: Claim, now: Timestamp) -> StartEstimate {
        if let Some(old) = self.waiting.remove(task) {
            self.change_queue(&key(&old), |queue| {
                queue.remove(&(old.since, task.clone()));
            });
        }
        if claim.release
            && let Some(key) = self.running.remove(task)
        {
            self.callers.entry(key.0.clone()).or_default().running -= 1;
            self.change_queue(&key, |queue| queue.busy = false);
        }
        // A claim can cross with a grant. The task will then claim again, releasing it.
        if self.running.contains_key(task) {
            return StartEstimate::Starting;
        }
        let Some(entry) = claim.entry else {
            self.outages.forget(task);
            // With no turn left to try, nothing would ever show that the outage is over.
            if self.queues.is_empty() {
                self.outages.end();
            }
            return StartEstimate::Starting;
        };
        let position = (entry.since, task.clone());
        let is_next = self.change_queue(&key(&entry), |queue| {
            queue.insert(position.clone(), entry.ready);
            queue.next().is_some_and(|(next, _)| *next == position)
        });
        self.waiting.insert(task.clone(), entry);
        if is_next && self.free_contexts <= self.free_slots(now) {
            StartEstimate::Starting
        } else {
            StartEstimate::Queued
        }
    }

    /// Gives a slot to the task that should have it, if there are both.
    pub fn grant(&mut self, now: Timestamp) -> Option<TaskId> {
        if self.free_slots(now) == 0 {
            return None;
        }
        let outages = &self.outages;
        let candidates = self.callers.values_mut().filter_map(|caller| {
            let (refused_at, position) = caller.next(outages, now)?;
            let rank = (
                refused_at,
                caller.running,
                caller.last_grant,
                position.clone(),
            );
            Some((rank, caller))
        });
        let ((.., position), caller) = candidates.min_by(|(a, _), (b, _)| a.cmp(b))?;
        let (task, entry) = self.waiting.remove_entry(&position.1)?;
        self.grants += 1;
        caller.running += 1;
        caller.last_grant = self.grants;
        self.change_queue(&key(&entry), |queue| {
            queue.remove(&position);
            queue.busy = true;
        });
        self.running.insert(task.clone(), key(&entry));
        self.outages.note_start(now);
        Some(task)
    }

    /// From when on a refusal of the task's next turn may be the fault of its conversation.
    pub fn suspects_conversation_from(&self, task: &TaskId, now: Timestamp) -> Timestamp {
        self.outages.suspects_conversation_from(task, now)
    }

    /// Gives a task the slot and the context that it had before it was loaded, unless it still has them.
    pub fn occupy(&mut self, task: &TaskId, caller: &CallerId, context: &ContextId) {
        if self.is_running(task) {
            return;
        }
        let key = (caller.clone(), context.clone());
        self.callers.entry(caller.clone()).or_default().running += 1;
        self.change_queue(&key, |queue| queue.busy = true);
        self.running.insert(task.clone(), key);
    }

    /// Takes what a task's turn has shown about the agent, and says whom to tell what.
    pub fn report(
        &mut self,
        task: &TaskId,
        availability: Availability,
        now: Timestamp,
    ) -> Vec<(TaskId, Option<Notice>)> {
        let Availability::Refused { reason, worked_for } = availability else {
            if availability == Availability::Finished {
                self.outages.forget(task);
            }
            return self.end_outage(now);
        };
        let Some(queue) = self.running.get(task) else {
            return Vec::new();
        };
        let before = self.notice();
        let refusal = RefusedTurn {
            task,
            queue,
            reason,
            worked_for,
        };
        let fails_alone = self.outages.refuse(refusal, now);
        let waiting = self
            .queues
            .iter()
            .filter(|(_, queue)| !queue.tasks.is_empty());
        let advice = match self.outages.is_past_limit(waiting.map(|(key, _)| key), now) {
            true => Advice::FailIfWaitedLong,
            false => Advice::Wait,
        };
        let notice = self.outages.notice(advice);
        let others = self.waiting.keys().filter(|_| notice != before);
        let mut told: Vec<_> = others.map(|other| (other.clone(), notice)).collect();
        let own_advice = if fails_alone { Advice::Fail } else { advice };
        told.push((task.clone(), self.outages.notice(own_advice)));
        told
    }

    /// The outage that a task which joins the queue is to be told of.
    pub fn notice(&self) -> Option<Notice> {
        self.outages.notice(Advice::Wait)
    }

    /// Until when an outage holds back every new turn.
    pub fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.outages.paused_until(now)
    }

    /// When a task that is held back may be granted a slot.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.outages.next_deadline(now)
    }

    /// How many slots are taken.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// The tasks that have a place in the queue.
    pub fn entries(&self) -> impl Iterator<Item = (&TaskId, &QueueEntry)> {
        self.waiting.iter()
    }

    /// The tasks that have a slot.
    pub fn holders(&self) -> impl Iterator<Item = &TaskId> {
        self.running.keys()
    }

    /// Whether the task has a slot.
    pub fn is_running(&self, task: &TaskId) -> bool {
        self.running.contains_key(task)
    }

    /// How many tasks must wait for a turn to end, if `newcomers` more join in new contexts.
    pub fn queued(&self, newcomers: usize, now: Timestamp) -> usize {
        self.waiting.len() + newcomers - self.free_slots(now).min(self.free_contexts + newcomers)
    }

    fn end_outage(&mut self, now: Timestamp) -> Vec<(TaskId, Option<Notice>)> {
        if !self.outages.end() {
            return Vec::new();
        }
        let all = self.waiting.keys().chain(self.running.keys());
        let free = all.filter(|task| self.outages.held_until(task, now).is_none());
        free.map(|task| (task.clone(), None)).collect()
    }

    fn free_slots(&self, now: Timestamp) -> usize {
        match self.paused_until(now) {
            Some(_) => 0,
            None => self.slots.saturating_sub(self.running.len()),
        }
    }

    /// Changes a queue, and keeps what is derived from it true.
    fn change_queue<T>(
        &mut self,
        key: &ContextKey,
        change: impl FnOnce(&mut ContextQueue) -> T,
    ) -> T {
        let queue = self.queues.entry(key.clone()).or_default();
        // An idle caller is forgotten, and comes back just ahead of the one served last. At the
        // very front, callers who send one task at a time would starve one with a backlog.
        let caller = self
            .callers
            .entry(key.0.clone())
            .or_insert_with(|| CallerState {
                last_grant: self.grants.saturating_sub(1),
                ..CallerState::default()
            });
        if let Some((position, _)) = queue.next() {
            self.free_contexts -= 1;
            caller.eligible.remove(position);
        }
        let result = change(queue);
        if let Some((position, ready)) = queue.next() {
            self.free_contexts += 1;
            caller.eligible.extend(ready.then(|| position.clone()));
        } else if !queue.busy {
            self.queues.remove(key);
        }
        if caller.running == 0 && caller.eligible.is_empty() {
            self.callers.remove(&key.0);
        }
        result
    }
}

impl CallerState {
    /// The oldest task that has not been refused, or else the one refused longest ago, and when.
    fn next(&self, outages: &Outages, now: Timestamp) -> Option<(Option<Timestamp>, &Position)> {
        let mut free = (self.eligible.iter())
            .filter(|(_, task)| outages.held_until(task, now).is_none())
            .map(|position| (outages.last_refusal(&position.1), position));
        let refused = free.clone();
        free.find(|(refused_at, _)| refused_at.is_none())
            .or_else(|| refused.min())
    }
}

impl ContextQueue {
    fn next(&self) -> Option<&(Position, bool)> {
        self.tasks.front().filter(|_| !self.busy)
    }

    fn insert(&mut self, position: Position, is_ready: bool) {
        self.tasks.reserve_exact(usize::from(self.tasks.is_empty()));
        let index = self.tasks.partition_point(|(other, _)| *other < position);
        self.tasks.insert(index, (position, is_ready));
    }

    fn remove(&mut self, position: &Position) {
        if let Ok(index) = self.tasks.binary_search_by_key(&position, |(it, _)| it) {
            self.tasks.remove(index);
        }
    }
}

fn key(entry: &QueueEntry) -> ContextKey {
    (entry.caller.clone(), entry.context.clone())
}

#[cfg(test)]
mod tests;
