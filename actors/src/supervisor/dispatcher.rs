//! Every agent's queue, and what keeps a task out of one. Pure, like the schedulers that it holds.
//!
//! Agents share nothing here but their callers' budgets, so one's trouble or backlog delays no other.

use std::collections::{BTreeMap, HashSet};

use jiff::{Timestamp, civil::Date};

use super::{Ledger, Pauses, Scheduler};
use crate::{
    lifecycle::{Availability, Charge, Claim, Event, QueueEntry, Record, StartEstimate},
    model::{AgentName, Budgets, Exhausted, TaskId, day_of, end_of_day},
    monitor::AgentStatus,
    ports::Settings,
};

/// What tasks are to be told, in order.
pub type Messages = Vec<(TaskId, Event)>;

/// Decides which task starts next, for all agents. `S` is what else its owner keeps of each.
#[derive(Debug)]
pub struct Dispatcher<S> {
    pub(super) agents: BTreeMap<AgentName, AgentState<S>>,
    pub(super) ledger: Ledger,
    pauses: Pauses,
    /// The day whose totals the holds go by.
    day: Option<Date>,
}

/// All that the supervisor keeps of an agent.
#[derive(Debug)]
pub(super) struct AgentState<S> {
    pub settings: Settings,
    pub scheduler: Scheduler,
    /// The entries of the tasks whose callers have no budget left. The scheduler does not know of them.
    held: BTreeMap<TaskId, QueueEntry>,
    /// Tasks that have passed the gate and not yet joined the queue.
    pub newcomers: HashSet<TaskId>,
    pub services: S,
}

impl<S> Dispatcher<S> {
    /// It has no agent yet.
    pub fn new(ledger: Ledger, pauses: Pauses) -> Self {
        Self {
            agents: BTreeMap::new(),
            ledger,
            pauses,
            day: None,
        }
    }

    /// Adds an agent with these services, or changes its settings.
    pub fn configure(
        &mut self,
        name: &AgentName,
        settings: Settings,
        services: impl FnOnce() -> S,
    ) {
        let agent = self
            .agents
            .entry(name.clone())
            .or_insert_with(|| AgentState {
                settings,
                scheduler: Scheduler::new(0, &settings.policy),
                held: BTreeMap::new(),
                newcomers: HashSet::new(),
                services: services(),
            });
        agent.settings = settings;
        agent.set_limits(self.pauses.holds(name));
    }

    /// Which agents the operator has paused.
    pub fn pauses(&self) -> &Pauses {
        &self.pauses
    }

    /// A paused agent starts no turn, and keeps its queue.
    pub fn set_pauses(&mut self, pauses: Pauses) -> Messages {
        let mut messages = Vec::new();
        for (name, agent) in &mut self.agents {
            agent.set_limits(pauses.holds(name));
            if pauses.holds(name) {
                messages.extend(
                    agent
                        .scheduler
                        .holders()
                        .map(|task| (task.clone(), Event::Paused)),
                );
            }
        }
        self.pauses = pauses;
        messages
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
        Some(&self.agents.get(agent)?.scheduler)
    }

    /// Each agent's counts, and its services.
    pub fn statuses(&self, now: Timestamp) -> impl Iterator<Item = (AgentStatus, &S)> {
        self.agents.iter().map(move |(name, agent)| {
            let status = AgentStatus {
                name: name.clone(),
                slots: agent.settings.max_concurrent,
                running: agent.scheduler.running(),
                queued: agent.scheduler.queued(0, now) + agent.held.len(),
                paused: self.pauses.holds(name),
                outage: agent.scheduler.notice().map(|notice| notice.reason.cause),
                retry_at: agent.scheduler.paused_until(now),
                sweep_error: None,
            };
            (status, &agent.services)
        })
    }

