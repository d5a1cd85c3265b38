//! One actor a task: a mailbox and a timer around the lifecycle.
//!
//! Every message takes the same path: decide, commit, then act. The actor waits for nothing but
//! its own commit. Slower work runs beside it, and comes back as a message. Once it has offered to
//! retire it handles only the supervisor's messages, so that no late message publishes its status again.

mod commit;
mod effects;
mod link;
mod services;

use std::{cell::Cell, collections::HashMap, rc::Rc};

use actix::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

pub use self::link::TurnLink;
pub(crate) use self::services::{AgentServices, Services};
use crate::{
    journal::JournalError,
    lifecycle::{
        self, Checkout, Decision, Event, Input, Instruction, Record, Rejection, Remark, RunId,
        Suspension, Task, Ticket, Unavailable, Verdict,
    },
    model::{AgentName, ApprovalId, Errand, Outcome, Standing, TaskId},
    ports::Observation,
    supervisor::{Report, Request, Supervisor},
    timer::Timer,
};

pub(crate) type Answer = oneshot::Sender<Result<Verdict, Unavailable>>;
type WorkerAnswer = oneshot::Sender<Result<Vec<Standing>, Rejection>>;

/// What an actor starts from. Unless it is given the record, it loads it from the journal.
pub(crate) enum Origin {
    Journal,
    Record(Box<Record>),
    Suspended(Suspension),
    /// Its actors have panicked so often that it is to be failed.
    GivenUp,
}

pub(crate) struct TaskActor {
    task: Task,
    services: Rc<Services>,
    agent: Rc<AgentServices>,
    lease: Rc<Lease>,
    unsaved: commit::Unsaved,
    /// How many of the supervisor's messages it has handled.
    handled: u64,
    offers_suspension: bool,
    tickets: u64,
    answers: HashMap<Ticket, Answer>,
    worker_answers: HashMap<Ticket, WorkerAnswer>,
    timer: Timer,
    read: Option<SpawnHandle>,
    summary: Option<SpawnHandle>,
    /// Dropping it stops the turn, so a panic here leaves no worker behind.
    turn: Option<DropGuard>,
    instructions: Option<(RunId, mpsc::UnboundedSender<Instruction>)>,
}

/// Held by the actor and by each send and turn of it. The supervisor hears when the last lets go,
/// so a task that panicked is never rebuilt beside its own leftovers.
struct Lease {
    task: TaskId,
    incarnation: u64,
    /// Tells a panic from a journal that could not be read.
    has_started: Cell<bool>,
    supervisor: Addr<Supervisor>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.supervisor.do_send(Report::Gone {
            task: self.task.clone(),
            incarnation: self.incarnation,
            had_started: self.has_started.get(),
        });
    }
}

impl TaskActor {
    pub fn launch(
        id: TaskId,
        agent: AgentName,
        origin: Origin,
        incarnation: u64,
        services: Rc<Services>,
    ) -> Addr<Self> {
        let (address, mailbox) = actix::dev::channel::channel(16);
        let lease = Rc::new(Lease {
            task: id.clone(),
            incarnation,
            has_started: Cell::new(false),
            supervisor: services.supervisor.clone(),
        });
        actix::spawn(async move {
            match Self::load(id.clone(), &agent, origin, &services).await {
                Ok((task, agent)) => {
                    lease.has_started.set(true);
                    let task = task.with_turn_policy(agent.turns);
                    Context::with_receiver(mailbox).run(Self::new(task, services, agent, lease));
                }
                Err(error) => log::error!("task {id:?}: cannot load it from the journal: {error}"),
            }
        });
        Addr::new(address)
    }

    async fn load(
        id: TaskId,
        agent: &AgentName,
        origin: Origin,
        services: &Services,
    ) -> Result<(Task, Rc<AgentServices>), JournalError> {
        let stored = services.journal.load_or_rebuild_record(id.clone());
        let (mut record, suspension) = match origin {
            Origin::Record(record) => (*record, None),
            Origin::Journal => (stored.await?, None),
            Origin::Suspended(suspension) => (stored.await?, Some(suspension)),
            Origin::GivenUp => (stored.await?.given_up(), None),
        };
        record.assign(agent);
        let agent = services.agent_or_any(record.agent());
        let agent = agent.ok_or_else(|| JournalError::new("there is no agent"))?;
        let task = match suspension {
            Some(suspension) => Task::resume(id, record, agent.settings.policy, suspension),
            None => Task::new(id, record, agent.settings.policy),
        };
        Ok((task, agent))
    }

    fn new(task: Task, services: Rc<Services>, agent: Rc<AgentServices>, lease: Rc<Lease>) -> Self {
        Self {
            unsaved: commit::Unsaved::of(&task),
            task,
            services,
            agent,
            lease,
            handled: 0,
            offers_suspension: false,
            tickets: 0,
            answers: HashMap::new(),
            worker_answers: HashMap::new(),
            timer: Timer::default(),
            read: None,
            summary: None,
            turn: None,
            instructions: None,
        }
    }

