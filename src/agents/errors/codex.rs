//! What Codex's errors mean for a task. Its ACP adapter passes on the same ones.

use onit_actors::model::{ModelError, Outage};
use serde_json::Value;

use super::{AgentError, Meaning};

/// `info` is a bare name, or an object with the name as its one key.
pub fn error_of<'a>(text: &'a str, info: &Value) -> AgentError<'a> {
    let (name, details) = match info.as_object().and_then(|info| info.iter().next()) {
        Some((name, details)) => (name.as_str(), details),
        None => (info.as_str().unwrap_or_default(), &Value::Null),
    };
    let status = details["httpStatusCode"].as_u64();
    let status = status.and_then(|status| status.try_into().ok());
    AgentError {
        text,
        coded: meaning_of(name, text).filter(|_| status.is_none()),
        status,
    }
}

fn meaning_of(name: &str, text: &str) -> Option<Meaning> {
    Some(match name {
        "unauthorized" => Meaning::Outage(Outage::LoggedOut),
        "other" if text.starts_with("Missing environment variable") => {
            Meaning::Outage(Outage::LoggedOut)
        }
        "usageLimitExceeded"
        | "rateLimitExceeded"
        | "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => Meaning::Outage(Outage::RateLimited),
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable"
        | "httpConnectionFailed"
        | "responseStreamConnectionFailed"
        | "responseStreamDisconnected"
        | "responseTooManyFailedAttempts" => Meaning::Outage(Outage::ServiceDown),
        "other" if text.starts_with("stream disconnected before completion") => {
            Meaning::Outage(Outage::ServiceDown)
        }
        "contextWindowExceeded" => Meaning::Error(ModelError::TooLong),
        "modelNotFound" => Meaning::Error(ModelError::UnknownModel),
        "sessionBudgetExceeded" => Meaning::Error(ModelError::TurnLimit),
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" | "inferenceHookDenied" => {
            Meaning::Error(ModelError::Declined)
        }
        "badRequest" => Meaning::Error(ModelError::Rejected),
        _ => return None,
    })
}
