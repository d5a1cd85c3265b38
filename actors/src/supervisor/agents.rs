//! The supervisor's agents: adding, changing, pausing and removing them, and their outages.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use actix::prelude::*;
use jiff::Timestamp;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{AgentStatus, Alert, Pauses, Supervisor, Team, TeamError, sweep::sweep_forever};
use crate::{
    lifecycle::Availability,
    model::{AgentName, TaskId},
    task::AgentServices,
};

/// What the supervisor keeps of an agent for as long as it has it.
pub(super) struct AgentState {
    /// Tasks that have passed the gate and not yet joined the queue.
    pub newcomers: HashSet<TaskId>,
    /// The operator has been told of the present outage.
    has_alerted: bool,
    _sweep: DropGuard,
}

impl Supervisor {
    pub(super) fn apply(&mut self, team: Team) {
        for (name, _) in self
            .agents
            .extract_if(.., |name, _| !team.agents.contains_key(name))
        {
            self.dispatcher.remove(&name);
        }
        let mut services = BTreeMap::new();
        for (name, agent) in team.agents {
            self.agents.entry(name.clone()).or_insert_with(|| {
                let (stop, authority) = (CancellationToken::new(), agent.ports.authority.clone());
                let sweep = sweep_forever(self.gateway.of(&name), authority, agent.settings);
                actix::spawn(stop.clone().run_until_cancelled_owned(sweep));
                AgentState {
                    newcomers: HashSet::new(),
                    has_alerted: false,
                    _sweep: stop.drop_guard(),
                }
            });
            services.insert(name, Rc::new(AgentServices::new(agent)));
        }
        self.services.agents.replace(services);
        self.set_limits();
        let messages = self.dispatcher.set_budgets(team.budgets, Timestamp::now());
        self.deliver(messages);
    }

    fn set_limits(&mut self) {
        let agents = self.services.agents.borrow();
        self.services.snapshots.update_agents(|published| {
            published.retain(|name, _| agents.contains_key(name));
            for (name, agent) in agents.iter() {
                let status = published.entry(name.clone()).or_default();
                status.name = name.clone();
                (status.slots, status.paused) =
                    (agent.settings.max_concurrent, self.pauses.holds(name));
                let slots = if status.paused { 0 } else { status.slots };
                self.dispatcher
                    .configure(name, slots, &agent.settings.policy, agent.usage_limit);
            }
        });
    }

    pub(super) fn publish_agents(&self, now: Timestamp) {
        let update = |status: &mut AgentStatus| {
            if let Some(scheduler) = self.dispatcher.scheduler(&status.name) {
                status.running = scheduler.running();
                status.queued = scheduler.queued(0, now) + self.dispatcher.held(&status.name);
                status.retry_at = scheduler.paused_until(now);
                status.outage = scheduler.notice().map(|notice| notice.reason.cause);
            }
        };
        self.services
            .snapshots
            .update_agents(|all| all.values_mut().for_each(update));
    }

    pub(super) fn on_availability(
        &mut self,
        agent: AgentName,
        task: TaskId,
        availability: Availability,
    ) {
        let now = Timestamp::now();
        let scheduler = self.dispatcher.scheduler(&agent);
        let was_down = scheduler.is_some_and(|it| it.notice().is_some());
        let messages = self.dispatcher.report(&agent, &task, availability, now);
        self.deliver(messages);

        let (Some(scheduler), Some(state)) = (
            self.dispatcher.scheduler(&agent),
            self.agents.get_mut(&agent),
        ) else {
            return;
        };
        state.has_alerted &= was_down;
        let who = match agent.is_default() {
            true => "the agent".into(),
            false => format!("the agent {agent}"),
        };
        match (availability, scheduler.paused_until(now)) {
            (Availability::Refused { reason, .. }, Some(until)) => {
                log::warn!(
                    "{who} is unavailable ({}); new turns wait for {:.0?}",
                    reason.describe(now),
                    now.duration_until(until).unsigned_abs()
                );
                if !std::mem::replace(&mut state.has_alerted, true) {
                    self.services.snapshots.alert(Alert::Outage {
                        agent,
                        task,
                        reason,
                    });
                }
            }
            (Availability::Refused { reason, .. }, None) => log::warn!(
                "task {task:?}: {who} is unavailable to it ({}); other conversations go on",
                reason.describe(now)
            ),
            _ if was_down => log::info!("{who} is available again"),
            _ => {}
        }
    }
}

pub(super) struct Reconfigure(pub Team);

impl Message for Reconfigure {
    type Result = Result<(), TeamError>;
}

impl Handler<Reconfigure> for Supervisor {
    type Result = Result<(), TeamError>;

    fn handle(&mut self, Reconfigure(team): Reconfigure, ctx: &mut Context<Self>) -> Self::Result {
        // A task may have come since the journal was asked.
        let mut open = BTreeMap::new();
        let live = self.services.snapshots.phases().into_iter();
        let live = live.map(|((agent, _), count)| (agent, count));
        let coming = self
            .agents
            .iter()
            .map(|(name, it)| (name.clone(), it.newcomers.len()));
        for (agent, count) in live.chain(coming).filter(|(_, count)| *count > 0) {
            *open.entry(agent).or_default() += count as u32;
        }
        team.check(open)?;
        self.apply(team);
        self.dispatch(ctx);
        Ok(())
    }
}

pub(super) struct SetPauses(pub Pauses);

impl Message for SetPauses {
    type Result = ();
}

impl Handler<SetPauses> for Supervisor {
    type Result = ();

    fn handle(&mut self, SetPauses(pauses): SetPauses, ctx: &mut Context<Self>) {
        self.pauses = pauses;
        self.set_limits();
        self.dispatch(ctx);
    }
}
