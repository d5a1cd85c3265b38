//! What an ACP agent's error means. ACP has a code for a missing login and none for the rest.

use onit_actors::model::ModelError;

use super::wire::RpcError;
use crate::agents::{
    dialogue::Step,
    errors::{AgentError, Meaning, claude, codex},
};

/// The adapters for Claude Code and Codex pass on those agents' own codes, and Gemini CLI puts an
/// HTTP status in place of JSON-RPC's.
pub fn of_rpc(error: &RpcError, tools_were_used: bool) -> Step {
    let text = error.text();
    let kind = error.data["errorKind"].as_str();
    let by_codex = codex::error_of(&text, &error.data["codexErrorInfo"]);
    let error = AgentError {
        coded: kind.and_then(claude::meaning_of).or(by_codex.coded),
        status: by_codex.status.or(error.code.try_into().ok()),
        text: &text,
    };
    ended(error, tools_were_used)
}

pub fn of_text(text: &str, tools_were_used: bool) -> Step {
    let error = AgentError {
        text,
        ..AgentError::default()
    };
    ended(error, tools_were_used)
}

pub fn of_stop_reason(reason: &str) -> Step {
    let coded = match reason {
        "max_tokens" => Some(ModelError::AnswerTooLong),
        "max_turn_requests" => Some(ModelError::TurnLimit),
        "refusal" => Some(ModelError::Declined),
        _ => None,
    };
    let error = AgentError {
        coded: coded.map(Meaning::Error),
        ..AgentError::default()
    };
    Step::Ended(error.into_end(format!("the agent stopped early: {reason:.40}")))
}

/// A model service may quote what it was sent, so once a tool has run its words are left out.
fn ended(error: AgentError<'_>, tools_were_used: bool) -> Step {
    let detail = match (tools_were_used, error.status()) {
        (false, _) => error.start().into(),
        (true, Some(status)) => format!("the model service answered HTTP {status}"),
        (true, None) => "see the agent's own log, since its error may quote a tool".into(),
    };
    Step::Ended(error.into_end(detail))
}
