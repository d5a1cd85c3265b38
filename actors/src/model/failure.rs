//! What can go wrong with a task, with its agent, and with a call to the outside.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Exhausted;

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
    #[error("The worker ran out of memory.")]
    OutOfMemory,
    #[error("The worker met a limit of its pod, on time or on storage.")]
    OverPodLimit,
    #[error("The worker ended without an answer.")]
    NoAnswer,
    #[error("The worker's output was too large.")]
    TooMuchOutput,
    #[error("The agent reported an error.")]
    AgentError,
    #[error(transparent)]
    Model(ModelError),
    #[error("The worker stalled.")]
    Stalled,
    #[error("The work timed out.")]
    TimedOut,
    #[error("The work was interrupted, and has used all of its attempts.")]
    TooManyAttempts,
    #[error("The task was not started: {0}.")]
    NoBudget(Exhausted),
    #[error("The work was stopped: {0}.")]
    OverBudget(Exhausted),
    #[error("The work could not be saved. The operator has the cause.")]
    WorkNotSaved,
    #[error("The task seemed to have ended or gone, so no result was kept. Send it again.")]
    WorkLost,
    #[error("The agent could not go on with this task. Send it again as a new one.")]
    GivenUp,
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

/// An agent's error that a caller can act on. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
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
    #[error("its git remote cannot be reached")]
    RemoteDown,
    #[error("its steps with git are cut off, or take too long")]
    Interrupted,
}

/// A call to an authority or a peer that failed. The cause is for the operator, and holds no task text or secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct PortError {
    pub cause: String,
    pub retry_after: Option<Duration>,
}

impl PortError {
    /// An error that asks for no particular wait.
    pub fn new(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            retry_after: None,
        }
    }
}
