//! The supervisor: a mailbox and a timer around the [`Dispatcher`] and the [`Children`]. It keeps the
//! gate, and does what those two decide.

use std::{collections::HashMap, mem, rc::Rc, sync::Arc, time::Duration};

use actix::prelude::*;
use jiff::{Timestamp, civil::Date};
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Children, Command, Dispatcher, Gateway, PAUSES, Pass, Purpose, Route, Team, TeamError,
    gate::Holding, sweep::sweep_forever,
};
use crate::{
    journal::{JournalError, Unfinished},
    lifecycle::{
        Availability, Charge, Event, Record, Request, Shutdown, ShutdownMode, Ticket, Unavailable,
    },
    model::{AgentName, TaskId, day_of},
    monitor::{AgentStatus, Alert, Gate},
    ports::{Agent, Authority},
    task::{FromTask, News, Services, TaskActor, ToTask, VerdictSender},
    timer::Timer,
};

pub(super) struct Supervisor {
    /// Its own handle.
    gateway: Gateway,
    services: Rc<Services>,
    dispatcher: Dispatcher<AgentServices>,
    children: Children,
    actors: HashMap<TaskId, Addr<TaskActor>>,
    /// Whoever has made a request that has yet to reach an actor.
    requests: HashMap<Ticket, VerdictSender>,
    tickets: u64,
    passes: usize,
    /// Those whose pass depends on what becomes of others.
    undecided: Vec<Entry>,
    grace: Duration,
    timer: Timer,
    drained: Vec<oneshot::Sender<()>>,
}

/// What the supervisor keeps of an agent beside its queue.
pub(super) struct AgentServices {
    /// As it was last configured.
    agent: watch::Sender<Arc<Agent>>,
    /// The operator has been told of the present outage.
    has_alerted: bool,
    /// When the operator was last told that it reports too little for a budget.
    unmetered_on: Option<Date>,
    sweep_error: Option<String>,
    _sweep: AbortOnDropHandle<()>,
}

/// Someone who wants to pass the gate.
pub(super) struct Entry(
    pub Route,
    pub Purpose,
    pub oneshot::Sender<Result<Pass, Unavailable>>,
);

#[derive(Message)]
#[rtype(result = "()")]
pub(super) enum FromGateway {
    Enter(Entry),
    Submit(Route, Request, VerdictSender),
    Return(Holding),
    Loaded(TaskId, Result<Option<Box<Record>>, JournalError>),
    /// For one agent, or with `None` for all.
    SetPaused(
        Option<AgentName>,
        bool,
        oneshot::Sender<Result<(), JournalError>>,
    ),
    ShutDown(ShutdownMode, oneshot::Sender<()>),
    /// A question or a change that needs no message of its own.
    Run(Box<dyn FnOnce(&mut Supervisor) + Send>),
}

impl Supervisor {
    pub fn new(
        gateway: Gateway,
        dispatcher: Dispatcher<AgentServices>,
        team: Team,
        unfinished: Vec<Unfinished>,
        runtime: Handle,
    ) -> Self {
        let mut supervisor = Self {
            services: Rc::new(Services {
                journal: gateway.journal.clone(),
                monitor: gateway.monitor.clone(),
                supervisor: gateway.supervisor.clone().recipient(),
                runtime,
                is_crowded: false.into(),
            }),
            gateway,
            dispatcher,
            children: Children::new(team.max_actors),
            actors: HashMap::new(),
            requests: HashMap::new(),
            tickets: 0,
            passes: 0,
            undecided: Vec::new(),
            grace: team.grace,
            timer: Timer::default(),
            drained: Vec::new(),
        };
        supervisor.apply(team);
        for task in unfinished {
            supervisor
                .children
                .recover(task, &mut supervisor.dispatcher, Timestamp::now());
            supervisor.obey_children();
        }
        supervisor
    }

