//! The ways in which a call fails, and the protocol's names for them.

use actix_web::ResponseError;
use onit_actors::lifecycle::Unavailable;
use serde_json::{Value, json};

use crate::{
    authority::embedded::{MAX_PUSH_TARGETS, Refusal},
    http::Problem,
};

/// The words go to the caller, and never quote what it sent.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the body is not valid JSON: {0}")]
    Parse(String),
    #[error("{0}")]
    InvalidRequest(&'static str),
    #[error("there is no such method")]
    MethodNotFound,
    #[error("{0}")]
    InvalidParams(String),
    #[error("there is no such task")]
    TaskNotFound,
    #[error("the task has ended already")]
    TaskNotCancelable,
    #[error("the task has no such push config")]
    PushConfigNotFound,
    #[error("{0}")]
    UnsupportedOperation(&'static str),
    #[error("the content type must be application/json")]
    ContentTypeNotSupported,
    #[error("this agent speaks A2A 1.0, and 0.3 with its own JSON-RPC methods")]
    VersionNotSupported,
    /// Answered with HTTP's own status, since A2A has no code for "try again" or "who are you".
    #[error(transparent)]
    Http(#[from] Problem),
}

impl Error {
    /// The JSON-RPC error code.
    pub fn code(&self) -> i32 {
        self.names().0
    }

    /// The status of HTTP+JSON, as a number and by its gRPC name.
    pub fn http_status(&self) -> (u16, &'static str) {
        match self {
            Self::Parse(_) | Self::InvalidRequest(_) | Self::InvalidParams(_) => {
                (400, "INVALID_ARGUMENT")
            }
            Self::MethodNotFound | Self::TaskNotFound | Self::PushConfigNotFound => {
                (404, "NOT_FOUND")
            }
            Self::TaskNotCancelable | Self::UnsupportedOperation(_) | Self::VersionNotSupported => {
                (400, "FAILED_PRECONDITION")
            }
            Self::ContentTypeNotSupported => (415, "INVALID_ARGUMENT"),
            Self::Http(problem) => match problem.status_code().as_u16() {
                401 => (401, "UNAUTHENTICATED"),
                403 => (403, "PERMISSION_DENIED"),
                404 => (404, "NOT_FOUND"),
                429 => (429, "RESOURCE_EXHAUSTED"),
                503 => (503, "UNAVAILABLE"),
                other => (other, "INVALID_ARGUMENT"),
            },
        }
    }

    /// The typed details that every binding attaches.
    pub fn details(&self) -> Value {
        json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.names().1,
            "domain": "a2a-protocol.org",
        }])
    }

    fn names(&self) -> (i32, &'static str) {
        match self {
            Self::Parse(_) => (-32700, "PARSE_ERROR"),
            Self::InvalidRequest(_) => (-32600, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, "METHOD_NOT_FOUND"),
            Self::InvalidParams(_) => (-32602, "INVALID_PARAMS"),
            Self::Http(_) => (-32603, self.http_status().1),
            Self::TaskNotFound | Self::PushConfigNotFound => (-32001, "TASK_NOT_FOUND"),
            Self::TaskNotCancelable => (-32002, "TASK_NOT_CANCELABLE"),
            Self::UnsupportedOperation(_) => (-32004, "UNSUPPORTED_OPERATION"),
            Self::ContentTypeNotSupported => (-32005, "CONTENT_TYPE_NOT_SUPPORTED"),
            Self::VersionNotSupported => (-32009, "VERSION_NOT_SUPPORTED"),
        }
    }
}

/// What [`Fields`](crate::a2a::fields::Fields) says of a bad one.
impl From<String> for Error {
    fn from(fault: String) -> Self {
        Self::InvalidParams(fault)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Missing | Refusal::Taken => Self::TaskNotFound,
            Refusal::OtherContext => Self::InvalidParams("the task is in another context".into()),
            Refusal::Ended => {
                Self::UnsupportedOperation("the task has ended; start a new one in its context")
            }
            Refusal::Late => Self::TaskNotCancelable,
            Refusal::TooManyPushes => {
                Self::InvalidParams(format!("a task can have {MAX_PUSH_TARGETS} push configs"))
            }
            Refusal::OverBudget(cause) => Problem::OverBudget(cause).into(),
            Refusal::Unavailable(Unavailable::TooManyOpenTasks) => Problem::TooManyOpenTasks.into(),
            Refusal::Unavailable(cause) => Problem::Unavailable(cause).into(),
        }
    }
}