    /// Replaces a task's claim.
    pub fn claim(
        &mut self,
        agent: &AgentName,
        task: &TaskId,
        claim: Claim,
        now: Timestamp,
    ) -> Messages {
        let (mut messages, wants_estimate) = (
            Vec::new(),
            claim.entry.as_ref().is_some_and(|entry| !entry.ready),
        );
        if let Some(agent) = self.agents.get_mut(agent) {
            agent.newcomers.remove(task);
            let estimate = agent.place(task, claim, &self.ledger, now, &mut messages);
            messages.extend(wants_estimate.then(|| (task.clone(), Event::Placed(estimate))));
        }
        messages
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
            .agents
            .get_mut(agent)
            .map(|agent| agent.scheduler.report(task, availability, now));
        let told = told.into_iter().flatten();
        told.map(|(task, notice)| (task, Event::Outage(notice)))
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
            .map(|cause| (task.clone(), Event::OverBudget(charge, cause)));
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
        for AgentState { scheduler, .. } in self.agents.values_mut() {
            while let Some(task) = scheduler.grant(now) {
                let suspects_conversation_from = scheduler.suspects_conversation_from(&task, now);
                messages.push((
                    task,
                    Event::Granted {
                        suspects_conversation_from,
                    },
                ));
            }
        }
        messages
    }

    /// When a task that is held back may be granted a slot.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let outages = self
            .agents
            .values()
            .filter_map(|agent| agent.scheduler.next_deadline(now));
        let holds_any = self.agents.values().any(|agent| !agent.held.is_empty());
        let midnight = self.day.filter(|_| holds_any).map(end_of_day);
        outages.chain(midnight).min()
    }

    /// Places each task again that is held, or has to be.
    fn review_holds(&mut self, now: Timestamp) -> Messages {
        self.day = Some(day_of(now));
        let mut messages = Vec::new();
        for agent in self.agents.values_mut() {
            let due = agent
                .scheduler
                .entries()
                .filter(|(_, entry)| self.ledger.check(&entry.handle, now).is_err());
            let due: Vec<_> = due
                .chain(&agent.held)
                .map(|(task, entry)| (task.clone(), entry.clone()))
                .collect();
            for (task, entry) in due {
                let claim = Claim {
                    release: false,
                    entry: Some(entry),
                };
                agent.place(&task, claim, &self.ledger, now, &mut messages);
            }
        }
        messages
    }
}

impl<S> AgentState<S> {
    /// For a task that has been loaded, and is not resumed: it has a slot only if its record says so.
    pub fn seat(&mut self, task: &TaskId, record: &Record, now: Timestamp) {
        if record.holds_slot(&self.settings.policy) {
            self.scheduler
                .occupy(task, &record.caller.id, &record.context);
        } else if self.scheduler.is_running(task) {
            self.scheduler.claim(
                task,
                Claim {
                    release: true,
                    entry: None,
                },
                now,
            );
        }
    }

    /// Takes a task out of the queue. It keeps any slot, since it may have left work there.
    pub fn withdraw(&mut self, task: &TaskId, now: Timestamp) {
        self.held.remove(task);
        self.scheduler.claim(task, Claim::default(), now);
    }

    fn set_limits(&mut self, is_paused: bool) {
        let slots = if is_paused {
            0
        } else {
            self.settings.max_concurrent
        };
        self.scheduler.set_limits(slots, &self.settings.policy);
    }

    fn place(
        &mut self,
        task: &TaskId,
        mut claim: Claim,
        ledger: &Ledger,
        now: Timestamp,
        messages: &mut Messages,
    ) -> StartEstimate {
        let hold = claim
            .entry
            .as_ref()
            .and_then(|entry| ledger.check(&entry.handle, now).err());
        let was_held = self.held.remove(task).is_some();
        let mut tell = |event| messages.push((task.clone(), event));
        // A claim can cross with a grant. The task will then claim again, releasing it.
        let has_slot = !claim.release && self.scheduler.is_running(task);
        if let Some(hold) = hold.filter(|_| !has_slot) {
            self.held
                .extend(claim.entry.take().map(|entry| (task.clone(), entry)));
            self.scheduler.claim(task, claim, now);
            tell(Event::Held(Some(hold)));
            return StartEstimate::Queued;
        }
        // One that leaves is told too: it may be back in the queue before it reads the older news.
        if was_held {
            tell(Event::Held(None));
        }
        if let Some(notice) = self.scheduler.notice() {
            tell(Event::Outage(claim.entry.is_some().then_some(notice)));
        }
        self.scheduler.claim(task, claim, now)
    }
}