    pub fn reconfigure(&mut self, team: Team) -> Result<(), TeamError> {
        // A task may have come since the journal was asked.
        let open = self.dispatcher.agents.iter().map(|(name, agent)| {
            (
                name.clone(),
                (self.children.of(name).count() + agent.newcomers.len()) as u32,
            )
        });
        team.check(open.filter(|(_, count)| *count > 0).collect())?;
        self.apply(team);
        self.publish(Timestamp::now());
        Ok(())
    }

    /// An agent's tasks, and whether each is idle.
    pub fn tasks_of(&self, agent: &AgentName) -> HashMap<TaskId, bool> {
        self.children
            .of(agent)
            .map(|(task, is_idle)| (task.clone(), is_idle))
            .collect()
    }

    pub fn authorities(&self) -> Vec<Arc<dyn Authority>> {
        let agents = self.dispatcher.agents.values();
        agents
            .map(|it| it.services.agent.borrow().authority.clone())
            .collect()
    }

    pub fn note_sweep(&mut self, agent: &AgentName, error: Option<String>) {
        if let Some(agent) = self.dispatcher.agents.get_mut(agent) {
            agent.services.sweep_error = error;
        }
    }

    fn apply(&mut self, team: Team) {
        self.dispatcher
            .agents
            .retain(|name, _| team.agents.contains_key(name));
        for (name, agent) in team.agents {
            let agent = Arc::new(agent);
            if let Some(known) = self.dispatcher.agents.get(&name) {
                known.services.agent.send_replace(agent.clone());
            }
            self.dispatcher.configure(&name, agent.settings, || {
                let sweep = sweep_forever(self.gateway.clone(), name.clone(), agent.clone());
                AgentServices {
                    agent: watch::Sender::new(agent),
                    has_alerted: false,
                    unmetered_on: None,
                    sweep_error: None,
                    _sweep: AbortOnDropHandle::new(self.services.runtime.spawn(sweep)),
                }
            });
        }
        self.grace = team.grace;
        self.children
            .deliver(self.dispatcher.set_budgets(team.budgets, Timestamp::now()));
    }

    fn enter(&mut self, Entry(route, purpose, answer): Entry) {
        let entered = match self.children.shutdown().has_begun() && purpose != Purpose::Operator {
            true => Err(Unavailable::Draining),
            false => self.dispatcher.enter(
                &route,
                &purpose,
                self.children.contains(&route.task),
                Timestamp::now(),
            ),
        };
        let Some(entered) = entered.transpose() else {
            return self.undecided.push(Entry(route, purpose, answer));
        };
        self.passes += usize::from(entered.is_ok());
        let supervisor = self.gateway.supervisor.clone();
        // If no one waits for the pass, it is returned as it is dropped.
        let _ = answer.send(entered.map(|(holding, allowance)| Pass {
            supervisor,
            holding,
            allowance,
        }));
    }

    /// Other messages wait for the commit, so that the journal and the dispatcher agree.
    fn set_paused(
        &self,
        agent: Option<AgentName>,
        is_paused: bool,
        done: oneshot::Sender<Result<(), JournalError>>,
        ctx: &mut Context<Self>,
    ) {
        let mut pauses = self.dispatcher.pauses().clone();
        pauses.set(agent, is_paused);
        let (journal, json) = (
            self.gateway.journal.clone(),
            serde_json::json!(pauses).to_string(),
        );
        let saved = async move { journal.save_fact(PAUSES.into(), json).await };
        ctx.wait(saved.into_actor(self).map(|saved, supervisor, ctx| {
            if saved.is_ok() {
                supervisor
                    .children
                    .deliver(supervisor.dispatcher.set_pauses(pauses));
                supervisor.dispatch(ctx);
            }
            let _ = done.send(saved);
        }));
    }

