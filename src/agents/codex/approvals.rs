//! Answers to Codex's requests. It waits for ever on one that gets none.

use std::collections::{HashMap, VecDeque};

use onit_actors::model::{Decision, Report};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::wire;
use crate::agents::{
    Permissions,
    dialogue::Step,
    request::{Request, RequestId, denial},
};

pub const SHELL: &str = "shell";
pub const PATCH: &str = "apply_patch";
/// The id of the call that tells the model why a request is denied.
pub const REASON: &str = "reason";
const METHOD_NOT_FOUND: i32 = -32601;
/// What a request has that says nothing of what would run. Any other field is shown.
const BOOKKEEPING: [&str; 11] = [
    "approvalId",
    "availableDecisions",
    "commandActions",
    "environmentId",
    "itemId",
    "proposedExecpolicyAmendment",
    "proposedNetworkPolicyAmendments",
    "requestedSchema",
    "startedAtMs",
    "threadId",
    "turnId",
];

pub fn mcp_tool(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// The default approves nothing, and asks no one.
#[derive(Default)]
pub struct Approvals {
    everything: bool,
    tools: Vec<String>,
    asks: bool,
    /// By item. A request to apply one does not repeat it.
    patches: HashMap<String, Value>,
    waiting: Vec<Waiting>,
    /// Each is declined once its reason is in the thread.
    denied: VecDeque<Waiting>,
}

struct Waiting {
    id: RequestId,
    /// Of the answer's one field.
    key: &'static str,
    thread: String,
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

#[derive(Deserialize)]
struct PatchEvent {
    item: Patch,
}

#[derive(Deserialize)]
struct Patch {
    id: String,
    changes: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resolved {
    request_id: Value,
}

impl Approvals {
    pub fn new(permissions: Permissions, tools: Vec<String>, asks: bool) -> Self {
        Self {
            everything: permissions == Permissions::Full,
            tools,
            asks,
            ..Self::default()
        }
    }

    pub fn answer(&mut self, id: Value, method: &str, line: &[u8]) -> Vec<Step> {
        match method {
            "item/commandExecution/requestApproval" => {
                match host_to_approve(line).filter(|_| !self.everything) {
                    Some(host) => vec![
                        reply(&id, json!({"decision": "decline"})),
                        Step::Report(Report::Blocked(host)),
                    ],
                    None => self.judge(id, "decision", SHELL, line),
                }
            }
            "item/fileChange/requestApproval" => self.judge(id, "decision", PATCH, line),
            "mcpServer/elicitation/request" => match tool_to_approve(line) {
                Some(tool) => self.judge(id, "action", &tool, line),
                None => vec![reply(&id, json!({"action": "decline"}))],
            },
            // A grant would last for the rest of the turn, so no approver is asked.
            "item/permissions/requestApproval" => vec![
                reply(&id, json!({"permissions": {}})),
                Step::Report(Report::Denied("request_permissions".into())),
            ],
            _ => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "no one is there to ask"});
                vec![Step::Say(json!({"id": id, "error": error}))]
            }
        }
    }

    /// Follows the notifications that bear on a request.
    pub fn note(&mut self, method: &str, line: &[u8]) -> Option<Step> {
        if let Some(host) = Some(line)
            .filter(|_| method == "item/completed")
            .and_then(blocked_host)
        {
            return Some(Step::Report(Report::Blocked(host)));
        }
        match method {
            _ if !self.asks => {}
            "item/started" => {
                let PatchEvent { item } = wire::params(line)?;
                self.patches.insert(item.id, item.changes);
            }
            "item/completed" => {
                self.patches
                    .remove(&wire::params::<PatchEvent>(line)?.item.id);
            }
            "serverRequest/resolved" => {
                let id = RequestId(wire::params::<Resolved>(line)?.request_id);
                return self.take(&id).map(|it| Step::Withdraw(it.id));
            }
            _ => {}
        }
        None
    }

    /// An answer has no room for a reason, so that goes into the thread first.
    pub fn decide(&mut self, id: &RequestId, decision: &Decision) -> Option<Step> {
        let waiting = self.take(id)?;
        if decision.approved {
            return Some(reply(&id.0, json!({waiting.key: "accept"})));
        }
        let reason = wire::inject(
            REASON,
            &waiting.thread,
            &format!("onit: {}", denial(decision)),
        );
        self.denied.push_back(waiting);
        Some(reason)
    }

    pub fn on_reason_given(&mut self) -> Option<Step> {
        let Waiting { id, key, .. } = self.denied.pop_front()?;
        Some(reply(&id.0, json!({key: "decline"})))
    }

    fn judge(&mut self, id: Value, key: &'static str, tool: &str, line: &[u8]) -> Vec<Step> {
        if self.everything || self.tools.iter().any(|allowed| allowed == tool) {
            return vec![reply(&id, json!({key: "accept"}))];
        }
        let Some((thread, request)) = self.describe(tool, line) else {
            return vec![
                reply(&id, json!({key: "decline"})),
                Step::Report(Report::Denied(tool.into())),
            ];
        };
        let id = RequestId(id);
        let ask = Step::Ask(id.clone(), request);
        self.waiting.push(Waiting { id, key, thread });
        vec![ask]
    }

    /// A request's thread and its words, unless there is no one to ask or nothing to show.
    fn describe(&self, tool: &str, line: &[u8]) -> Option<(String, Request)> {
        let mut fields: Map<String, Value> = wire::params(line).filter(|_| self.asks)?;
        let thread = fields.get("threadId")?.as_str()?.into();
        if tool == PATCH {
            let changes = self.patches.get(fields.get("itemId")?.as_str()?)?;
            fields.insert("changes".into(), changes.clone());
        }
        fields.retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
        Some((thread, Request::new(tool, fields)))
    }

    fn take(&mut self, id: &RequestId) -> Option<Waiting> {
        let index = self.waiting.iter().position(|it| it.id == *id)?;
        Some(self.waiting.remove(index))
    }
}

fn reply(id: &Value, result: Value) -> Step {
    Step::Say(json!({"id": id, "result": result}))
}

/// Codex's proxy ends a command that names another host, and says so only in place of its output.
fn blocked_host(line: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Completed {
        item: Command,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Command {
        exit_code: i32,
        aggregated_output: String,
    }
    let Completed { item } = wire::params(line)?;
    let (_, rest) = item
        .aggregated_output
        .rsplit_once("Network access to \"")
        .filter(|_| item.exit_code == -1)?;
    Some(rest.split_once("\" was blocked")?.0.into())
}

/// An organization's settings can have it ask instead.
fn host_to_approve(line: &[u8]) -> Option<String> {
    let request: Value = wire::params(line)?;
    request["networkApprovalContext"]["host"]
        .as_str()
        .map(Into::into)
}

fn tool_to_approve(line: &[u8]) -> Option<String> {
    let Elicitation { server, about } = wire::params(line)?;
    let about = about.filter(|it| it.codex_approval_kind.as_deref() == Some("mcp_tool_call"))?;
    Some(mcp_tool(&server, &about.tool_name?))
}
