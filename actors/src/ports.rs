//! The four things that the actors need from the world.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    TurnLink,
    lifecycle::{Kind, WrapUp},
    model::{
        AgentName, Artifact, Caller, ContextId, Intent, Message, MessageId, PeerName, PeerResult,
        Standing, TaskId, TaskState, TaskView,
    },
};

/// One implementation of each port.
#[derive(Clone)]
pub struct Ports {
    pub authority: Arc<dyn Authority>,
    pub worker: Arc<dyn Worker>,
    pub summarizer: Arc<dyn Summarizer>,
    pub peers: Arc<dyn Peers>,
}

/// Whoever holds the true task and its history. Every call ends by itself, in time or in error.
#[async_trait]
pub trait Authority: Send + Sync {
    /// The task with its whole history, or `None` if there is no such task.
    async fn read(&self, task: &TaskId) -> Result<Option<TaskView>, AuthorityError>;

    /// The task with at least this much of its history. It is what the actors call.
    async fn read_head(
        &self,
        task: &TaskId,
        _window: &Window,
    ) -> Result<Option<TaskView>, AuthorityError> {
        self.read(task).await
    }

    /// The task's messages without its receipts and updates, for an agent that has lost its conversation.
    async fn dialogue(&self, task: &TaskId) -> Result<Vec<Message>, AuthorityError> {
        Ok(self.read(task).await?.unwrap_or_default().messages)
    }

    /// Every submitted or working task, in any order. Repeats are allowed.
    async fn list_active(&self) -> Result<Vec<Listed>, AuthorityError>;

    /// Tries once to add a message to a task.
    async fn reply(&self, reply: &Reply) -> Delivery;

    /// [`reply`](Self::reply), for an authority that keeps a message's kind. It is what the actors call.
    async fn reply_as(&self, reply: &Reply, _kind: Kind) -> Delivery {
        self.reply(reply).await
    }

    /// [`reply`](Self::reply), with a question that asks for approval. Its turn is still at work.
    async fn ask_for_approval(&self, reply: &Reply) -> Delivery {
        self.reply(reply).await
    }

    /// Whether it takes further replies while a task shows such a question.
    fn can_resume(&self) -> bool {
        false
    }

    /// Whether a reply's artifacts may hold references to stored content. If not, it gets the content.
    fn takes_references(&self) -> bool {
        false
    }

    /// Drops a batch of the tasks that ended before then, and says how many it dropped.
    async fn prune(&self, _before: Timestamp) -> Result<usize, AuthorityError> {
        Ok(0)
    }

    /// Whether it is certain never to show a pruned task as active again.
    fn refuses_pruned_tasks(&self) -> bool {
        false
    }
}

/// The part of a history that a read needs, so that its cost does not grow with the task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    /// Every message of the caller from this one on. `None`, or an unknown one, means all of them.
    pub from: Option<MessageId>,
    /// Of the worker's messages after that one, the last this many.
    pub replies: usize,
}

/// A call that failed. The cause is for the operator, and holds no task text or secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct AuthorityError {
    pub cause: String,
    pub retry_after: Option<Duration>,
}

impl AuthorityError {
    /// An error that asks for no particular wait.
    pub fn new(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            retry_after: None,
        }
    }
}

/// An active task, as its authority lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub created_at: Timestamp,
    pub task: TaskId,
    pub context: ContextId,
}

/// A message from onit to the caller.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub task: TaskId,
    /// Unique within the task, and the same on every retry.
    pub serial: u64,
    /// The generation that this answers.
    pub answers: MessageId,
    /// `None` leaves the task working.
    pub intent: Option<Intent>,
    pub text: String,
    pub artifacts: Vec<Artifact>,
}

/// What became of one try at a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    /// The caller has sent a newer message than the one that an outcome answers.
    Superseded,
    /// The task is not active.
    Stopped,
    /// The authority will never take this message.
    Refused(String),
    /// It may or may not have arrived.
    Unknown(AuthorityError),
}

/// Does the work.
#[async_trait]
pub trait Worker: Send + Sync {
    /// Runs one attempt, and returns only when nothing of it is left running.
    /// It must end promptly once [`TurnLink::stopped`] resolves.
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd;

    /// Finds the attempt of [`TurnLink::assignment`], which an earlier onit started, and goes on
    /// as [`run`](Self::run) does. One that is not found must be certain to have ended.
    async fn attach(&self, link: TurnLink) -> TurnEnd {
        link.observe(Observation::Lost).await;
        TurnEnd::Stopped
    }

    /// Saves the work of an attempt that called [`TurnLink::check_out`], however that ended. After a
    /// crash it is called again. Dropping a call must end whatever it started.
    async fn wrap_up(&self, _work: &mut WrapUp) {}
}

/// All that a worker is given for one attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub task: TaskId,
    pub context: ContextId,
    pub message: MessageId,
    pub caller: Caller,
    /// Counts the generation's turns, from 1.
    pub number: u32,
    /// Counts this turn's attempts, from 1.
    pub attempt: u32,
    /// An earlier attempt started and did not end by itself.
    pub interrupted: bool,
    /// The caller's messages that are neither answered nor canceled.
    pub messages: Vec<Message>,
    /// What both sides said before those, as far back as [`Authority::read_head`] went.
    pub history: Vec<Message>,
    /// What peers have said that no turn has finished with. After the first turn, it woke the task.
    pub results: Vec<PeerResult>,
    /// What the task has delegated that has not ended.
    pub delegations: Vec<Standing>,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    /// The worker ended well, with this final text.
    Answered(String),
    /// `detail` is for the operator alone.
    Failed { failure: Failure, detail: String },
    /// The agent cannot work on any task at present.
    Unavailable { cause: Outage, detail: String },
    /// onit told it to stop.
    Stopped,
}

