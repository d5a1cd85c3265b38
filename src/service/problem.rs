//! Why a request was refused.

use std::borrow::Cow;

use onit_actors::{journal::JournalError, lifecycle::Unavailable, model::Exhausted};

use crate::authority::embedded::Refusal;

pub const NO_SUCH_TASK: Problem = Problem::NotFound("there is no such task");

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("{0}")]
    NotFound(&'static str),
    #[error("{0}")]
    NoSuchAgent(String),
    #[error("{0}")]
    Conflict(Cow<'static, str>),
    #[error("the rest of the body never came")]
    Stalled,
    #[error("the body is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("{}", Unavailable::TooManyOpenTasks)]
    TooManyOpenTasks,
    #[error(transparent)]
    OverBudget(Exhausted),
    /// What the operator asked for cannot be done.
    #[error("{0}")]
    Failed(String),
    #[error("too many large requests are arriving at once")]
    Busy,
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl From<JournalError> for Problem {
    fn from(error: JournalError) -> Self {
        log::error!("cannot use the journal: {error}");
        Unavailable::Journal.into()
    }
}

impl Problem {
    pub const fn conflict(what: &'static str) -> Self {
        Self::Conflict(Cow::Borrowed(what))
    }

    pub fn failed(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Missing => NO_SUCH_TASK,
            Refusal::OverBudget(cause) => Self::OverBudget(cause),
            Refusal::Unavailable(cause) => cause.into(),
            Refusal::Taken
            | Refusal::OtherContext
            | Refusal::Ended
            | Refusal::Late
            | Refusal::TooManyPushes => Self::Conflict(refusal.to_string().into()),
        }
    }
}
