//! The supervisor routes and counts. It keeps the gate, hands out slots, and starts, retires and
//! rebuilds the tasks' actors.

mod messages;

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use actix::prelude::*;
use jiff::Timestamp;
use tokio::sync::oneshot;

pub(crate) use self::messages::{Drain, Enter, Report, Route};
use super::{
    Alert, Dispatcher, Gate, Gateway, Messages, Pauses, Snapshots, Team, agents::AgentState,
    retention::prune_forever, suspended::Suspended,
};
use crate::{
    backoff::Backoff,
    journal::Journal,
    lifecycle::{Charge, Event, Input, Record, Unavailable},
    metrics::Metrics,
    model::{AgentName, TaskId},
    task::{Origin, Routed, Services, TaskActor},
    timer::Timer,
};

/// A task whose actor fails every time must not keep a core busy.
const REBUILD_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(64));
/// After this many the task is failed, so that its caller does not wait for ever.
const MAX_PANICS: u32 = 5;
/// Room past `max_actors` for tasks that are loaded or resumed, and soon suspended.
const HEADROOM: usize = 1024;
/// Should even that be taken by tasks that stay, this many more get an actor in each interval.
const BATCH: usize = 100;
const BATCH_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Supervisor {
    /// Its own handle.
    pub(super) gateway: Gateway,
    pub(super) services: Rc<Services>,
    pub(super) dispatcher: Dispatcher,
    pub(super) agents: BTreeMap<AgentName, AgentState>,
    pub(super) pauses: Pauses,
    actors: HashMap<TaskId, Child>,
    suspended: Suspended,
    max_actors: usize,
    next_batch: Timestamp,
    incarnations: u64,
    passes: usize,

    gate: Gate,
    drain_notice: Option<fn() -> Input>,
    grace_is_over: bool,
    timer: Timer,
    drained: Vec<oneshot::Sender<()>>,
}

struct Child {
    address: Addr<TaskActor>,
    /// Whose the task is, should it have no record yet.
    agent: AgentName,
    incarnation: u64,
    /// Messages sent to it. It is retired only when it has handled as many.
    routed: u64,
    failures: Failures,
    awaits_rebuild: bool,
}

/// How often a task's actor has had to be rebuilt.
#[derive(Clone, Copy, Default)]
struct Failures {
    all: u32,
    panics: u32,
}

impl Supervisor {
    pub(super) fn launch(
        team: Team,
        journal: Journal,
        dispatcher: Dispatcher,
        pauses: Pauses,
        unfinished: Vec<(TaskId, Option<Box<Record>>)>,
    ) -> Gateway {
        let mut ctx = Context::new();
        let gateway = Gateway {
            supervisor: ctx.address(),
            snapshots: Arc::new(Snapshots::new(Metrics::new(journal.commit_metrics()))),
            journal: journal.clone(),
            ledger: dispatcher.ledger().clone(),
            pauses: Arc::new(pauses.clone().into()),
            agent: AgentName::default(),
        };
        let mut supervisor = Self {
            gateway: gateway.clone(),
            services: Rc::new(Services {
                journal,
                snapshots: gateway.snapshots.clone(),
                supervisor: ctx.address(),
                agents: Default::default(),
                is_crowded: false.into(),
            }),
            dispatcher,
            agents: BTreeMap::new(),
            pauses,
            actors: HashMap::new(),
            suspended: Suspended::default(),
            next_batch: Timestamp::UNIX_EPOCH,
            max_actors: team.actor_limit(),
            incarnations: 0,
            passes: 0,
            gate: Gate::Open,
            drain_notice: None,
            grace_is_over: false,
            timer: Timer::default(),
            drained: Vec::new(),
        };
        let retentions = team.agents.values().map(|it| it.settings.retention);
        let retentions: Option<Vec<_>> = retentions.collect();
        supervisor.apply(team);
        for (task, record) in unfinished {
            match record {
                Some(record) => supervisor.recover(&task, record),
                None => supervisor.suspended.load_later(task),
            }
        }
        if let Some(longest) = retentions.into_iter().flatten().max() {
            actix::spawn(prune_forever(supervisor.services.clone(), longest));
        }
        supervisor.dispatch(&mut ctx);
        ctx.run(supervisor);
        gateway
    }

    fn recover(&mut self, task: &TaskId, record: Box<Record>) {
        let agent = record.agent().clone();
        let reattaches = self
            .services
            .agent(&agent)
            .is_some_and(|it| it.turns.reattach);
        if let Some(scheduler) = self.dispatcher.scheduler_mut(&agent)
            && (reattaches && record.attempt_id().is_some() || record.owes_wrap_up())
        {
            scheduler.occupy(task, &record.caller.id, &record.context);
        }
        self.spawn(task, agent, Origin::Record(record), Failures::default());
    }

    fn spawn(&mut self, task: &TaskId, agent: AgentName, origin: Origin, failures: Failures) {
        self.incarnations += 1;
        let incarnation = self.incarnations;
        let address = TaskActor::launch(
            task.clone(),
            agent.clone(),
            origin,
            incarnation,
            self.services.clone(),
        );
        self.actors.insert(
            task.clone(),
            Child {
                address,
                agent,
                incarnation,
                routed: 0,
                failures,
                awaits_rebuild: false,
            },
        );
        if let Some(notice) = self.drain_notice {
            self.tell(task, notice());
        }
        if self.grace_is_over {
            self.tell(task, Event::GraceOver);
        }
    }