    fn step(&mut self, input: impl Into<Input>, ctx: &mut Context<Self>) {
        self.decide(input);
        self.commit(ctx);
    }

    /// Runs after a step's effects: arms the timer, and offers the task for retirement.
    fn finish_step(&mut self, ctx: &mut Context<Self>) {
        self.timer
            .set(self.task.next_deadline(), ctx, |actor, ctx| {
                actor.timer = Timer::default();
                post(Event::Wake, ctx);
            });
        let suspension = self.suspension();
        self.offers_suspension = suspension.is_some();
        if self.is_leaving() {
            self.services.supervisor.do_send(Report::AtRest {
                task: self.task.id().clone(),
                incarnation: self.lease.incarnation,
                handled: self.handled,
                suspension,
            });
        }
    }

    fn ticket_for(&mut self, answer: WorkerAnswer) -> Ticket {
        let ticket = self.next_ticket();
        self.worker_answers.insert(ticket, answer);
        ticket
    }

    fn next_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }
}

impl Actor for TaskActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.step(Event::Wake, ctx);
    }
}

/// A message from the supervisor.
pub(crate) enum Routed {
    Request(AnyRequest, Answer),
    Input(Input),
}

/// A [`Request`], or one that it has no room for.
pub(crate) enum AnyRequest {
    Task(Request),
    Decide(ApprovalId, Decision),
}

impl Message for Routed {
    type Result = ();
}

impl Handler<Routed> for TaskActor {
    type Result = ();

    fn handle(&mut self, message: Routed, ctx: &mut Context<Self>) {
        self.handled += 1;
        self.offers_suspension = false;
        let event = match message {
            Routed::Input(input) => return self.step(input, ctx),
            Routed::Request(request, answer) => {
                let ticket = self.next_ticket();
                self.answers.insert(ticket, answer);
                let request = match request {
                    AnyRequest::Task(request) => request,
                    AnyRequest::Decide(id, decision) => {
                        return self.step(Input::Decided(ticket, id, decision), ctx);
                    }
                };
                match request {
                    Request::Hint(hint) => Event::Hint(ticket, hint),
                    Request::Cancel(cancellation) => Event::Cancel(ticket, cancellation),
                    Request::OperatorCancel => Event::OperatorCancel(ticket),
                    Request::PeerHint(task) => Event::PeerHint(ticket, task),
                }
            }
        };
        self.step(event, ctx);
    }
}

enum FromWorker {
    Tool(RunId, String),
    Remark(RunId, Remark),
    Observation(RunId, Observation),
    Report(RunId, u64, lifecycle::Report),
    Flush(WorkerAnswer),
    CheckedOut(RunId, Checkout, WorkerAnswer),
    Outcome(RunId, Outcome, WorkerAnswer),
    Errand(RunId, Errand, WorkerAnswer),
}

impl Message for FromWorker {
    type Result = ();
}

impl Handler<FromWorker> for TaskActor {
    type Result = ();

    fn handle(&mut self, report: FromWorker, ctx: &mut Context<Self>) {
        if self.is_leaving() {
            return;
        }
        let input = match report {
            FromWorker::Tool(run, name) => Event::ToolUsed(run, name).into(),
            FromWorker::Remark(run, remark) => Event::Remarked(run, remark).into(),
            FromWorker::Observation(run, seen) => Input::Observed(run, seen),
            FromWorker::Report(run, number, report) => Input::Reported(run, number, report),
            FromWorker::Flush(answer) => Input::Flush(self.ticket_for(answer)),
            FromWorker::CheckedOut(run, checkout, answer) => {
                Input::CheckedOut(run, self.ticket_for(answer), checkout)
            }
            FromWorker::Outcome(run, outcome, answer) => {
                Event::OutcomeNamed(run, self.ticket_for(answer), outcome).into()
            }
            FromWorker::Errand(run, errand, answer) => {
                Event::Errand(run, self.ticket_for(answer), errand).into()
            }
        };
        self.step(input, ctx);
    }
}

/// What a timer, or work that the actor started, came to.
struct Posted(Input);

/// Puts an event in the actor's own mailbox. actix can poll a spawned future once more after
/// `ctx.wait`, so a step taken straight from one could overlap a commit.
fn post(input: impl Into<Input>, ctx: &Context<TaskActor>) {
    ctx.address().do_send(Posted(input.into()));
}

impl Message for Posted {
    type Result = ();
}

impl Handler<Posted> for TaskActor {
    type Result = ();

    fn handle(&mut self, Posted(input): Posted, ctx: &mut Context<Self>) {
        if !self.is_leaving() {
            self.step(input, ctx);
        }
    }
}

pub(crate) struct Retire;

impl Message for Retire {
    type Result = ();
}

impl Handler<Retire> for TaskActor {
    type Result = ();

    fn handle(&mut self, _: Retire, ctx: &mut Context<Self>) {
        ctx.stop();
    }
}