    fn on_availability(&mut self, name: AgentName, task: TaskId, availability: Availability) {
        let now = Timestamp::now();
        let was_down = self
            .dispatcher
            .scheduler(&name)
            .is_some_and(|it| it.notice().is_some());
        self.children
            .deliver(self.dispatcher.report(&name, &task, availability, now));

        let is_one_of_many = self.dispatcher.agents.len() > 1;
        let who = || {
            if is_one_of_many {
                format!("the agent {name}")
            } else {
                "the agent".into()
            }
        };
        let Some(agent) = self.dispatcher.agents.get_mut(&name) else {
            return;
        };
        agent.services.has_alerted &= was_down;
        match (availability, agent.scheduler.paused_until(now)) {
            (Availability::Refused { reason, .. }, Some(until)) => {
                let wait = now.duration_until(until).unsigned_abs();
                log::warn!(
                    "{} is unavailable ({}); new turns wait for {wait:.0?}",
                    who(),
                    reason.describe(now)
                );
                if !mem::replace(&mut agent.services.has_alerted, true) {
                    self.gateway.monitor.alert(Alert::Outage {
                        agent: name,
                        task,
                        reason,
                    });
                }
            }
            (Availability::Refused { reason, .. }, None) => {
                log::warn!(
                    "task {task:?}: {} is unavailable to it ({}); other conversations go on",
                    who(),
                    reason.describe(now)
                );
            }
            (Availability::Working | Availability::Finished, _) if was_down => {
                log::info!("{} is available again", who())
            }
            (Availability::Working | Availability::Finished, _) => {}
        }
    }

    fn on_charge(&mut self, name: AgentName, task: TaskId, caller: String, charge: Charge) {
        if let Some(limit) = self.dispatcher.ledger.unmetered(&caller, &charge) {
            self.children
                .deliver(vec![(task.clone(), Event::Unmetered(limit))]);
            let (agent, today) = (
                self.dispatcher.agents.get_mut(&name),
                day_of(Timestamp::now()),
            );
            if agent.is_some_and(|it| it.services.unmetered_on.replace(today) != Some(today)) {
                self.gateway.monitor.alert(Alert::Unmetered {
                    agent: name,
                    task: task.clone(),
                    limit,
                });
            }
        }
        let (messages, reached) = self
            .dispatcher
            .charge(&task, &caller, charge, Timestamp::now());
        self.children.deliver(messages);
        if let Some(cause) = reached {
            log::warn!("the caller {caller:?} has used up {}", cause.limit);
            self.gateway.monitor.alert(Alert::Budget {
                caller,
                task,
                cause,
            });
        }
    }

    /// Does whatever the last message has made possible.
    fn dispatch(&mut self, ctx: &mut Context<Self>) {
        let (now, is_open) = (Timestamp::now(), !self.children.shutdown().has_begun());
        if is_open {
            self.children.deliver(self.dispatcher.grant(now));
        }
        self.children.load_due(now);
        self.services.is_crowded.set(self.children.is_crowded());
        self.obey_children();
        self.publish(now);
        let deadlines = [
            self.children.next_deadline(now),
            self.dispatcher.next_deadline(now).filter(|_| is_open),
        ];
        self.timer.set(
            deadlines.into_iter().flatten().min(),
            ctx,
            |supervisor, ctx| {
                supervisor.timer = Timer::default();
                supervisor.dispatch(ctx);
            },
        );
        if self.passes == 0 && self.children.is_empty() {
            for done in self.drained.drain(..) {
                let _ = done.send(());
            }
        }
    }

