//! The supervisor's part: a model mailbox in front of the real dispatcher and table of children.

use onit_actors::{journal::Totals, lifecycle::*, model::*, ports::Settings, supervisor::*};

use crate::{
    Judged,
    availability::Evidence,
    budgets::Use,
    gateway::{Actor, Process},
    team::{CALLERS, agent_of, budgets_of, name_of},
    world::World,
};

/// What the supervisor is told about a task.
pub enum News {
    Request(Request),
    Claim(Claim),
    /// What a turn has shown, as the referee and as onit took it.
    Turn(Option<Evidence>, Option<Availability>),
    /// What a step has used, in the same two ways.
    Charge(Option<Use>, Option<Charge>),
    /// With the actor's incarnation, and how many events it had handled.
    Activity(u64, Activity, u64),
    Panicked(u64),
    /// The last word of an actor that was retired.
    Gone(u64),
}

/// A mistake in what the scheduler is told or says, for the referee to catch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    IgnoresRefusals,
    FailsAtOnce,
    ForgetsResets,
}

impl World {
    /// A process that knows only the settings, the pauses and the journal's totals.
    pub fn start_process(&mut self) {
        let (mut ledger, now) = (Ledger::default(), self.clock());
        for caller in CALLERS {
            let [tasks, input_tokens, cents] = self
                .totals
                .today(caller, now)
                .map(|it| it.max(0).cast_unsigned());
            let cost_usd = Some(cents as f64 / 100.0);
            ledger.restore(
                caller,
                &Totals {
                    tasks,
                    input_tokens,
                    cost_usd,
                    ..Totals::default()
                },
                now,
            );
        }
        self.onit = Process::new(self.max_actors);
        self.onit.dispatcher = Dispatcher::new(ledger, Pauses::default());
        self.onit
            .dispatcher
            .set_budgets(budgets_of(self.referee.budgets.limits), now);
        self.configure_agents();
        self.referee.budgets.restarted(&self.totals, now);
    }

    pub fn configure_agents(&mut self) {
        let mut pauses = Pauses::default();
        for (agent, max_concurrent) in self.slots.into_iter().enumerate() {
            let settings = Settings {
                policy: self.policy,
                max_concurrent,
                ..Settings::default()
            };
            self.onit
                .dispatcher
                .configure(&name_of(agent), settings, || ());
            pauses.set(Some(name_of(agent)), self.is_paused[agent]);
        }
        self.onit
            .children
            .deliver(self.onit.dispatcher.set_pauses(pauses));
    }

    pub fn supervise(&mut self) -> Judged {
        let (task, news) = self.onit.to_supervisor.pop_front().expect("news");
        let (agent, now) = (name_of(agent_of(&task)), self.clock());
        let (dispatcher, children) = (&mut self.onit.dispatcher, &mut self.onit.children);
        let mut messages = Messages::new();
        match news {
            News::Request(request) => {
                let ticket = self.ticket();
                self.referee.asked(ticket, &task);
                self.onit
                    .children
                    .submit(Route::to(&agent, &task), ticket, request);
            }
            News::Claim(claim) => {
                self.referee.agent(&task).claimed(&task, &claim);
                messages = dispatcher.claim(&agent, &task, claim, now);
            }
            News::Turn(evidence, mut availability) => {
                if let Some(evidence) = evidence {
                    let limit = self.policy.outage_limit;
                    self.referee.agent(&task).saw(&task, evidence, limit, now);
                }
                if let Some(Availability::Refused { reason, .. }) = &mut availability {
                    reason
                        .resets_at
                        .take_if(|_| self.sabotage == Some(Sabotage::ForgetsResets));
                    availability.take_if(|_| self.sabotage == Some(Sabotage::IgnoresRefusals));
                }
                messages.extend(
                    availability
                        .into_iter()
                        .flat_map(|it| dispatcher.report(&agent, &task, it, now)),
                );
            }
            News::Charge(..) if !self.has_team => {}
            News::Charge(used, charge) => {
                let caller = &self.journal[&task].caller.handle;
                let is_recheck = charge == Some(Charge::Recheck);
                messages.extend(
                    charge
                        .into_iter()
                        .flat_map(|it| dispatcher.charge(&task, caller, it, now).0),
                );
                let refusal = messages.iter().find_map(|(_, event)| match event {
                    Event::OverBudget(_, cause) => Some(cause.limit),
                    _ => None,
                });
                self.referee
                    .budgets
                    .count(caller, used, refusal.filter(|_| !is_recheck), now)?;
            }
            News::Activity(incarnation, activity, handled) => {
                children.note_activity(&task, incarnation, activity, handled)
            }
            News::Gone(incarnation) => children.gone(&task, incarnation, dispatcher, now),
            News::Panicked(incarnation) => {
                self.referee.lost_requests(&task);
                self.referee.agent(&task).claimed(&task, &Claim::default());
                children.gone(&task, incarnation, dispatcher, now);
            }
        }
        self.pass_on(messages, "a report")?;
        self.dispatch()
    }

