//! One actor a task: a mailbox and a timer around the lifecycle.
//!
//! Every message takes the same path: decide, commit, then act. The actor waits for nothing but
//! its own commit. Slower work runs beside it, and comes back as a message. Once it has offered to
//! retire it handles only the supervisor's messages, so that no late message publishes its status again.

mod commit;
mod effects;

use std::{cell::Cell, collections::HashMap, rc::Rc, sync::Arc, time::Instant};

use actix::prelude::*;
use jiff::Timestamp;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};
use tokio_util::{sync::DropGuard, task::AbortOnDropHandle};

use crate::{
    journal::Journal,
    lifecycle::{
        Activity, Availability, Charge, Claim, Event, RunId, Task, Ticket, Unavailable, Verdict,
    },
    model::{Instruction, TaskId},
    monitor::Monitor,
    ports::{Agent, FromWorker, WorkerAnswer},
    timer::Timer,
};

pub type VerdictSender = oneshot::Sender<Result<Verdict, Unavailable>>;

/// What the tasks' actors share.
pub struct Services {
    pub journal: Journal,
    pub monitor: Arc<Monitor>,
    pub supervisor: Recipient<FromTask>,
    /// Where the ports' calls run.
    pub runtime: Handle,
    /// There are so many actors that those which only wait should be suspended.
    pub is_crowded: Cell<bool>,
}

/// What a task's actor tells the supervisor.
#[derive(Message)]
#[rtype(result = "()")]
pub struct FromTask {
    pub task: TaskId,
    /// Tells this actor from the task's earlier ones.
    pub incarnation: u64,
    pub news: News,
}

pub enum News {
    Claim(Claim),
    Availability(Availability),
    /// With the handle of the task's caller.
    Charge(String, Charge),
    /// With how many of the supervisor's messages it had handled by then.
    Activity(Activity, u64),
    /// The actor is gone, and so is every send and turn that it started.
    Gone,
}

pub struct TaskActor {
    task: Task,
    services: Rc<Services>,
    /// It keeps these settings and ports until its attempt is over.
    agent: Arc<Agent>,
    latest_agent: watch::Receiver<Arc<Agent>>,
    liveness: Arc<LivenessGuard>,
    unsaved: commit::Unsaved,
    /// How many of the supervisor's messages it has handled.
    handled: u64,
    offered: Offer,
    calls: u64,
    answers: HashMap<Ticket, VerdictSender>,
    worker_answers: HashMap<Ticket, WorkerAnswer>,
    timer: Timer,
    /// By both clocks.
    last_step: (Timestamp, Instant),
    read: Option<AbortOnDropHandle<()>>,
    summary: Option<AbortOnDropHandle<()>>,
    /// Dropping it stops the turn, so a panic here leaves no worker behind.
    turn: Option<DropGuard>,
    instructions: Option<(RunId, mpsc::UnboundedSender<Instruction>)>,
}

/// What the supervisor was last told of the task's activity.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Offer {
    Busy,
    Idle,
    /// It has offered to go, and so must start nothing by itself.
    Leaving,
}

/// Held by the actor and by each send and turn of it. The supervisor hears when the last lets go,
/// so a task that panicked is never rebuilt beside its own leftovers.
struct LivenessGuard {
    task: TaskId,
    incarnation: u64,
    supervisor: Recipient<FromTask>,
}

impl LivenessGuard {
    fn tell(&self, news: News) {
        let (task, incarnation) = (self.task.clone(), self.incarnation);
        self.supervisor.do_send(FromTask {
            task,
            incarnation,
            news,
        });
    }
}

impl Drop for LivenessGuard {
    fn drop(&mut self) {
        self.tell(News::Gone);
    }
}

