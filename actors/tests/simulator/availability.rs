//! The referee's own account of one agent, and the rules about its queue and its outages.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use onit_actors::{lifecycle::*, model::*};

use crate::{Judged, budgets::Budgets, world::USAGE_LIMIT};

type Conversation = (CallerId, ContextId);

/// What the model worker has shown, whatever onit makes of it.
#[derive(Clone, Copy)]
pub enum Evidence {
    Good,
    Refused { resets_at: Option<Timestamp> },
}

/// It ends with the process, as the outage does.
#[derive(Default)]
pub struct Agent {
    waiting: BTreeMap<TaskId, QueueEntry>,
    /// Those that onit has taken out of the queue for their callers' budgets.
    pub held: BTreeMap<TaskId, QueueEntry>,
    running: BTreeMap<TaskId, Conversation>,
    /// The tasks whose last grant has started no turn yet.
    may_start: BTreeSet<TaskId>,
    outage: Option<Outage>,
    refusals: BTreeMap<TaskId, Vec<Timestamp>>,
    /// The tasks that the rules allow to fail as unavailable.
    may_fail: BTreeSet<TaskId>,
}

struct Outage {
    since: Timestamp,
    tried: BTreeSet<Conversation>,
    /// Until it has left the queue. With a further message it comes as a newcomer.
    last_refused: Option<TaskId>,
    /// Under a usage limit, no turn starts from the one time to the other.
    quiet: Option<(Timestamp, Timestamp)>,
}

impl Agent {
    pub fn claimed(&mut self, task: &TaskId, claim: &Claim) {
        self.waiting.remove(task);
        self.held.remove(task);
        if claim.release {
            self.running.remove(task);
        }
        if let Some(entry) = claim
            .entry
            .clone()
            .filter(|_| !self.running.contains_key(task))
        {
            self.waiting.insert(task.clone(), entry);
        }
        if let Some(outage) = self.outage.as_mut().filter(|_| claim.entry.is_none()) {
            outage.last_refused.take_if(|it| it == task);
        }
        self.outage
            .take_if(|_| self.waiting.is_empty() && self.running.is_empty());
    }

    pub fn hold(&mut self, task: &TaskId) {
        if let Some(entry) = self.waiting.get(task).cloned() {
            self.claimed(task, &Claim::default());
            self.held.insert(task.clone(), entry);
        }
    }

    pub fn release(&mut self, task: &TaskId) {
        self.waiting.extend(self.held.remove_entry(task));
    }

    pub fn granted(&mut self, task: &TaskId, now: Timestamp) -> Judged {
        if let Some(outage) = &self.outage {
            rule!(
                outage
                    .quiet
                    .is_none_or(|(from, until)| !(from..until).contains(&now)),
                "U3: {task} starts under a usage limit"
            );
            rule!(
                outage.last_refused.as_ref() != Some(task) || !self.has_untried_task(),
                "U1: {task} is tried again while another conversation waits"
            );
        }
        let entry = self.waiting.remove(task).expect("a entry");
        self.running.insert(task.clone(), conversation(&entry));
        self.may_start.insert(task.clone());
        Ok(())
    }

    /// A task that is loaded has a slot if it has left work there, and otherwise none.
    pub fn seated(&mut self, task: &TaskId, record: &Record, policy: &Policy) {
        if record.owes_wrap_up() || policy.reattach && record.attempt_id().is_some() {
            self.running.insert(
                task.clone(),
                (record.caller.id.clone(), record.context.clone()),
            );
        } else if self.running.contains_key(task) {
            self.claimed(
                task,
                &Claim {
                    release: true,
                    entry: None,
                },
            );
        }
    }

    pub fn saw(&mut self, task: &TaskId, evidence: Evidence, limit: Duration, now: Timestamp) {
        let Evidence::Refused { resets_at } = evidence else {
            self.outage = None;
            return;
        };
        let outage = self.outage.get_or_insert_with(|| Outage {
            since: now,
            tried: BTreeSet::new(),
            last_refused: None,
            quiet: None,
        });
        // The clock may have been set back.
        outage.since = outage.since.min(now);
        outage.tried.insert(self.running[task].clone());
        outage.last_refused = Some(task.clone());
        let awaited =
            resets_at.filter(|reset| now < *reset && *reset <= outage.since + USAGE_LIMIT);
        outage.quiet = awaited.map(|reset| (now, reset.min(now + Duration::from_mins(5))));

        let mut waiting = self.waiting.values().map(conversation);
        let has_tried_enough =
            outage.tried.len() > 1 || waiting.all(|it| outage.tried.contains(&it));
        if awaited.is_none() && now >= outage.since + limit && has_tried_enough {
            self.may_fail
                .extend(self.waiting.keys().chain([task]).cloned());
        }
        let own = self.refusals.entry(task.clone()).or_default();
        own.push(now);
        if own.len() >= 5 && own.iter().any(|first| now >= *first + limit) {
            self.may_fail.insert(task.clone());
        }
    }

    pub fn started(&mut self, task: &TaskId) -> Judged {
        self.may_fail.remove(task);
        rule!(
            self.may_start.remove(task),
            "A5: a turn starts with no grant of its own"
        );
        Ok(())
    }

    /// What keeps its tasks waiting, if any wait.
    pub fn trouble(&self, is_paused: bool) -> Option<&'static str> {
        match &self.outage {
            _ if self.waiting.is_empty() => None,
            _ if is_paused => Some("is paused"),
            Some(_) => Some("has an outage"),
            None => (!self.running.is_empty()).then_some("has a backlog"),
        }
    }

    /// It knows nothing of the other agent, whose trouble therefore excuses nothing.
    pub fn check_no_slot_is_wasted(&self, slots: usize) -> Judged {
        rule!(
            self.outage.is_some() || self.running.len() >= slots || !self.has_untried_task(),
            "A5: a ready task waits while its agent has a free slot"
        );
        Ok(())
    }

    /// A task is held for just as long as its caller's budget is used up.
    pub fn check_holds(
        &self,
        budgets: &Budgets,
        wakes_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Judged {
        let is_due = |entry: &QueueEntry| budgets.is_used_up(entry.caller.as_str(), now);
        for (task, entry) in &self.waiting {
            rule!(
                !is_due(entry),
                "{task}: B2: it is not held, and its caller's budget is used up"
            );
        }
        for (task, entry) in &self.held {
            rule!(
                is_due(entry),
                "{task}: B2: it is held, and its caller has budget left"
            );
            let midnight = (now.as_second() / 86_400 + 1) * 86_400;
            rule!(
                wakes_at.is_some_and(|it| now < it && it.as_second() <= midnight),
                "{task}: B2: no timer lets it go on at midnight"
            );
        }
        Ok(())
    }

    pub fn check_failure(&self, task: &TaskId) -> Judged {
        rule!(
            self.may_fail.contains(task),
            "U2: it fails as unavailable too soon, or for another task's trouble"
        );
        Ok(())
    }

    /// Whether a task that was never refused could start.
    fn has_untried_task(&self) -> bool {
        self.waiting.iter().any(|(task, entry)| {
            let own = conversation(entry);
            let is_ahead = |(other, it): (_, &QueueEntry)| {
                conversation(it) == own && (it.since, other) < (entry.since, task)
            };
            entry.ready
                && !self.refusals.contains_key(task)
                && !self.running.values().any(|it| *it == own)
                && !self.waiting.iter().any(is_ahead)
        })
    }
}

fn conversation(entry: &QueueEntry) -> Conversation {
    (entry.caller.clone(), entry.context.clone())
}
