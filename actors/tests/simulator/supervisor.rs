//! The supervisor's part: a model mailbox in front of the real dispatcher.

use onit_actors::{
    lifecycle::{Availability, Charge, Claim, Event, Input},
    model::TaskId,
    ports::Outage,
    supervisor::{Dispatcher, Messages},
};

use crate::{
    Judged,
    availability::Evidence,
    budgets::Use,
    team::{CALLERS, agent_of, budgets_of, name_of},
    world::{USAGE_LIMIT, World},
};

/// What a task tells the supervisor.
pub enum Report {
    Claim(Claim),
    /// What a turn has shown, as the referee and as onit took it.
    Turn(Option<Evidence>, Option<Availability>),
    /// What a step has used, in the same two ways.
    Charge(Option<Use>, Option<Charge>),
    Outage(Outage),
}

impl World {
    /// A dispatcher that knows only the settings, the pauses and the journal's totals.
    pub fn start_dispatcher(&mut self) {
        let (mut dispatcher, now) = (Dispatcher::default(), self.clock());
        for caller in CALLERS {
            let used = self.totals.today(caller, now);
            let [tasks, tokens, cents] = used.map(|it| it.max(0).cast_unsigned());
            let used = (tasks, tokens, cents as f64 / 100.0);
            dispatcher.ledger().restore(caller, used, now);
        }
        dispatcher.set_budgets(budgets_of(self.referee.budgets.limits), now);
        self.onit.dispatcher = dispatcher;
        self.configure_agents();
        self.referee.budgets.restarted(&self.totals, now);
    }

    pub fn configure_agents(&mut self) {
        for (agent, slots) in self.slots.into_iter().enumerate() {
            let slots = if self.is_paused[agent] { 0 } else { slots };
            let dispatcher = &mut self.onit.dispatcher;
            dispatcher.configure(&name_of(agent), slots, &self.policy, USAGE_LIMIT);
        }
    }

    pub fn supervise(&mut self) -> Judged {
        let (task, report) = self.onit.to_supervisor.pop_front().expect("a report");
        let (agent, now) = (name_of(agent_of(&task)), self.clock());
        let caller = self.journal.get(&task).map(|it| it.caller.handle.clone());
        let (caller, dispatcher) = (caller.unwrap_or_default(), &mut self.onit.dispatcher);
        let mut messages = Messages::new();
        match report {
            Report::Claim(claim) => {
                self.referee.agent(&task).claimed(&task, &claim);
                messages = dispatcher.claim(&agent, &task, &caller, claim, now);
                messages.retain(|(_, it)| !(self.is_naive && matches!(it, Input::Outage(_))));
            }
            Report::Turn(evidence, availability) => {
                if let Some(evidence) = evidence {
                    let limit = self.policy.outage_limit;
                    self.referee.agent(&task).saw(&task, evidence, limit, now);
                }
                if let Some(availability) = availability {
                    messages = dispatcher.report(&agent, &task, availability, now);
                }
            }
            Report::Charge(used, charge) => {
                if let Some(charge) = charge {
                    (messages, _) = dispatcher.charge(&task, &caller, charge, now);
                }
                let refusal = messages.iter().find_map(|(_, input)| match input {
                    Input::OverBudget(_, cause) => Some(cause.limit),
                    _ => None,
                });
                self.referee.budgets.count(&caller, used, refusal, now)?;
            }
            Report::Outage(cause) => {
                let scheduler = dispatcher.scheduler_mut(&agent).expect("a scheduler");
                scheduler.pause(now);
                let waiting = scheduler.waiting().cloned();
                messages.extend(waiting.map(|task| (task, Event::Outage(cause).into())));
            }
        }
        self.pass_on(messages, "a report")?;
        self.grant()
    }

    /// What the supervisor does after every message, and when its timer fires.
    pub fn grant(&mut self) -> Judged {
        let now = self.clock();
        self.referee.budgets.review(now);
        if self.onit.draining.is_some() {
            return Ok(());
        }
        let messages = self.onit.dispatcher.grant(now);
        self.pass_on(messages, "a new day")?;
        if !self.has_team {
            return Ok(());
        }
        let wakes_at = self.onit.dispatcher.next_deadline(now);
        for (index, agent) in self.referee.agents.iter().enumerate() {
            agent.check_holds(&self.referee.budgets, wakes_at, now)?;
            if !self.is_paused[index] {
                agent.check_no_slot_is_wasted(self.slots[index])?;
            }
        }
        Ok(())
    }

    /// `why` says, for the history, what lets a held task go on.
    pub fn pass_on(&mut self, messages: Messages, why: &str) -> Judged {
        for (task, input) in messages {
            match input {
                Input::Event(Event::Granted) => self.check_grant(&task)?,
                Input::Held(Some(_)) => self.referee.agent(&task).hold(&task),
                Input::Held(None) => {
                    self.log(|| format!("{task} goes on after {why}"));
                    self.referee.agent(&task).release(&task);
                }
                _ => {}
            }
            self.onit.deliver(&task, input, true);
        }
        Ok(())
    }

    fn check_grant(&mut self, task: &TaskId) -> Judged {
        let (agent, now) = (agent_of(task), self.clock());
        rule!(
            self.onit.actors.contains_key(task),
            "A5: a slot went to {task}, which has retired"
        );
        rule!(!self.is_paused[agent], "{task}: its paused agent starts it");
        let caller = &self.journal[task].caller.handle;
        rule!(
            !self.referee.budgets.is_used_up(caller, now),
            "{task}: B2: it gets a slot, and its caller's budget is used up"
        );
        if let Some(state) = self.referee.agents[1 - agent].trouble(self.is_paused[1 - agent]) {
            self.log(|| format!("{task} gets a slot while the other agent {state}"));
        }
        self.referee.agent(task).granted(task, now)
    }
}