/// What a worker has seen that a [`TurnEnd`] has no room for. It goes to [`TurnLink::observe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Observation {
    /// The model has answered, which ends an outage. The use of a tool shows that too.
    Working,
    /// Should the turn end as unavailable, that is for a usage limit which ends at this time.
    LimitResetsAt(Timestamp),
    /// Should the turn end with [`Failure::AgentError`], this is why.
    ModelError(ModelError),
    /// Should the turn fail, these words tell the caller why, where no [`Failure`] does.
    Cause(&'static str),
    /// This step of getting the attempt's place ready has begun.
    Preparing(&'static str),
    /// [`Worker::attach`] has found the attempt.
    Attached,
    /// Should the turn end as stopped, the attempt is still at work, and is to be attached to.
    Detached,
    /// Should the turn end as stopped, the attempt is gone with no result, as after a crash.
    Lost,
}

/// An agent's error that a caller can act on. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelError {
    #[error("The task is too long for the model. Shorten it, or attach the bulk as a file.")]
    TooLong,
    #[error("The model's answer ran past its length limit. Ask for less at a time.")]
    AnswerTooLong,
    #[error("The agent used up its steps or its budget for one turn. Ask for less at a time.")]
    TurnLimit,
    #[error("The model declined the request. Word it differently.")]
    Declined,
    #[error("The agent's model is not available to it. Tell the operator.")]
    UnknownModel,
    #[error("The model's service rejected the request. Change it, or ask the operator why.")]
    Rejected,
}

/// Why onit fails a task. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    #[error("The worker could not be started.")]
    CouldNotStart,
    #[error("The worker exited with status {0}.")]
    Exited(i32),
    #[error("The worker was killed by a signal.")]
    Killed,
    #[error("The worker ended without an answer.")]
    NoAnswer,
    #[error("The worker's output was too large.")]
    TooMuchOutput,
    #[error("The agent reported an error.")]
    AgentError,
    #[error("The worker stalled.")]
    Stalled,
    #[error("The work timed out.")]
    TimedOut,
    #[error("The work was interrupted, and has used all of its attempts.")]
    TooManyAttempts,
    #[error("The agent is unavailable: {0}.")]
    Unavailable(Outage),
    #[error("Work that was delegated to another agent did not end in time.")]
    DelegationTimedOut,
    #[error("This agent does not take tasks from this caller.")]
    CallerBarred,
    #[error("The result could not be delivered, because it was refused. The operator has it.")]
    Undeliverable,
    #[error("The task was canceled.")]
    Canceled,
    #[error("The task was canceled by the operator.")]
    CanceledByOperator,
}

/// Why an agent cannot work at present. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Outage {
    #[error("it is rate limited")]
    RateLimited,
    #[error("its login failed")]
    LoggedOut,
    #[error("its model service is down")]
    ServiceDown,
    #[error("its machine is short of memory, files or space")]
    Shortage,
}

/// Writes progress sentences. Dropping a call must end whatever it started.
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// An unchecked sentence, or a cause for the log that holds no task text.
    async fn summarize(&self, request: &SummaryRequest) -> Result<String, String>;
}

/// All that a summarizer may see. Every field is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SummaryRequest {
    pub task: String,
    pub tools: Vec<String>,
    pub previous: String,
}

/// The agents that work is delegated to. Every call ends by itself, in time or in error.
#[async_trait]
pub trait Peers: Send + Sync {
    /// Tries a call once, and gives the peer's task as it then stands.
    async fn call(&self, peer: &PeerName, call: &PeerCall) -> Result<PeerView, PeerError>;

    /// [`call`](Self::call), for peers that need to know whose it is. It is what the actors call.
    async fn call_for(
        &self,
        _delegator: &Delegator,
        peer: &PeerName,
        call: &PeerCall,
    ) -> Result<PeerView, PeerError> {
        self.call(peer, call).await
    }
}

/// The task that calls a peer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delegator {
    pub agent: AgentName,
    pub task: TaskId,
    pub context: ContextId,
    pub caller: Caller,
}

/// What onit can ask of a peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PeerCall {
    Send {
        /// `None` starts a task.
        task: Option<TaskId>,
        message: MessageId,
        text: String,
        hops: u32,
        /// An earlier try may have arrived.
        is_retry: bool,
        /// It is sent only to learn which task to cancel, so it had better not be sent at all.
        is_withdrawn: bool,
    },
    Read(TaskId),
    Cancel(TaskId),
}

/// A task as its peer shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerView {
    /// `None` if the peer answered at once, with no task.
    pub task: Option<TaskId>,
    pub state: TaskState,
    /// The result, question or cause, once the task has stopped.
    pub text: String,
    /// Tells one question from the next, even in the same words.
    pub mark: String,
}

/// These may hold the peer's own words, and so stay out of the log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerError {
    /// Trying again would not help.
    #[error("{0}")]
    Refused(String),
    /// It certainly did not arrive, and may get through later.
    #[error(transparent)]
    NotSent(AuthorityError),
    /// It may or may not have arrived.
    #[error(transparent)]
    Unknown(AuthorityError),
}
