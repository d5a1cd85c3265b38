//! Answers to Codex's requests. It waits for ever on one that gets none.

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire;
use crate::agents::{Permissions, dialogue::Step};

pub const SHELL: &str = "shell";
pub const PATCH: &str = "apply_patch";
const METHOD_NOT_FOUND: i32 = -32601;

pub fn mcp_tool(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// The default approves nothing.
#[derive(Default)]
pub struct Approvals {
    everything: bool,
    tools: Vec<String>,
}

/// An MCP server's question for a person, or Codex's own about one of that server's tools.
#[derive(Deserialize)]
struct Elicitation {
    #[serde(rename = "serverName")]
    server: String,
    #[serde(rename = "_meta")]
    about: Option<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    codex_approval_kind: Option<String>,
    tool_name: Option<String>,
}

impl Approvals {
    pub fn new(permissions: Permissions, tools: Vec<String>) -> Self {
        let everything = permissions == Permissions::Full;
        Self { everything, tools }
    }

    pub fn answer(&self, id: Value, method: &str, line: &[u8]) -> Vec<Step> {
        let reply = |result: Value| Step::Say(json!({"id": id, "result": result}));
        let decide = |key: &str, tool: &str| {
            if self.everything || self.tools.iter().any(|allowed| allowed == tool) {
                vec![reply(json!({key: "accept"}))]
            } else {
                vec![reply(json!({key: "decline"})), Step::Denied(tool.into())]
            }
        };
        match method {
            "item/commandExecution/requestApproval" => decide("decision", SHELL),
            "item/fileChange/requestApproval" => decide("decision", PATCH),
            "mcpServer/elicitation/request" => match tool_to_approve(line) {
                Some(tool) => decide("action", &tool),
                None => vec![reply(json!({"action": "decline"}))],
            },
            "item/permissions/requestApproval" => vec![
                reply(json!({"permissions": {}})),
                Step::Denied("request_permissions".into()),
            ],
            _ => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "no one is there to ask"});
                vec![Step::Say(json!({"id": id, "error": error}))]
            }
        }
    }
}

fn tool_to_approve(line: &[u8]) -> Option<String> {
    let Elicitation { server, about } = wire::params(line)?;
    let about = about.filter(|it| it.codex_approval_kind.as_deref() == Some("mcp_tool_call"))?;
    Some(mcp_tool(&server, &about.tool_name?))
}