    /// A task that is in the journal has its agent there, so `agent` counts only for a new one.
    fn activate(&mut self, task: &TaskId, agent: AgentName) {
        let origin = self
            .suspended
            .remove(task)
            .map_or(Origin::Journal, Origin::Suspended);
        self.spawn(task, agent, origin, Failures::default());
        if let Some(notice) = self.suspended.take_notice(task) {
            self.tell(task, Input::Outage(notice));
        }
    }

    /// It is paced, so that a restart with a long queue needs no more memory than the queue did.
    fn activate_due(&mut self, now: Timestamp) {
        let mut allowance: usize = 0;
        if self.next_batch <= now {
            (allowance, self.next_batch) = (BATCH, now + BATCH_INTERVAL);
        }
        while (self.actors.len() < self.max_actors.saturating_add(HEADROOM) || allowance > 0)
            && let Some(task) = self.suspended.next_due(now)
        {
            self.activate(&task, AgentName::default());
            allowance = allowance.saturating_sub(1);
        }
    }

    fn route(&mut self, task: &TaskId, message: Routed) {
        if self.suspended.contains(task) {
            self.activate(task, AgentName::default());
        }
        if let Some(child) = self.actors.get_mut(task) {
            child.routed += 1;
            child.address.do_send(message);
        }
    }

    fn tell(&mut self, task: &TaskId, input: impl Into<Input>) {
        self.route(task, Routed::Input(input.into()));
    }

    fn tell_all<I: Into<Input>>(&mut self, event: impl Fn() -> I) {
        for task in self.actors.keys().cloned().collect::<Vec<_>>() {
            self.tell(&task, event());
        }
    }

    /// A suspended task gets no actor for news alone.
    pub(super) fn deliver(&mut self, messages: Messages) {
        for (task, input) in messages {
            match (input, self.suspended.contains(&task)) {
                (Input::Outage(notice), true) => self.suspended.tell_later(task, notice),
                (Input::Held(hold), true) => self.suspended.set_hold(&task, hold),
                (input, _) => self.tell(&task, input),
            }
        }
    }

    fn on_charge(&mut self, task: TaskId, caller: String, charge: Charge) {
        let (messages, reached) = self
            .dispatcher
            .charge(&task, &caller, charge, Timestamp::now());
        self.deliver(messages);
        if let Some(cause) = reached {
            log::warn!("the caller {caller:?} has used up {}", cause.limit);
            self.services.snapshots.alert(Alert::Budget {
                caller,
                task,
                cause,
            });
        }
    }

    /// Counts a task that is new to the supervisor against its agent's queue.
    fn make_room(&mut self, agent: &AgentName, task: &TaskId) -> Result<(), Unavailable> {
        let (Some(state), Some(scheduler), Some(services)) = (
            self.agents.get_mut(agent),
            self.dispatcher.scheduler(agent),
            self.services.agent(agent),
        ) else {
            // It has just been removed, which the next try will be told.
            return Err(Unavailable::Authority);
        };
        let newcomers = &mut state.newcomers;
        if self.actors.contains_key(task)
            || self.suspended.contains(task)
            || newcomers.contains(task)
        {
            return Ok(());
        }
        if scheduler.queued(newcomers.len(), Timestamp::now()) >= services.settings.max_queued {
            return Err(Unavailable::QueueFull);
        }
        newcomers.insert(task.clone());
        Ok(())
    }

    fn forget_newcomer(&mut self, agent: &AgentName, task: &TaskId) {
        if let Some(state) = self.agents.get_mut(agent) {
            state.newcomers.remove(task);
        }
    }

    /// Comes back when a task that is held back may start, or a suspended one is due.
    fn arm_timer(&mut self, now: Timestamp, ctx: &mut Context<Self>) {
        let due = self
            .suspended
            .next_deadline()
            .map(|at| if at <= now { self.next_batch } else { at });
        let deadline = due
            .into_iter()
            .chain(
                self.dispatcher
                    .next_deadline(now)
                    .filter(|_| self.gate == Gate::Open),
            )
            .min();
        self.timer.set(deadline, ctx, |supervisor, ctx| {
            supervisor.timer = Timer::default();
            supervisor.dispatch(ctx);
        });
    }

    /// An actor ended without being retired, and all that it started has ended too.
    fn on_crash(
        &mut self,
        task: TaskId,
        agent: AgentName,
        failures: Failures,
        ctx: &mut Context<Self>,
    ) {
        self.dispatcher.forget(&task, Timestamp::now());
        if self.gate == Gate::Closed {
            self.services.snapshots.withdraw(&task);
            self.actors.remove(&task);
            return;
        }
        let wait = REBUILD_BACKOFF.wait(failures.all - 1);
        log::error!("task {task:?}: its actor failed, and will be rebuilt in {wait:?}");
        ctx.run_later(wait, move |supervisor, _| {
            if supervisor.gate == Gate::Open {
                let origin = if failures.panics < MAX_PANICS {
                    Origin::Journal
                } else {
                    Origin::GivenUp
                };
                supervisor.spawn(&task, agent, origin, failures);
            }
        });
    }

    /// Does whatever the last message has made possible.
    pub(super) fn dispatch(&mut self, ctx: &mut Context<Self>) {
        let now = Timestamp::now();
        if self.gate == Gate::Open {
            let messages = self.dispatcher.grant(now);
            self.deliver(messages);
        }
        self.activate_due(now);
        self.services
            .is_crowded
            .set(self.actors.len() > self.max_actors);
        self.publish_agents(now);
        self.arm_timer(now, ctx);
        if self.passes == 0 && self.actors.is_empty() {
            for done in self.drained.drain(..) {
                let _ = done.send(());
            }
        }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;
}
