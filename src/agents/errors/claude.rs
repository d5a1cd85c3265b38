//! What Claude Code's names for its errors mean. Its ACP adapter uses them too.

use onit_actors::model::{ModelError, Outage};

use super::Meaning;

/// `name` is a message's `error`, or a result's `terminal_reason`, `stop_reason` or `subtype`.
pub fn meaning_of(name: &str) -> Option<Meaning> {
    Some(match name {
        "authentication_failed"
        | "cloud_credential_error"
        | "oauth_org_not_allowed"
        | "account_on_hold"
        | "verification_required" => Meaning::Outage(Outage::LoggedOut),
        "rate_limit" | "billing_error" => Meaning::Outage(Outage::RateLimited),
        "server_error" | "overloaded" => Meaning::Outage(Outage::ServiceDown),
        "prompt_too_long" | "blocking_limit" => Meaning::Error(ModelError::TooLong),
        "max_output_tokens" => Meaning::Error(ModelError::AnswerTooLong),
        "error_max_turns" | "error_max_budget_usd" => Meaning::Error(ModelError::TurnLimit),
        "refusal" => Meaning::Error(ModelError::Declined),
        "model_not_found" => Meaning::Error(ModelError::UnknownModel),
        _ => return None,
    })
}
