//! The supervisor routes and counts. It keeps the gate, hands out slots, and starts, retires and
//! rebuilds the tasks' actors.

use std::{
    collections::{HashMap, HashSet},
    mem,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use actix::prelude::*;
use jiff::Timestamp;
use tokio::sync::{Semaphore, oneshot};

use super::{Gate, Options, Pass, Purpose, Scheduler, Settings, Snapshots, suspended::Suspended};
use crate::{
    backoff::Backoff,
    journal::Journal,
    lifecycle::{Availability, Claim, Event, Input, Record, Suspension, Unavailable},
    model::TaskId,
    ports::Ports,
    task::{Answer, AnyRequest, Origin, Retire, Routed, Services, TaskActor},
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
    services: Rc<Services>,
    scheduler: Scheduler,
    actors: HashMap<TaskId, Child>,
    suspended: Suspended,
    max_actors: usize,
    next_batch: Timestamp,
    incarnations: u64,
    passes: usize,
    /// Tasks that have passed the gate and not yet joined the queue.
    newcomers: HashSet<TaskId>,
    gate: Gate,
    drain_notice: Option<fn() -> Input>,
    grace_is_over: bool,
    timer: Timer,
    drained: Vec<oneshot::Sender<()>>,
}

struct Child {
    address: Addr<TaskActor>,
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
    pub fn launch(
        settings: Settings,
        options: Options,
        journal: Journal,
        ports: Ports,
        snapshots: Arc<Snapshots>,
        unfinished: Vec<(TaskId, Option<Box<Record>>)>,
    ) -> Addr<Self> {
        let mut turn_policy = options.turns;
        turn_policy.can_resume = ports.authority.can_resume();
        Self::create(|ctx| {
            let mut supervisor = Self {
                services: Rc::new(Services {
                    settings,
                    turn_policy,
                    journal,
                    ports,
                    snapshots,
                    supervisor: ctx.address(),
                    summaries: Semaphore::new(settings.max_summaries),
                    is_crowded: false.into(),
                }),
                scheduler: Scheduler::with_limits(
                    settings.max_concurrent,
                    &settings.policy,
                    options.usage_limit,
                ),
                actors: HashMap::new(),
                suspended: Suspended::default(),
                next_batch: Timestamp::UNIX_EPOCH,
                max_actors: options.actor_limit(),
                incarnations: 0,
                passes: 0,
                newcomers: Default::default(),
                gate: Gate::Open,
                drain_notice: None,
                grace_is_over: false,
                timer: Timer::default(),
                drained: Vec::new(),
            };
            for (task, record) in unfinished {
                match record {
                    Some(record) => {
                        let may_be_at_work = turn_policy.reattach && record.attempt_id().is_some();
                        if may_be_at_work || record.owes_wrap_up() {
                            let (caller, context) = (&record.caller.id, &record.context);
                            supervisor.scheduler.occupy(&task, caller, context);
                        }
                        supervisor.spawn(&task, Origin::Record(record), Failures::default())
                    }
                    None => supervisor.suspended.load_later(task),
                }
            }
            supervisor.dispatch(ctx);
            supervisor
        })
    }

    fn spawn(&mut self, task: &TaskId, origin: Origin, failures: Failures) {
        self.incarnations += 1;
        let incarnation = self.incarnations;
        let address = TaskActor::launch(task.clone(), origin, incarnation, self.services.clone());
        self.actors.insert(
            task.clone(),
            Child {
                address,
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

    fn activate(&mut self, task: &TaskId) {
        let origin = self
            .suspended
            .remove(task)
            .map_or(Origin::Journal, Origin::Suspended);
        self.spawn(task, origin, Failures::default());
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
            self.activate(&task);
            allowance = allowance.saturating_sub(1);
        }
    }

    fn route(&mut self, task: &TaskId, message: Routed) {
        if self.suspended.contains(task) {
            self.activate(task);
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

    fn on_availability(&mut self, task: &TaskId, availability: Availability) {
        let (now, was_down) = (Timestamp::now(), self.scheduler.notice().is_some());
        for (task, notice) in self.scheduler.report(task, availability, now) {
            match self.suspended.contains(&task) {
                true => self.suspended.tell_later(task, notice),
                false => self.tell(&task, Input::Outage(notice)),
            }
        }
        match (availability, self.scheduler.paused_until(now)) {
            (Availability::Refused { reason, .. }, Some(until)) => log::warn!(
                "the agent is unavailable ({}); new turns wait for {:.0?}",
                reason.describe(now),
                now.duration_until(until).unsigned_abs()
            ),
            (Availability::Refused { reason, .. }, None) => log::warn!(
                "task {task:?}: the agent is unavailable to it ({}); other conversations go on",
                reason.describe(now)
            ),
            _ if was_down => log::info!("the agent is available again"),
            _ => {}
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
            .chain(self.scheduler.next_deadline(now))
            .min();
        self.timer.set(deadline, ctx, |supervisor, ctx| {
            supervisor.timer = Timer::default();
            supervisor.dispatch(ctx);
        });
    }

    /// An actor ended without being retired, and all that it started has ended too.
    fn on_crash(&mut self, task: TaskId, failures: Failures, ctx: &mut Context<Self>) {
        let release = Claim {
            release: true,
            place: None,
        };
        self.scheduler.claim(&task, release, Timestamp::now());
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
                supervisor.spawn(&task, origin, failures);
            }
        });
    }

    /// Does whatever the last message has made possible.
    fn dispatch(&mut self, ctx: &mut Context<Self>) {
        let now = Timestamp::now();
        while self.gate == Gate::Open
            && let Some(task) = self.scheduler.grant(now)
        {
            self.tell(&task, Event::Granted);
        }
        self.activate_due(now);
        self.services
            .is_crowded
            .set(self.actors.len() > self.max_actors);
        self.services.snapshots.update_supervisor(|status| {
            status.gate = self.gate;
            status.slots = self.services.settings.max_concurrent;
            status.running = self.scheduler.running();
            status.queued = self.scheduler.queued(0, now);
            status.paused_until = self.scheduler.paused_until(now);
            status.outage = self.scheduler.notice().map(|notice| notice.reason.cause);
        });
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

pub(super) struct Enter {
    pub task: TaskId,
    pub purpose: Purpose,
}

impl Message for Enter {
    type Result = Result<Pass, Unavailable>;
}

impl Handler<Enter> for Supervisor {
    type Result = Result<Pass, Unavailable>;

    fn handle(&mut self, Enter { task, purpose }: Enter, ctx: &mut Context<Self>) -> Self::Result {
        if self.gate == Gate::Closed {
            return Err(Unavailable::Draining);
        }
        let is_known = self.actors.contains_key(&task)
            || self.suspended.contains(&task)
            || self.newcomers.contains(&task);
        if purpose == Purpose::Work && !is_known {
            let queued = self
                .scheduler
                .queued(self.newcomers.len(), Timestamp::now());
            if queued >= self.services.settings.max_queued {
                return Err(Unavailable::QueueFull);
            }
            self.newcomers.insert(task.clone());
        }
        self.passes += 1;
        Ok(Pass {
            supervisor: ctx.address(),
            task,
        })
    }
}

pub(super) struct Route {
    pub task: TaskId,
    pub request: AnyRequest,
    pub answer: Answer,
}

impl Message for Route {
    type Result = ();
}

impl Handler<Route> for Supervisor {
    type Result = ();

    fn handle(
        &mut self,
        Route {
            task,
            request,
            answer,
        }: Route,
        _: &mut Context<Self>,
    ) {
        if !self.actors.contains_key(&task) {
            self.activate(&task);
        }
        self.route(&task, Routed::Request(request, answer));
    }
}

pub(crate) struct Claimed(pub TaskId, pub Claim);

impl Message for Claimed {
    type Result = ();
}

impl Handler<Claimed> for Supervisor {
    type Result = ();

    fn handle(&mut self, Claimed(task, claim): Claimed, ctx: &mut Context<Self>) {
        let wants_outlook = claim.place.as_ref().is_some_and(|place| !place.ready);
        let notice = self.scheduler.notice().filter(|_| claim.place.is_some());
        let outlook = self.scheduler.claim(&task, claim, Timestamp::now());
        self.newcomers.remove(&task);
        if notice.is_some() {
            self.tell(&task, Input::Outage(notice));
        }
        if wants_outlook {
            self.tell(&task, Event::Placed(outlook));
        }
        self.dispatch(ctx);
    }
}

pub(crate) enum Report {
    PassReturned(TaskId),
    Availability(TaskId, Availability),
    /// A task is at rest, having handled this many of the supervisor's messages.
    AtRest {
        task: TaskId,
        incarnation: u64,
        handled: u64,
        /// It is not finished, and only waits in the queue.
        suspension: Option<Suspension>,
    },
    /// An actor is gone, and so is every send and turn that it started.
    Gone {
        task: TaskId,
        incarnation: u64,
        had_started: bool,
    },
}

impl Message for Report {
    type Result = ();
}

impl Handler<Report> for Supervisor {
    type Result = ();

    fn handle(&mut self, report: Report, ctx: &mut Context<Self>) {
        match report {
            Report::PassReturned(task) => {
                self.passes -= 1;
                self.newcomers.remove(&task);
            }
            Report::Availability(task, availability) => self.on_availability(&task, availability),
            Report::AtRest {
                task,
                incarnation,
                handled,
                suspension,
            } => {
                let is_idle =
                    |child: &Child| child.incarnation == incarnation && child.routed == handled;
                if self.actors.get(&task).is_some_and(is_idle)
                    && let Some(child) = self.actors.remove(&task)
                {
                    match suspension {
                        Some(suspension) => self.suspended.insert(task, suspension),
                        None => self.services.snapshots.withdraw(&task),
                    }
                    child.address.do_send(Retire);
                }
            }
            Report::Gone {
                task,
                incarnation,
                had_started,
            } => {
                if let Some(child) = self
                    .actors
                    .get_mut(&task)
                    .filter(|c| c.incarnation == incarnation)
                {
                    child.awaits_rebuild = true;
                    child.failures.all += 1;
                    child.failures.panics += u32::from(had_started);
                    let failures = child.failures;
                    self.on_crash(task, failures, ctx);
                }
            }
        }
        self.dispatch(ctx);
    }
}

pub(super) struct Drain {
    /// What each task is told.
    pub notice: fn() -> Input,
    pub done: oneshot::Sender<()>,
}

impl Message for Drain {
    type Result = ();
}

impl Handler<Drain> for Supervisor {
    type Result = ();

    fn handle(&mut self, Drain { notice, done }: Drain, ctx: &mut Context<Self>) {
        self.gate = Gate::Closed;
        self.drain_notice = Some(notice);
        self.drained.push(done);
        for (task, _) in self.actors.extract_if(|_, child| child.awaits_rebuild) {
            self.services.snapshots.withdraw(&task);
        }
        for task in mem::take(&mut self.suspended).into_tasks() {
            self.services.snapshots.withdraw(&task);
        }
        self.tell_all(notice);
        ctx.run_later(self.services.settings.grace, |supervisor, _| {
            supervisor.grace_is_over = true;
            supervisor.tell_all(|| Event::GraceOver);
        });
        self.dispatch(ctx);
    }
}
