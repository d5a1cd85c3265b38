//! The answer to a request.

use serde::{Deserialize, Serialize};

/// What became of a request, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(rename = "result")]
    pub disposition: Disposition,
    pub reason: Reason,
}

/// What became of a webhook or a call, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    Admitted,
    Duplicate,
    Stale,
    Stopped,
    Canceled,
    Ignored,
}

display_as_serialized!(Disposition);

impl Disposition {
    /// The verdict with this reason.
    pub const fn because(self, reason: Reason) -> Verdict {
        Verdict {
            disposition: self,
            reason,
        }
    }
}

/// Answers and timelines hold these words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    #[serde(rename = "on it")]
    OnIt,
    #[serde(rename = "this message is already admitted")]
    AlreadyAdmitted,
    #[serde(rename = "this is not the caller's latest message")]
    NotLatest,
    #[serde(rename = "this message was canceled")]
    MessageCanceled,
    #[serde(rename = "the task has no caller message")]
    NoCallerMessage,
    #[serde(rename = "the task is in another context")]
    OtherContext,
    #[serde(rename = "the task is not active")]
    NotActive,
    #[serde(rename = "the task has ended")]
    Ended,
    #[serde(rename = "the task has no work in hand")]
    NoWork,
    #[serde(rename = "there is no such task")]
    NoSuchTask,
    #[serde(rename = "the authority's history is behind")]
    HistoryBehind,
    #[serde(rename = "the caller is not allowed")]
    CallerBarred,
    #[serde(rename = "the cancellation is journaled")]
    CancellationStored,
    #[serde(rename = "the decision is journaled")]
    DecisionStored,
    #[serde(rename = "the request is decided or void")]
    RequestOver,
    #[serde(rename = "the caller has been asked, and only it can answer")]
    CallerAsked,
    #[serde(rename = "the result is journaled")]
    ResultStored,
    #[serde(rename = "the peer shows nothing new")]
    NothingNew,
    #[serde(rename = "nothing more is awaited of that task")]
    NotAwaited,
    #[serde(rename = "no one here delegated that task through Inkbox")]
    NotDelegated,
    #[serde(rename = "progress wakes nothing")]
    OnlyProgress,
    #[serde(rename = "onit takes only A2A events")]
    NotA2a,
}

display_as_serialized!(Reason);

/// Why a request has no verdict. Sending it again later may get one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("onit is shutting down")]
    Draining,
    #[error("the queue is full")]
    QueueFull,
    #[error("the caller has too many open tasks; wait for some to end, or cancel them")]
    TooManyOpenTasks,
    #[error("the authority cannot be read")]
    Authority,
    #[error("the peer cannot be read")]
    Peer,
    #[error("the journal cannot be used")]
    Journal,
    #[error("the task is being rebuilt")]
    Rebuilding,
    #[error("the agent has just been removed")]
    AgentRemoved,
    #[error("onit failed while it handled the request")]
    Panicked,
}
