//! What a worker asks of other agents, and what it hears back.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MessageId, PeerName, TaskId, TaskState};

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
pub enum Errand {
    Send {
        peer: PeerName,
        /// The peer's task whose question this answers. `None` starts a new one.
        task: Option<TaskId>,
        /// A fresh id, which every retry of the send will carry.
        message: MessageId,
        text: String,
    },
    Cancel(DelegationId),
    Check,
}

/// A peer's task has stopped, and this is what the peer said. The text is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeerResult {
    pub delegation: DelegationId,
    pub peer: PeerName,
    /// `None` if the peer made no task.
    pub task_id: Option<TaskId>,
    pub state: TaskState,
    pub text: String,
}

/// How a delegation stands, as far as onit knows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Standing {
    pub delegation: DelegationId,
    pub peer: PeerName,
    pub task_id: Option<TaskId>,
    pub state: TaskState,
    /// The result, or the open question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Why the last call to the peer failed, while it is being retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
