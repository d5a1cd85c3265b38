//! Every agent's queue, and what keeps a task out of one. Pure, like the schedulers that it holds.
//!
//! Agents share nothing here but their callers' budgets, so one's trouble or backlog delays no other.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::{Timestamp, civil::Date};

use super::{Budgets, Ledger, Scheduler, day_of, ledger::end_of};
use crate::{
    lifecycle::{Availability, Charge, Claim, Event, Exhausted, Input, Outlook, Place, Policy},
    model::{AgentName, CallerId, TaskId},
};

/// What tasks are to be told, in order.
pub type Messages = Vec<(TaskId, Input)>;

/// Decides which task starts next, for all agents.
#[derive(Debug, Default)]
pub struct Dispatcher {
    schedulers: BTreeMap<AgentName, Scheduler>,
    ledger: Ledger,
    /// The places of the tasks whose callers have no budget left. No scheduler knows of them.
    held: BTreeMap<AgentName, BTreeMap<TaskId, Place>>,
    /// The day whose totals the holds go by.
    day: Option<Date>,
    /// Budgets go by handle, and places by id. A handle can change, and the latest counts.
    handles: HashMap<CallerId, String>,
}

impl Dispatcher {
    /// Adds an agent, or changes its limits. With no slots it starts no turn, and keeps its queue.
    pub fn configure(
        &mut self,
        agent: &AgentName,
        slots: usize,
        policy: &Policy,
        usage_limit: Duration,
    ) {
        let scheduler = self.schedulers.entry(agent.clone());
        let scheduler = scheduler.or_insert_with(|| Scheduler::new(slots, policy.retry));
        scheduler.set_limits(slots, policy, usage_limit);
    }

    /// Forgets an agent that has no tasks.
    pub fn remove(&mut self, agent: &AgentName) {
        self.schedulers.remove(agent);
        self.held.remove(agent);
    }

    /// Replaces the budgets, which may hold tasks back or let them go on.
    pub fn set_budgets(&mut self, budgets: Budgets, now: Timestamp) -> Messages {
        self.ledger.set_budgets(budgets);
        self.review_holds(now)
    }

    /// What the callers have used.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// An agent's own queue.
    pub fn scheduler(&self, agent: &AgentName) -> Option<&Scheduler> {
        self.schedulers.get(agent)
    }

    /// The same, to change it.
    pub fn scheduler_mut(&mut self, agent: &AgentName) -> Option<&mut Scheduler> {
        self.schedulers.get_mut(agent)
    }

    /// How many of an agent's tasks wait for their callers' budgets.
    pub fn held(&self, agent: &AgentName) -> usize {
        self.held.get(agent).map_or(0, BTreeMap::len)
    }

    /// Replaces a task's claim. `handle` is its caller's.
    pub fn claim(
        &mut self,
        agent: &AgentName,
        task: &TaskId,
        handle: &str,
        claim: Claim,
        now: Timestamp,
    ) -> Messages {
        let place = claim.place.as_ref();
        if let Some(place) = place.filter(|it| {
            self.handles
                .get(&it.caller)
                .is_none_or(|known| known != handle)
        }) {
            self.handles.insert(place.caller.clone(), handle.into());
        }
        let wants_outlook = place.is_some_and(|place| !place.ready);
        let mut messages = Vec::new();
        let outlook = self.place(agent, task, claim, now, &mut messages);
        messages.extend(wants_outlook.then(|| (task.clone(), Event::Placed(outlook).into())));
        messages
    }

    /// Takes back all that a task has claimed, whichever agent's it is.
    pub fn forget(&mut self, task: &TaskId, now: Timestamp) {
        for held in self.held.values_mut() {
            held.remove(task);
        }
        for scheduler in self.schedulers.values_mut() {
            scheduler.claim(
                task,
                Claim {
                    release: true,
                    place: None,
                },
                now,
            );
        }
    }

