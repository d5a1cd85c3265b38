//! The four things that the actors need from the world. Their calls never run on the actors' thread.

mod link;
mod summarizer;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;

pub(crate) use self::link::{FromWorker, WorkerAnswer};
pub use self::{link::TurnLink, summarizer::LimitedSummarizer};
use crate::{
    lifecycle::Policy,
    model::{
        Checkout, Delivery, Done, Listed, Message, PeerCall, PeerError, PeerName, PeerView,
        PortError, Reply, Summary, SummaryRequest, TaskId, TaskRef, TaskView, Turn, TurnEnd,
        Window, WorkError, WrapUp,
    },
};

/// One agent: its settings, and an implementation of each port.
#[derive(Clone)]
pub struct Agent {
    pub settings: Settings,
    /// It must show one agent's tasks, and no others.
    pub authority: Arc<dyn Authority>,
    pub worker: Arc<dyn Worker>,
    pub summarizer: Arc<dyn Summarizer>,
    pub peers: Arc<dyn Peers>,
}

/// The limits and intervals that an agent's tasks run by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub policy: Policy,
    /// The kind of program that its worker is, such as `claude`.
    pub program: &'static str,
    pub max_concurrent: usize,
    pub max_queued: usize,
    pub sweep_interval: Duration,
}

/// Whoever holds the true task and its history. Every call ends by itself, in time or in error.
#[async_trait]
pub trait Authority: Send + Sync {
    /// The task with at least this much of its history, or `None` if there is no such task.
    async fn read(&self, task: &TaskId, window: &Window) -> Result<Option<TaskView>, PortError>;

    /// The task's messages without its receipts and updates, for an agent that has lost its conversation.
    async fn dialogue(&self, task: &TaskId) -> Result<Vec<Message>, PortError>;

    /// Every submitted or working task, in any order. Repeats are allowed.
    async fn list_active(&self) -> Result<Vec<Listed>, PortError>;

    /// Tries once to add a message to a task. Its artifacts may refer to stored content.
    async fn reply(&self, reply: Reply) -> Delivery;

    /// Drops the tasks that ended before then, and says whether it can never show those as active again.
    async fn prune(&self, before: Timestamp) -> Result<bool, PortError>;
}

/// Does the work.
#[async_trait]
pub trait Worker: Send + Sync {
    /// Runs one attempt, and returns only when nothing of it is left running.
    /// It must end promptly once [`TurnLink::stopped`] resolves.
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd;

    /// Finds the attempt of [`TurnLink::assignment`], which an earlier onit started, and goes on
    /// as [`run`](Self::run) does. One that is not found must be certain to have ended.
    async fn attach(&self, link: TurnLink) -> TurnEnd;

    /// Takes one step of saving or delivering the work of an attempt that has checked out, however
    /// that ended. Dropping a call must end whatever it started.
    async fn wrap_up(&self, step: WrapUp) -> Result<Done, WorkError>;

    /// Undoes the work of a task that has been canceled so, unless its conversation is in use.
    async fn discard(&self, task: TaskRef, checkout: Checkout);
}

/// Writes progress sentences. Dropping a call must end whatever it started.
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// An unchecked sentence. An error is logged, and so holds no task text.
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<Summary>;
}

/// The agents that work is delegated to. Every call ends by itself, in time or in error.
#[async_trait]
pub trait Peers: Send + Sync {
    /// Tries a call once, and gives the peer's task as it then stands.
    async fn call(
        &self,
        from: &TaskRef,
        peer: &PeerName,
        call: &PeerCall,
    ) -> Result<PeerView, PeerError>;
}
