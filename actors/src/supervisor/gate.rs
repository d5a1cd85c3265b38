//! Passes: what a request needs before it may store anything, or reach its task.

use actix::Addr;
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::{
    Allowance, Dispatcher,
    actor::{FromGateway, Supervisor},
};
use crate::{
    lifecycle::{Request, Unavailable, Verdict},
    model::{AgentName, TaskId},
};

/// Why someone wants to pass the gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// News of a message. Only this and `Post` count against `max_queued`.
    Hint,
    /// To store a message, at the cost of the caller with this handle.
    Post(String, Share),
    /// A cancellation, or news of work in hand.
    Other,
    /// The operator's cancellation, which passes even while the gate is closed.
    Operator,
}

/// Whether a message needs one of its caller's tasks for the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// It is for a task that exists.
    None,
    IfLeft,
    /// It is a part of work that was accepted, so no limit applies.
    Always,
}

/// A request's way to one task.
#[derive(Clone, Debug)]
pub struct Route {
    pub task: TaskId,
    /// Whose the task is if it is new. With `None` it must be in the journal.
    pub agent: Option<AgentName>,
}

impl Route {
    /// To a task of this agent, new or not.
    pub fn to(agent: &AgentName, task: &TaskId) -> Self {
        Self {
            task: task.clone(),
            agent: Some(agent.clone()),
        }
    }

    /// To a task that is in the journal.
    pub fn to_known(task: &TaskId) -> Self {
        Self {
            task: task.clone(),
            agent: None,
        }
    }
}

/// A permit for one request to one task. Shutdown waits for it. It holds the task's place in the queue
/// and its share of its caller's budget, until the task has claimed those itself.
pub struct Pass {
    pub(super) supervisor: Addr<Supervisor>,
    pub(super) holding: Holding,
    /// For an authority that refuses a message before it stores it.
    pub allowance: Allowance,
}

#[derive(Clone)]
pub(super) struct Holding {
    pub route: Route,
    /// The handle of the caller that a task is reserved for.
    reserved_for: Option<String>,
}

impl Pass {
    /// Hands over the request, and waits until its verdict is durable.
    pub async fn submit(self, request: Request) -> Result<Verdict, Unavailable> {
        let (answer, verdict) = oneshot::channel();
        self.supervisor.do_send(FromGateway::Submit(
            self.holding.route.clone(),
            request,
            answer,
        ));
        verdict.await.unwrap_or(Err(Unavailable::Rebuilding))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.supervisor
            .do_send(FromGateway::Return(self.holding.clone()));
    }
}

impl<S> Dispatcher<S> {
    /// `is_known` says that the supervisor has the task already. `None` means that the caller's last
    /// tasks for the day are reserved by other passes, and may yet come back.
    pub(super) fn enter(
        &mut self,
        route: &Route,
        purpose: &Purpose,
        is_known: bool,
        now: Timestamp,
    ) -> Result<Option<(Holding, Allowance)>, Unavailable> {
        let mut holding = Holding {
            route: route.clone(),
            reserved_for: None,
        };
        let mut allowance = Allowance::ANY;
        if matches!(purpose, Purpose::Other | Purpose::Operator) {
            return Ok(Some((holding, allowance)));
        }
        let agent = route
            .agent
            .as_ref()
            .and_then(|name| self.agents.get_mut(name));
        let agent = agent.ok_or(Unavailable::AgentRemoved)?;
        let is_new = !is_known && !agent.newcomers.contains(&route.task);
        if is_new && agent.scheduler.queued(agent.newcomers.len(), now) >= agent.settings.max_queued
        {
            return Err(Unavailable::QueueFull);
        }
        if let Purpose::Post(handle, share) = purpose {
            allowance.turn = self.ledger.check(handle, now);
            if *share == Share::IfLeft {
                let Some(room) = self.ledger.room_for(&route.task, handle, now) else {
                    return Ok(None);
                };
                allowance.task = room;
            }
            if *share != Share::None && allowance.task.is_ok() {
                self.ledger.reserve(&route.task, handle);
                holding.reserved_for = Some(handle.clone());
            }
        }
        agent.newcomers.extend(is_new.then(|| route.task.clone()));
        Ok(Some((holding, allowance)))
    }

    pub(super) fn leave(
        &mut self,
        Holding {
            route,
            reserved_for,
        }: Holding,
    ) {
        if let Some(agent) = route.agent.and_then(|name| self.agents.get_mut(&name)) {
            agent.newcomers.remove(&route.task);
        }
        if let Some(handle) = reserved_for {
            self.ledger.take_reservations(&route.task, &handle, 1);
        }
    }
}
