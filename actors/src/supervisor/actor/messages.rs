//! What the gateway and the tasks' actors say to the supervisor, and what it does about each.

use std::mem;

use actix::prelude::*;
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::{Child, Supervisor};
use crate::{
    lifecycle::{Availability, Charge, Claim, Event, Input, Suspension, Unavailable},
    model::{AgentName, TaskId},
    supervisor::{Gate, Pass, Purpose},
    task::{Answer, AnyRequest, Retire, Routed},
};

pub(crate) struct Enter {
    pub agent: AgentName,
    pub task: TaskId,
    /// `None` for the operator.
    pub purpose: Option<Purpose>,
}

impl Message for Enter {
    type Result = Result<Pass, Unavailable>;
}

impl Handler<Enter> for Supervisor {
    type Result = Result<Pass, Unavailable>;

    fn handle(
        &mut self,
        Enter {
            agent,
            task,
            purpose,
        }: Enter,
        ctx: &mut Context<Self>,
    ) -> Self::Result {
        if self.gate == Gate::Closed && purpose.is_some() {
            return Err(Unavailable::Draining);
        }
        if purpose == Some(Purpose::Work) {
            self.make_room(&agent, &task)?;
        }
        self.passes += 1;
        Ok(Pass {
            supervisor: ctx.address(),
            agent,
            task,
        })
    }
}

pub(crate) struct Route {
    pub agent: AgentName,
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
            agent,
            task,
            request,
            answer,
        }: Route,
        _: &mut Context<Self>,
    ) {
        if !self.actors.contains_key(&task) {
            self.activate(&task, agent);
        }
        self.route(&task, Routed::Request(request, answer));
    }
}

pub(crate) enum Report {
    PassReturned(AgentName, TaskId),
    Availability(AgentName, TaskId, Availability),
    /// With the handle of the task's caller.
    Claimed(AgentName, TaskId, String, Claim),
    /// The same.
    Charged(TaskId, String, Charge),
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
            Report::PassReturned(agent, task) => {
                self.passes -= 1;
                self.forget_newcomer(&agent, &task);
            }
            Report::Availability(agent, task, shown) => self.on_availability(agent, task, shown),
            Report::Claimed(agent, task, caller, claim) => {
                let messages =
                    self.dispatcher
                        .claim(&agent, &task, &caller, claim, Timestamp::now());
                self.forget_newcomer(&agent, &task);
                self.deliver(messages);
            }
            Report::Charged(task, caller, charge) => self.on_charge(task, caller, charge),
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
                    let (agent, failures) = (child.agent.clone(), child.failures);
                    self.on_crash(task, agent, failures, ctx);
                }
            }
        }
        self.dispatch(ctx);
    }
}

pub(crate) struct Drain {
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
        self.services.snapshots.close_gate();
        self.drain_notice = Some(notice);
        self.drained.push(done);
        for (task, _) in self.actors.extract_if(|_, child| child.awaits_rebuild) {
            self.services.snapshots.withdraw(&task);
        }
        for task in mem::take(&mut self.suspended).into_tasks() {
            self.services.snapshots.withdraw(&task);
        }
        self.tell_all(notice);
        let grace = self
            .services
            .agents
            .borrow()
            .values()
            .map(|it| it.settings.grace)
            .max();
        ctx.run_later(grace.unwrap_or_default(), |supervisor, _| {
            supervisor.grace_is_over = true;
            supervisor.tell_all(|| Event::GraceOver);
        });
        self.dispatch(ctx);
    }
}
