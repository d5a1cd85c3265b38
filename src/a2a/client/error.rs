//! How a call to an agent fails.

use std::time::Duration;

use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use serde_json::Value;

use super::MAX_ANSWER_BYTES;
use crate::base::http_client::describe;

/// Those with a `String` may hold the server's own words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may or may not have arrived, and may work later.
    #[error("{cause}")]
    Unavailable {
        cause: String,
        retry_after: Option<Duration>,
        /// No connection was made, or the server turned the call away.
        never_arrived: bool,
    },
    #[error("it needs a token that it knows")]
    Unauthorized,
    #[error("{0}")]
    Refused(String),
    #[error("it has no such task")]
    NoSuchTask,
    /// A 404 that names no A2A error, and so may be a proxy's.
    #[error("{0}")]
    NotFound(String),
    #[error("it shows no card: {0}")]
    NoCard(String),
    /// An internal error, after which a call may or may not have had its effect.
    #[error("{0}")]
    Broken(String),
    #[error("it does not answer as an A2A 1.0 agent does: {0}")]
    NotA2a(&'static str),
    #[error("its card names an endpoint on another origin, which is not followed")]
    OtherOrigin,
    #[error("its answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
}

impl Error {
    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable {
            cause: cause.into(),
            retry_after: None,
            never_arrived: false,
        }
    }

    pub fn says_missing(&self) -> bool {
        matches!(self, Self::NoSuchTask | Self::NotFound(_) | Self::NoCard(_))
    }

    /// What a status other than success means.
    pub(super) fn of(response: &Response, body: &Value) -> Self {
        let status = response.status();
        // The last is Inkbox's code for the error.
        let places = ["/error", "/error/message", "/detail/error"];
        let reason = places.iter().find_map(|at| body.pointer(at)?.as_str());
        let cause = match reason {
            Some(reason) => format!("{reason} ({status})"),
            None => format!("it answered {status}"),
        };
        let seconds = response.headers().get(RETRY_AFTER);
        let seconds = seconds.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        match status {
            StatusCode::UNAUTHORIZED => Self::Unauthorized,
            // Another onit's, which may last all day.
            StatusCode::TOO_MANY_REQUESTS if body["budget"].is_string() => Self::Refused(cause),
            StatusCode::TOO_MANY_REQUESTS
            | StatusCode::BAD_GATEWAY
            | StatusCode::SERVICE_UNAVAILABLE
            | StatusCode::GATEWAY_TIMEOUT => Self::Unavailable {
                cause,
                retry_after: seconds.map(Duration::from_secs),
                never_arrived: status == StatusCode::TOO_MANY_REQUESTS,
            },
            _ if status.is_server_error() => Self::Broken(cause),
            StatusCode::NOT_FOUND => Self::named_in(body).unwrap_or(Self::NotFound(cause)),
            _ => Self::named_in(body).unwrap_or(Self::Refused(cause)),
        }
    }

    /// The errors of either binding that a caller must tell from a plain refusal.
    pub(super) fn named_in(body: &Value) -> Option<Self> {
        let error = &body["error"];
        if error["code"] == -32001 || error["details"][0]["reason"] == "TASK_NOT_FOUND" {
            return Some(Self::NoSuchTask);
        }
        let message = error["message"].as_str().unwrap_or_default();
        (error["code"] == -32603).then(|| Self::Broken(message.into()))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Self::Refused(describe(error));
        }
        Self::Unavailable {
            never_arrived: error.is_connect(),
            retry_after: None,
            cause: describe(error),
        }
    }
}
