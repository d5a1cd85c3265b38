//! An ACP agent's tool calls, for the operator's log.

use onit_actors::model::{ToolNote, ToolStatus};
use serde::Deserialize;
use serde_json::Value;

use super::wire;

#[derive(Deserialize)]
struct Params {
    /// A request for permission has the other name.
    #[serde(alias = "toolCall")]
    update: Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    session_update: Option<String>,
    tool_call_id: String,
    title: Option<String>,
    status: Option<String>,
    #[serde(default)]
    raw_input: Value,
    #[serde(default)]
    content: Value,
}

pub fn read(line: &[u8]) -> Option<Vec<ToolNote>> {
    let call = wire::params::<Params>(line)?.update;
    let status = match call.status.as_deref() {
        Some("completed") => Some(ToolStatus::Ok),
        Some("failed") => Some(ToolStatus::Failed),
        _ => None,
    };
    // Later on, the content is the result, and at the end the title may be.
    let is_start = call.session_update.as_deref() == Some("tool_call");
    // Hermes cuts a command short in the title, and has all of it here.
    let shown = call.content[0]["content"]["text"]
        .as_str()
        .and_then(|it| it.strip_prefix("$ "));
    let command = call.raw_input["command"]
        .as_str()
        .or(shown.filter(|_| is_start && status.is_none()));
    let title = call.title.filter(|_| is_start || status.is_none());
    Some(vec![ToolNote {
        line: command.map(Into::into).or(title),
        status,
        ..ToolNote::about(call.tool_call_id)
    }])
}
