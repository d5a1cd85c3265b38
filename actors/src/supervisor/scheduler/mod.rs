//! Who runs next. Pure, like the lifecycle.
//!
//! A context runs one turn at a time, oldest first. Between contexts, a free slot goes to the
//! caller with the fewest turns running, and then to the one served longest ago.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;

use crate::{
    lifecycle::{Claim, Outlook, Place},
    model::{CallerId, ContextId, TaskId},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type LineKey = (CallerId, ContextId);
type Position = (Timestamp, TaskId);

#[derive(Debug)]
pub struct Scheduler {
    slots: usize,
    first_pause: Duration,
    lines: HashMap<LineKey, Line>,
    callers: BTreeMap<CallerId, Share>,
    waiting: BTreeMap<TaskId, Place>,
    running: HashMap<TaskId, LineKey>,
    /// Lines that have a task waiting and none running.
    free_lines: usize,
    grants: u64,
    pause: Option<Pause>,
}

/// One caller's context.
#[derive(Debug, Default)]
struct Line {
    busy: bool,
    /// Whether each waiting task is ready.
    tasks: BTreeMap<Position, bool>,
}

#[derive(Debug, Default)]
struct Share {
    running: usize,
    last_grant: u64,
    /// The ready tasks at the front of the caller's free lines.
    eligible: BTreeSet<Position>,
}

#[derive(Clone, Copy, Debug)]
struct Pause {
    length: Duration,
    until: Timestamp,
}

impl Scheduler {
    pub fn new(slots: usize, first_pause: Duration) -> Self {
        Self {
            slots,
            first_pause,
            lines: HashMap::new(),
            callers: BTreeMap::new(),
            waiting: BTreeMap::new(),
            running: HashMap::new(),
            free_lines: 0,
            grants: 0,
            pause: None,
        }
    }

    pub fn claim(&mut self, task: &TaskId, claim: Claim, now: Timestamp) -> Outlook {
        if let Some(old) = self.waiting.remove(task) {
            self.change_line(&key(&old), |line| {
                line.tasks.remove(&(old.since, task.clone()));
            });
        }
        if claim.release
            && let Some(key) = self.running.remove(task)
        {
            self.callers.entry(key.0.clone()).or_default().running -= 1;
            self.change_line(&key, |line| line.busy = false);
        }
        // A claim can cross with a grant. The task will then claim again, releasing it.
        let Some(place) = claim.place.filter(|_| !self.running.contains_key(task)) else {
            return Outlook::Starting;
        };
        let position = (place.since, task.clone());
        let is_next = self.change_line(&key(&place), |line| {
            line.tasks.insert(position.clone(), place.ready);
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
        let shares = self
            .callers
            .values_mut()
            .filter(|share| !share.eligible.is_empty());
        let share =
            shares.min_by_key(|s| (s.running, s.last_grant, s.eligible.first().cloned()))?;
        let position = share.eligible.first()?.clone();
        let (task, place) = self.waiting.remove_entry(&position.1)?;
        self.grants += 1;
        share.running += 1;
        share.last_grant = self.grants;
        self.change_line(&key(&place), |line| {
            line.tasks.remove(&position);
            line.busy = true;
        });
        self.running.insert(task.clone(), key(&place));
        Some(task)
    }

    /// Holds back new turns because the agent is unavailable, for longer each time in a row.
    pub fn pause(&mut self, now: Timestamp) -> Timestamp {
        let length = match self.pause {
            Some(pause) if now < pause.until => return pause.until,
            Some(pause) if now < pause.until + LONGEST_PAUSE * 5 => {
                (pause.length * 2).min(LONGEST_PAUSE)
            }
            Some(_) | None => self.first_pause,
        };
        self.pause
            .insert(Pause {
                length,
                until: now + length,
            })
            .until
    }

    pub fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.pause
            .map(|pause| pause.until)
            .filter(|until| now < *until)
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &TaskId> {
        self.waiting.keys()
    }

    /// How many tasks must wait for a turn to end, if `newcomers` more join in new contexts.
    pub fn queued(&self, newcomers: usize, now: Timestamp) -> usize {
        self.waiting.len() + newcomers - self.free_slots(now).min(self.free_lines + newcomers)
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

impl Line {
    fn next(&self) -> Option<(&Position, &bool)> {
        self.tasks.first_key_value().filter(|_| !self.busy)
    }
}

fn key(place: &Place) -> LineKey {
    (place.caller.clone(), place.context.clone())
}

#[cfg(test)]
mod tests;
