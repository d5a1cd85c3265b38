//! What a worker asks of other agents, and what it hears back.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{MessageId, PeerName, PortError, TaskId, TaskState};

/// Of one task, to all its peers. It ends two agents that would question each other for ever.
pub const MAX_PEER_MESSAGES: usize = 200;

/// Counts one task's delegations, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DelegationId(pub usize);

impl fmt::Display for DelegationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a running turn wants done about its peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DelegationRequest {
    Send {
        peer: PeerName,
        /// The peer's task whose question this answers. `None` starts a new one.
        task: Option<TaskId>,
        message: PeerMessage,
    },
    Cancel(DelegationId),
    Check,
}

/// A message to a peer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeerMessage {
    /// A fresh one, which every retry carries.
    pub id: MessageId,
    pub text: Arc<str>,
    /// For a peer that works in the same repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handover: Option<Box<Handover>>,
}

/// Where a delegator's work stood when it wrote to a peer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub base: String,
    pub head: String,
    /// The start of the difference between those commits.
    pub diff: String,
}

/// A peer's task has stopped, and this is what the peer said. The text is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeerResult {
    pub delegation: DelegationId,
    pub peer: PeerName,
    /// `None` if the peer made no task.
    pub task_id: Option<TaskId>,
    pub state: TaskState,
    pub text: Arc<str>,
}

/// How a delegation stands, as far as onit knows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DelegationStatus {
    pub delegation: DelegationId,
    pub peer: PeerName,
    pub task_id: Option<TaskId>,
    pub state: TaskState,
    /// The result, or the open question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Arc<str>>,
    /// Why the last call to the peer failed, while it is being retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What onit can ask of a peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PeerCall {
    Send {
        /// `None` starts a task.
        task: Option<TaskId>,
        message: PeerMessage,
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
    pub question_id: String,
}

/// These may hold the peer's own words, and so stay out of the log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerError {
    /// Trying again would not help.
    #[error("{0}")]
    Refused(String),
    /// It certainly did not arrive, and may get through later.
    #[error(transparent)]
    NotSent(PortError),
    /// It may or may not have arrived.
    #[error(transparent)]
    Unknown(PortError),
}