    /// Takes what a task's turn has shown about its agent.
    pub fn report(
        &mut self,
        agent: &AgentName,
        task: &TaskId,
        availability: Availability,
        now: Timestamp,
    ) -> Messages {
        let told = self
            .scheduler_mut(agent)
            .map(|it| it.report(task, availability, now));
        let told = told.into_iter().flatten();
        told.map(|(task, notice)| (task, Input::Outage(notice)))
            .collect()
    }

    /// Adds to a caller's totals. Also gives the limit that this has used up, if it has.
    pub fn charge(
        &mut self,
        task: &TaskId,
        handle: &str,
        charge: Charge,
        now: Timestamp,
    ) -> (Messages, Option<Exhausted>) {
        let charged = self.ledger.charge(task, handle, &charge, now);
        let refusal = charged
            .refusal
            .map(|cause| (task.clone(), Input::OverBudget(charge, cause)));
        let mut messages = Vec::from_iter(refusal);
        if charged.changes_holds {
            messages.extend(self.review_holds(now));
        }
        (messages, charged.reached)
    }

    /// Lets held tasks go on once their day is over, and gives out every slot that is free.
    pub fn grant(&mut self, now: Timestamp) -> Messages {
        let mut messages = Vec::new();
        // The clock may also have been set back, to a day whose budgets are spent.
        if self.day != Some(day_of(now)) {
            messages = self.review_holds(now);
        }
        for scheduler in self.schedulers.values_mut() {
            while let Some(task) = scheduler.grant(now) {
                messages.push((task, Event::Granted.into()));
            }
        }
        messages
    }

    /// When a task that is held back may be granted a slot.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let outages = self
            .schedulers
            .values()
            .filter_map(|it| it.next_deadline(now));
        let holds_any = self.held.values().any(|it| !it.is_empty());
        let midnight = self.day.filter(|_| holds_any).map(end_of);
        outages.chain(midnight).min()
    }

    fn place(
        &mut self,
        agent: &AgentName,
        task: &TaskId,
        mut claim: Claim,
        now: Timestamp,
        messages: &mut Messages,
    ) -> Outlook {
        let hold = claim.place.as_ref().and_then(|it| self.hold_on(it, now));
        let held = self.held.entry(agent.clone()).or_default();
        let was_held = held.remove(task).is_some();
        let Some(scheduler) = self.schedulers.get_mut(agent) else {
            return Outlook::Queued;
        };
        let mut tell = |input| messages.push((task.clone(), input));
        // A claim can cross with a grant. The task will then claim again, releasing it.
        let has_slot = !claim.release && scheduler.is_running(task);
        if let Some(hold) = hold.filter(|_| !has_slot) {
            held.extend(claim.place.take().map(|place| (task.clone(), place)));
            scheduler.claim(task, claim, now);
            tell(Input::Held(Some(hold)));
            return Outlook::Queued;
        }
        // One that leaves is told too: it may be back in line before it reads the older news.
        if was_held {
            tell(Input::Held(None));
        }
        if let Some(notice) = scheduler.notice() {
            tell(Input::Outage(claim.place.is_some().then_some(notice)));
        }
        scheduler.claim(task, claim, now)
    }

    /// Places each task again that is held, or has to be.
    fn review_holds(&mut self, now: Timestamp) -> Messages {
        let mut places = Vec::new();
        for (agent, scheduler) in &self.schedulers {
            let due = scheduler
                .places()
                .filter(|(_, it)| self.hold_on(it, now).is_some());
            let due = due.chain(self.held.get(agent).into_iter().flatten());
            places.extend(due.map(|(task, place)| (agent.clone(), task.clone(), place.clone())));
        }
        self.day = Some(day_of(now));
        let mut messages = Vec::new();
        for (agent, task, place) in places {
            let claim = Claim {
                release: false,
                place: Some(place),
            };
            self.place(&agent, &task, claim, now, &mut messages);
        }
        messages
    }

    fn hold_on(&self, place: &Place, now: Timestamp) -> Option<Exhausted> {
        self.ledger
            .check(self.handles.get(&place.caller)?, now)
            .err()
    }
}
