//! The ways in which a call fails, and the protocol's names for them.

use onit_actors::lifecycle::Unavailable;
use serde_json::{Value, json};

use crate::authority::embedded::Refusal;

/// The words go to the caller, and never quote what it sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the body is not valid JSON")]
    Parse,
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
    #[error("this agent sends no push notifications")]
    PushNotSupported,
    #[error("{0}")]
    UnsupportedOperation(&'static str),
    #[error("the content type must be application/json")]
    ContentTypeNotSupported,
    #[error("this agent speaks A2A 1.0")]
    VersionNotSupported,
    /// Answered with HTTP's own 503, since A2A has no code for "try again".
    #[error(transparent)]
    Unavailable(Unavailable),
}

impl Error {
    /// The JSON-RPC error code.
    pub fn code(&self) -> i32 {
        self.names().0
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
            Self::Parse => (-32700, "PARSE_ERROR"),
            Self::InvalidRequest(_) => (-32600, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, "METHOD_NOT_FOUND"),
            Self::InvalidParams(_) => (-32602, "INVALID_PARAMS"),
            Self::Unavailable(_) => (-32603, "INTERNAL_ERROR"),
            Self::TaskNotFound => (-32001, "TASK_NOT_FOUND"),
            Self::TaskNotCancelable => (-32002, "TASK_NOT_CANCELABLE"),
            Self::PushNotSupported => (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
            Self::UnsupportedOperation(_) => (-32004, "UNSUPPORTED_OPERATION"),
            Self::ContentTypeNotSupported => (-32005, "CONTENT_TYPE_NOT_SUPPORTED"),
            Self::VersionNotSupported => (-32009, "VERSION_NOT_SUPPORTED"),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Missing => Self::TaskNotFound,
            Refusal::OtherContext => Self::InvalidParams("the task is in another context".into()),
            Refusal::Ended => {
                Self::UnsupportedOperation("the task has ended; start a new one in its context")
            }
            Refusal::Late => Self::TaskNotCancelable,
            Refusal::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}
