//! What Codex's errors mean for a task.

use onit_actors::ports::Outage;
use serde_json::Value;

use super::wire::TurnError;
use crate::worker::agent::dialogue::{Ending, outage_of};

/// The errors of `thread/resume` share one code, so only their words tell them apart.
pub fn is_lost_thread(error: &str) -> bool {
    let signs = ["no rollout found", "invalid session id", "is archived"];
    signs.iter().any(|sign| error.contains(sign))
}

pub fn ending(error: TurnError) -> Ending {
    match outage(&error) {
        Some(outage) => Ending::Unavailable(outage, error.message),
        None => Ending::Failed(error.message),
    }
}

/// Codex's other retries are over in half a minute. At a rate limit it sleeps for as long as the
/// service asks, which would look like a hang while other tasks run into the same limit.
pub fn before_retry(error: &TurnError) -> Option<Ending> {
    let outage = outage(error).filter(|outage| *outage == Outage::RateLimited)?;
    Some(Ending::Unavailable(outage, "Codex was told to wait".into()))
}

fn outage(error: &TurnError) -> Option<Outage> {
    let (name, details) = match &error.codex_error_info {
        Value::Object(info) => info.iter().next()?,
        Value::String(name) => (name, &Value::Null),
        _ => return None,
    };
    if let Some(status) = details["httpStatusCode"].as_u64() {
        return outage_of(status.try_into().ok()?);
    }
    match name.as_str() {
        "unauthorized" => Some(Outage::LoggedOut),
        "other" if error.message.starts_with("Missing environment variable") => {
            Some(Outage::LoggedOut)
        }
        "usageLimitExceeded"
        | "rateLimitExceeded"
        | "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => Some(Outage::RateLimited),
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "httpConnectionFailed"
        | "responseStreamConnectionFailed"
        | "responseStreamDisconnected"
        | "responseTooManyFailedAttempts" => Some(Outage::ServiceDown),
        "other"
            if error
                .message
                .starts_with("stream disconnected before completion") =>
        {
            Some(Outage::ServiceDown)
        }
        _ => None,
    }
}
