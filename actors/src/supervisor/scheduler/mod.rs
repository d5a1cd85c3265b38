//! Who runs next. Pure, like the lifecycle.
//!
//! A context runs one turn at a time, oldest first. Between contexts, a free slot goes to the
//! caller with the fewest turns running, and then to the one served longest ago. During an
//! outage, those that have not been refused come first.

mod outage;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;

use self::outage::{Outages, Refusal};
use crate::{
    lifecycle::{Advice, Availability, Claim, Notice, Outlook, Place, Policy, Reason},
    model::{CallerId, ContextId, TaskId},
    ports::Outage,
};

type LineKey = (CallerId, ContextId);
type Position = (Timestamp, TaskId);

/// Decides which waiting task gets the next free slot. It has no clock and no I/O.
#[derive(Debug)]
pub struct Scheduler {
    slots: usize,
    lines: HashMap<LineKey, Line>,
    callers: BTreeMap<CallerId, Share>,
    waiting: BTreeMap<TaskId, Place>,
    running: HashMap<TaskId, LineKey>,
    /// Lines that have a task waiting and none running.
    free_lines: usize,
    grants: u64,
    outages: Outages,
}

/// One caller's context.
#[derive(Debug, Default)]
struct Line {
    busy: bool,
    /// In order, with whether each is ready. Most lines have one, for which a tree is ten times as large.
    tasks: VecDeque<(Position, bool)>,
}

#[derive(Debug, Default)]
struct Share {
    running: usize,
    last_grant: u64,
    /// The ready tasks at the front of the caller's free lines.
    eligible: BTreeSet<Position>,
}

impl Scheduler {
    /// A scheduler with this many slots, which pauses for `first_pause` at the start of an outage.
    pub fn new(slots: usize, first_pause: Duration) -> Self {
        Self {
            slots,
            lines: HashMap::new(),
            callers: BTreeMap::new(),
            waiting: BTreeMap::new(),
            running: HashMap::new(),
            free_lines: 0,
            grants: 0,
            outages: Outages::new(first_pause),
        }
    }

    /// A scheduler that also says when an outage has lasted too long. A usage limit that resets
    /// within `usage_limit` is waited out.
    pub fn with_limits(slots: usize, policy: &Policy, usage_limit: Duration) -> Self {
        let mut scheduler = Self::new(slots, policy.retry);
        scheduler.set_limits(slots, policy, usage_limit);
        scheduler
    }

    /// Turns that run keep their slots, even if there are now fewer.
    pub(crate) fn set_limits(&mut self, slots: usize, policy: &Policy, usage_limit: Duration) {
        self.slots = slots;
        self.outages.set_limits(policy, usage_limit);
    }

    /// Replaces a task's claim, and says whether it can start at once.
    pub fn claim(&mut self, task: &TaskId, claim: Claim, now: Timestamp) -> Outlook {
        if let Some(old) = self.waiting.remove(task) {
            self.change_line(&key(&old), |line| {
                line.remove(&(old.since, task.clone()));
            });
        }
        if claim.release
            && let Some(key) = self.running.remove(task)
        {
            self.callers.entry(key.0.clone()).or_default().running -= 1;
            self.change_line(&key, |line| line.busy = false);
        }
        // A claim can cross with a grant. The task will then claim again, releasing it.
        if self.running.contains_key(task) {
            return Outlook::Starting;
        }
        let Some(place) = claim.place else {
            self.outages.forget(task);
            // With no turn left to try, nothing would ever show that the outage is over.
            if self.lines.is_empty() {
                self.outages.end();
            }
            return Outlook::Starting;
        };
        let position = (place.since, task.clone());
        let is_next = self.change_line(&key(&place), |line| {
            line.insert(position.clone(), place.ready);
            line.next().is_some_and(|(next, _)| *next == position)
        });
        self.waiting.insert(task.clone(), place);
        if is_next && self.free_lines <= self.free_slots(now) {
            Outlook::Starting
        } else {
            Outlook::Queued
        }
    }

