//! The parts of ACP version 1 that onit uses. Fields that are not named here are skipped unread.

pub use crate::agents::jsonrpc::{params, result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::usage::TokenCounts;

pub const VERSION: u64 = 1;
pub const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

/// One of onit's requests.
pub struct Request {
    pub method: &'static str,
    pub params: Value,
}

impl Request {
    /// With no capabilities on offer, agents use their own file and shell tools.
    pub fn initialize() -> Self {
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "onit", "version": env!("CARGO_PKG_VERSION")},
        });
        let method = "initialize";
        Self { method, params }
    }

    /// A request about a session. `params` is an object.
    pub fn about(session: &str, method: &'static str, mut params: Value) -> Self {
        params["sessionId"] = session.into();
        Self { method, params }
    }

    pub fn numbered(self, id: u64) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "method": self.method, "params": self.params})
    }
}

pub fn permission_answer(id: &Value, option: Option<&str>) -> Value {
    let outcome = match option {
        Some(option) => json!({"outcome": "selected", "optionId": option}),
        None => json!({"outcome": "cancelled"}),
    };
    json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}})
}

pub fn method_not_found(id: &Value) -> Value {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

/// Says what a line is, and so how to read the rest of it.
#[derive(Deserialize)]
pub struct Envelope {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub error: Option<RpcError>,
}

#[derive(Deserialize)]
pub struct RpcError {
    pub code: i64,
    #[serde(default)]
    message: String,
    #[serde(default)]
    pub data: Value,
}

impl RpcError {
    /// ACP's libraries put the text of an exception in `details`, and Codex's adapter in `message`.
    pub fn text(&self) -> String {
        match self.data["details"]
            .as_str()
            .or(self.data["message"].as_str())
        {
            Some(details) => format!("{}: {details}", self.message),
            None => self.message.clone(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Greeting {
    pub protocol_version: u64,
    pub agent_info: Option<AgentInfo>,
    pub agent_capabilities: Capabilities,
    pub auth_methods: Vec<AuthMethod>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AgentInfo {
    pub name: String,
    pub version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Capabilities {
    pub load_session: bool,
    pub mcp_capabilities: McpCapabilities,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct McpCapabilities {
    pub http: bool,
}

#[derive(Deserialize)]
pub struct AuthMethod {
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

/// The answer to `session/new` or `session/load`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    pub session_id: Option<String>,
    pub modes: Option<serde::de::IgnoredAny>,
    pub config_options: Option<Vec<ConfigOption>>,
}

#[derive(Deserialize)]
pub struct ConfigOption {
    pub id: String,
    pub category: Option<String>,
}

/// The answer to `session/prompt`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stopped {
    pub stop_reason: String,
    pub usage: Option<TokenCounts>,
    #[serde(default, rename = "_meta")]
    pub meta: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice<T> {
    pub session_id: String,
    pub update: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub session_update: String,
}

/// Read only from `agent_message_chunk`, since a tool's `content` is its result.
#[derive(Deserialize)]
pub struct Chunk {
    pub content: TextContent,
}

#[derive(Deserialize)]
pub struct TextContent {
    pub text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub tool_call_id: String,
    pub name: Option<String>,
    pub kind: Option<ToolKind>,
    pub status: Option<String>,
    /// May hold arguments: it can be compared with known names, and never passed on.
    pub title: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    #[serde(other)]
    Other,
}

impl ToolKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Delete => "delete",
            Self::Move => "move",
            Self::Search => "search",
            Self::Execute => "execute",
            Self::Think => "think",
            Self::Fetch => "fetch",
            Self::SwitchMode => "switch_mode",
            Self::Other => "other",
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest<T> {
    pub tool_call: T,
    pub options: Vec<PermissionOption>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: String,
    #[serde(default)]
    pub name: String,
    pub kind: String,
}

/// The files that a tool asks to touch. Read only to answer that request.
#[derive(Deserialize)]
pub struct Places {
    pub locations: Option<Vec<Location>>,
}

#[derive(Deserialize)]
pub struct Location {
    pub path: std::path::PathBuf,
}
