//! What a task gives its worker, and what the worker may ask of it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AgentName, AttemptId, Caller, Checkout, ContextId, ConversationId, DelegationRequest,
    DelegationStatus, Message, MessageId, Outcome, PeerResult, TaskId,
    delegation::MAX_PEER_MESSAGES,
};

/// Of an approver's reason.
pub const MAX_REASON_CHARS: usize = 4000;

/// A task, and whose it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskRef {
    pub id: TaskId,
    pub agent: AgentName,
    pub context: ContextId,
    pub caller: Caller,
}

/// The attempt that a worker is to start or to find.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    pub task: TaskRef,
    /// It is journaled before the attempt starts.
    pub attempt: AttemptId,
    /// The conversation that has the task's earlier messages, if one is known.
    pub conversation: Option<ConversationId>,
    /// From then on, a conversation that the model's service refuses may itself be at fault.
    pub suspects_conversation_from: Option<Timestamp>,
    /// As the task's attempts have left it so far.
    pub checkout: Option<Checkout>,
}

/// What a worker is to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub task: TaskRef,
    pub message: MessageId,
    /// Counts the generation's turns, from 1.
    pub number: u32,
    /// Counts this turn's attempts, from 1.
    pub attempt: u32,
    /// For this attempt. Earlier rounds have had some of the turn's time.
    pub time_limit: Duration,
    /// An earlier attempt started and did not end by itself.
    pub interrupted: bool,
    /// An earlier turn may have been given some of these messages.
    pub may_repeat: bool,
    /// Why the work of its last turn could not be delivered, for the worker to mend.
    pub feedback: Option<String>,
    /// The caller's messages that are neither answered nor canceled.
    pub messages: Vec<Message>,
    /// What both sides said before those, as far back as the last read went.
    pub history: Vec<Message>,
    /// What peers have said that no turn has finished with. After the first turn, it woke the task.
    pub results: Vec<PeerResult>,
    /// What the task has delegated that has not ended.
    pub delegations: Vec<DelegationStatus>,
}

/// What an attempt asks of its task. The answer comes once the journal has it.
#[derive(Debug)]
pub enum WorkerCall {
    Outcome(Outcome),
    Delegation(DelegationRequest),
    /// The attempt is about to work here, and so is owed a wrap-up.
    CheckOut(Checkout),
    /// Only waits until all that was reported is journaled.
    Flush,
}

/// Why a worker's call changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("this attempt is over")]
    AttemptOver,
    #[error("the task has an outcome already")]
    AlreadyDecided,
    #[error("this task has no such delegation")]
    NoSuchDelegation,
    #[error("that task has no open question")]
    NothingAsked,
    #[error("this task has come through too many delegations to be delegated again")]
    TooManyHops,
    #[error("a task may send its peers {MAX_PEER_MESSAGES} messages")]
    TooManyMessages,
}

/// What a task tells its attempt, once the cause is journaled.
#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    /// The answer to the request with this number. It may come more than once.
    Decide(u64, Decision),
    /// Follow-ups for the turn at work. The last one's id confirms them all.
    Steer(Vec<Message>),
    /// The last word, once the worker has returned: its result is journaled.
    Release,
}

/// The answer to one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    /// For the agent.
    pub reason: String,
}

impl Decision {
    /// A long reason is cut.
    pub fn new(approved: bool, reason: &str) -> Self {
        let reason = reason.trim().chars().take(MAX_REASON_CHARS).collect();
        Self { approved, reason }
    }
}