    /// Gives a slot to the task that should have it, if there are both.
    pub fn grant(&mut self, now: Timestamp) -> Option<TaskId> {
        if self.free_slots(now) == 0 {
            return None;
        }
        let outages = &self.outages;
        let candidates = self.callers.values_mut().filter_map(|share| {
            let (refused_at, position) = share.next(outages, now)?;
            let rank = (
                refused_at,
                share.running,
                share.last_grant,
                position.clone(),
            );
            Some((rank, share))
        });
        let ((.., position), share) = candidates.min_by(|(a, _), (b, _)| a.cmp(b))?;
        let (task, place) = self.waiting.remove_entry(&position.1)?;
        self.grants += 1;
        share.running += 1;
        share.last_grant = self.grants;
        self.change_line(&key(&place), |line| {
            line.remove(&position);
            line.busy = true;
        });
        self.running.insert(task.clone(), key(&place));
        self.outages.note_start(now);
        Some(task)
    }

    /// Gives a task the slot and the context that its attempt had under an earlier onit.
    pub fn occupy(&mut self, task: &TaskId, caller: &CallerId, context: &ContextId) {
        let key = (caller.clone(), context.clone());
        self.callers.entry(caller.clone()).or_default().running += 1;
        self.change_line(&key, |line| line.busy = true);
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
        let Some(line) = self.running.get(task) else {
            return Vec::new();
        };
        let before = self.notice();
        let refusal = Refusal {
            task,
            line,
            reason,
            worked_for,
        };
        let fails_alone = self.outages.refuse(refusal, now);
        let waiting = self.lines.iter().filter(|(_, line)| !line.tasks.is_empty());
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

    /// The outage that a task which joins the line is to be told of.
    pub fn notice(&self) -> Option<Notice> {
        self.outages.notice(Advice::Wait)
    }

    /// Holds back new turns, for longer each time in a row. [`report`](Self::report) does that
    /// too, and can tell an outage from one task's trouble.
    pub fn pause(&mut self, now: Timestamp) -> Timestamp {
        let (cause, resets_at) = (Outage::ServiceDown, None);
        self.outages.pause(Reason { cause, resets_at }, now)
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
    pub fn waiting(&self) -> impl Iterator<Item = &TaskId> {
        self.waiting.keys()
    }

    pub(super) fn places(&self) -> impl Iterator<Item = (&TaskId, &Place)> {
        self.waiting.iter()
    }

    pub(super) fn is_running(&self, task: &TaskId) -> bool {
        self.running.contains_key(task)
    }

    /// How many tasks must wait for a turn to end, if `newcomers` more join in new contexts.
    pub fn queued(&self, newcomers: usize, now: Timestamp) -> usize {
        self.waiting.len() + newcomers - self.free_slots(now).min(self.free_lines + newcomers)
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

    /// Changes a line, and keeps what is derived from it true.
    fn change_line<T>(&mut self, key: &LineKey, change: impl FnOnce(&mut Line) -> T) -> T {
        let line = self.lines.entry(key.clone()).or_default();
        // An idle caller is forgotten, and comes back just ahead of the one served last. At the
        // very front, callers who send one task at a time would starve one with a backlog.
        let share = self.callers.entry(key.0.clone()).or_insert_with(|| Share {
            last_grant: self.grants.saturating_sub(1),
            ..Share::default()
        });
        if let Some((position, _)) = line.next() {
            self.free_lines -= 1;
            share.eligible.remove(position);
        }
        let result = change(line);
        if let Some((position, ready)) = line.next() {
            self.free_lines += 1;
            share.eligible.extend(ready.then(|| position.clone()));
        } else if !line.busy {
            self.lines.remove(key);
        }
        if share.running == 0 && share.eligible.is_empty() {
            self.callers.remove(&key.0);
        }
        result
    }
}

impl Share {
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

impl Line {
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

fn key(place: &Place) -> LineKey {
    (place.caller.clone(), place.context.clone())
}

#[cfg(test)]
mod tests;