    pub fn finish_load(&mut self, index: usize) -> Judged {
        let (task, now) = (self.onit.loads.swap_remove(index), self.clock());
        if self.is_unlucky(60) {
            self.log(|| format!("{task} cannot be loaded"));
            self.referee.agent(&task).claimed(&task, &Claim::default());
            self.referee.suspended.remove(&task);
            self.onit
                .children
                .load_failed(&task, &mut self.onit.dispatcher, now);
        } else {
            let record = self.journal.get(&task).cloned();
            if let Some(record) = record
                .as_ref()
                .filter(|_| !self.referee.suspended.remove(&task))
            {
                self.referee
                    .agent(&task)
                    .seated(&task, record, &self.policy);
            }
            self.onit
                .children
                .loaded(&task, record, &mut self.onit.dispatcher, now);
        }
        self.dispatch()
    }

    /// What the supervisor does after every message, and when its timer fires.
    pub fn dispatch(&mut self) -> Judged {
        self.grant()?;
        self.onit.children.load_due(self.clock());
        while let Some(command) = self.onit.children.next_command() {
            self.obey(command)?;
        }
        Ok(())
    }

    fn obey(&mut self, command: Command) -> Judged {
        match command {
            Command::Load(task) => self.onit.loads.push(task),
            Command::Start(task, incarnation) => {
                let (id, mail) = (task.id().clone(), [(Event::Wake, false)].into());
                let actor = Actor {
                    task: *task,
                    incarnation,
                    mail,
                    handled: 0,
                    is_leaving: false,
                    is_idle: false,
                };
                rule!(
                    self.onit.actors.insert(id.clone(), actor).is_none(),
                    "{id}: it has two actors"
                );
            }
            Command::Tell(task, event) => {
                if let Some(actor) = self.onit.actors.get_mut(&task) {
                    actor.mail.push_back((event, true));
                }
            }
            Command::Retire(task) => {
                let Some(actor) = self.onit.actors.remove(&task) else {
                    return Ok(());
                };
                self.onit
                    .to_supervisor
                    .push_back((task.clone(), News::Gone(actor.incarnation)));
                self.onit.jobs.retain(|(owner, _)| *owner != task);
                self.referee.retired(&task)?;
                if self.onit.children.contains(&task) {
                    self.log(|| format!("{task} is suspended"));
                    self.referee.suspended.insert(task);
                }
            }

            Command::Forget(task) => drop(self.referee.suspended.remove(&task)),
            Command::Answer(ticket, _) => self.referee.answered(ticket)?,
        }
        Ok(())
    }

    fn grant(&mut self) -> Judged {
        let now = self.clock();
        self.referee.budgets.review(now);
        if self.onit.is_draining() {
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
    pub fn pass_on(&mut self, mut messages: Messages, why: &str) -> Judged {
        for (task, event) in &mut messages {
            let task = &*task;
            match event {
                Event::Outage(Some(notice)) if self.sabotage == Some(Sabotage::FailsAtOnce) => {
                    notice.advice = Advice::Fail
                }
                Event::Granted { .. } => self.check_grant(task)?,
                Event::Held(Some(_)) => self.referee.agent(task).hold(task),
                Event::Held(None) => {
                    self.log(|| format!("{task} goes on after {why}"));
                    self.referee.agent(task).release(task);
                }
                _ => {}
            }
        }
        self.onit.children.deliver(messages);
        Ok(())
    }

    fn check_grant(&mut self, task: &TaskId) -> Judged {
        let (agent, now) = (agent_of(task), self.clock());
        rule!(
            self.onit.children.contains(task),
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