impl TaskActor {
    pub fn new(
        task: Task,
        incarnation: u64,
        latest_agent: watch::Receiver<Arc<Agent>>,
        services: Rc<Services>,
    ) -> Self {
        let agent = latest_agent.borrow().clone();
        Self {
            liveness: Arc::new(LivenessGuard {
                task: task.id().clone(),
                incarnation,
                supervisor: services.supervisor.clone(),
            }),
            unsaved: commit::Unsaved::of(&task),
            task,
            services,
            agent,
            latest_agent,
            handled: 0,
            offered: Offer::Busy,
            calls: 0,
            answers: HashMap::new(),
            worker_answers: HashMap::new(),
            last_step: (Timestamp::now(), Instant::now()),
            timer: Timer::default(),
            read: None,
            summary: None,
            turn: None,
            instructions: None,
        }
    }

    fn step(&mut self, event: Event, ctx: &mut Context<Self>) {
        self.decide(event);
        self.commit(ctx);
    }

    /// Runs after a step's effects: arms the timer, and tells the supervisor what it needs to know.
    fn finish_step(&mut self, ctx: &mut Context<Self>) {
        self.timer
            .set(self.task.next_deadline(), ctx, |actor, ctx| {
                actor.timer = Timer::default();
                wake(ctx);
            });
        let activity = match self.unsaved.keeps_actor() {
            true => Activity::Busy,
            false => self.task.activity(self.services.is_crowded.get()),
        };
        let offer = match activity {
            Activity::Busy => Offer::Busy,
            Activity::Idle => Offer::Idle,
            Activity::Suspendable(_) | Activity::AtRest => Offer::Leaving,
        };
        if offer != self.offered || offer == Offer::Leaving {
            self.offered = offer;
            self.liveness.tell(News::Activity(activity, self.handled));
        }
    }
}

impl Actor for TaskActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.step(Event::Wake, ctx);
    }
}

/// A message from the supervisor.
#[derive(Message)]
#[rtype(result = "()")]
pub enum ToTask {
    /// A request comes with the way back to whoever made it.
    Event(Event, Option<VerdictSender>),
    Retire,
}

impl Handler<ToTask> for TaskActor {
    type Result = ();

    fn handle(&mut self, message: ToTask, ctx: &mut Context<Self>) {
        let ToTask::Event(event, answer) = message else {
            return ctx.stop();
        };
        self.handled += 1;
        if let (Event::Request(ticket, _), Some(answer)) = (&event, answer) {
            self.answers.insert(*ticket, answer);
        }
        self.step(event, ctx);
    }
}

impl Handler<FromWorker> for TaskActor {
    type Result = ();

    fn handle(&mut self, message: FromWorker, ctx: &mut Context<Self>) {
        if self.offered == Offer::Leaving {
            return;
        }
        let event = match message {
            FromWorker::Report(run, number, report) => Event::Report(run, number, report),
            FromWorker::Call(run, call, answer) => {
                self.calls += 1;
                self.worker_answers.insert(Ticket(self.calls), answer);
                Event::Call(run, Ticket(self.calls), call)
            }
        };
        self.step(event, ctx);
    }
}

/// What a timer, or a call to a port, came to. `None` means that the call panicked.
#[derive(Message)]
#[rtype(result = "()")]
struct Posted(Option<Event>);

/// Goes by way of the actor's own mailbox. actix can poll a timer once more after `ctx.wait`, so a
/// step taken straight from one could overlap a commit.
fn wake(ctx: &Context<TaskActor>) {
    ctx.address().do_send(Posted(Some(Event::Wake)));
}

impl Handler<Posted> for TaskActor {
    type Result = ();

    fn handle(&mut self, Posted(event): Posted, ctx: &mut Context<Self>) {
        // A handle keeps the memory of its call, which adds up over many waiting tasks.
        self.read.take_if(|call| call.is_finished());
        self.summary.take_if(|call| call.is_finished());
        match event {
            _ if self.offered == Offer::Leaving => {}
            Some(event) => self.step(event, ctx),
            // The supervisor rebuilds the task from the journal.
            None => ctx.stop(),
        }
    }
}