    fn obey_children(&mut self) {
        while let Some(command) = self.children.next_command() {
            match command {
                Command::Load(task) => {
                    let Gateway {
                        journal,
                        supervisor,
                        ..
                    } = self.gateway.clone();
                    actix::spawn(async move {
                        let record = journal.load_or_rebuild_record(task.clone()).await;
                        supervisor
                            .do_send(FromGateway::Loaded(task, record.map(|it| it.map(Box::new))));
                    });
                }
                Command::Start(task, incarnation) => {
                    if let Some(agent) = self.dispatcher.agents.get(&task.record().agent) {
                        let (id, agent) = (task.id().clone(), agent.services.agent.subscribe());
                        self.actors.insert(
                            id,
                            TaskActor::new(*task, incarnation, agent, self.services.clone())
                                .start(),
                        );
                    }
                }
                Command::Tell(task, event) => {
                    let answer = if let Event::Request(ticket, _) = &event {
                        self.requests.remove(ticket)
                    } else {
                        None
                    };
                    if let Some(actor) = self.actors.get(&task) {
                        actor.do_send(ToTask::Event(event, answer));
                    }
                }
                Command::Retire(task) => {
                    if let Some(actor) = self.actors.remove(&task) {
                        actor.do_send(ToTask::Retire);
                    }
                }
                Command::Forget(task) => self.gateway.monitor.withdraw(&task),
                Command::Answer(ticket, verdict) => drop(
                    self.requests
                        .remove(&ticket)
                        .map(|asker| asker.send(verdict)),
                ),
            }
        }
    }

    fn publish(&self, now: Timestamp) {
        let gate = if self.children.shutdown().has_begun() {
            Gate::Closed
        } else {
            Gate::Open
        };
        let agents = self
            .dispatcher
            .statuses(now)
            .map(|(status, services)| AgentStatus {
                sweep_error: services.sweep_error.clone(),
                ..status
            });
        self.gateway
            .monitor
            .publish_supervisor(gate, agents.collect());
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.dispatch(ctx);
    }
}

impl Handler<FromGateway> for Supervisor {
    type Result = ();

    fn handle(&mut self, message: FromGateway, ctx: &mut Context<Self>) {
        match message {
            FromGateway::Enter(entry) => return self.enter(entry),
            FromGateway::Submit(route, request, answer) => {
                self.tickets += 1;
                self.requests.insert(Ticket(self.tickets), answer);
                self.children.submit(route, Ticket(self.tickets), request);
            }
            FromGateway::Return(holding) => {
                self.passes -= 1;
                self.dispatcher.leave(holding);
                mem::take(&mut self.undecided)
                    .into_iter()
                    .for_each(|entry| self.enter(entry));
            }
            FromGateway::Loaded(task, Ok(record)) => self.children.loaded(
                &task,
                record.map(|it| *it),
                &mut self.dispatcher,
                Timestamp::now(),
            ),
            FromGateway::Loaded(task, Err(error)) => {
                log::error!("task {task:?}: cannot load it from the journal: {error}");
                self.children
                    .load_failed(&task, &mut self.dispatcher, Timestamp::now());
            }
            FromGateway::SetPaused(agent, is_paused, done) => {
                self.set_paused(agent, is_paused, done, ctx)
            }
            FromGateway::ShutDown(mode, done) => {
                self.drained.push(done);
                self.children.shut_down(Shutdown::Draining(mode));
                ctx.run_later(self.grace, move |supervisor, ctx| {
                    supervisor.children.shut_down(Shutdown::GraceOver(mode));
                    supervisor.dispatch(ctx);
                });
            }
            FromGateway::Run(run) => run(self),
        }
        self.dispatch(ctx);
    }
}

impl Handler<FromTask> for Supervisor {
    type Result = ();

    fn handle(
        &mut self,
        FromTask {
            task,
            incarnation,
            news,
        }: FromTask,
        ctx: &mut Context<Self>,
    ) {
        let (Some(agent), now) = (self.children.agent_of(&task), Timestamp::now()) else {
            return;
        };
        match news {
            News::Claim(claim) => self
                .children
                .deliver(self.dispatcher.claim(&agent, &task, claim, now)),
            News::Availability(shown) => self.on_availability(agent, task, shown),
            News::Charge(caller, charge) => self.on_charge(agent, task, caller, charge),
            News::Activity(activity, handled) => {
                self.children
                    .note_activity(&task, incarnation, activity, handled)
            }
            News::Gone => self
                .children
                .gone(&task, incarnation, &mut self.dispatcher, now),
        }
        self.dispatch(ctx);
    }
}
