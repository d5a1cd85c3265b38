//! As much of MCP over HTTP as offering tools takes: plain JSON answers, and no session.

use serde::Deserialize;
use serde_json::{Value, json};

/// Those that begin with `initialize`, newest first. They differ in nothing that is used here.
pub const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
pub const PARSE_ERROR: i32 = -32700;
pub const NO_SUCH_METHOD: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;

#[derive(Deserialize)]
pub struct Call {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    protocol_version: String,
    pub name: String,
    #[serde(rename = "_meta")]
    pub meta: Value,
    arguments: Value,
}

impl Call {
    /// The response, or `None` for a message that gets none. `call` gives `None` for an unknown tool.
    pub async fn answer(
        self,
        list: impl FnOnce() -> Value,
        call: impl AsyncFnOnce(&str, Value) -> Option<Value>,
    ) -> Option<Value> {
        let (id, method) = self.id.zip(self.method)?;
        let params = self.params.unwrap_or_default();
        let result = match method.as_str() {
            "initialize" => introduction(&params.protocol_version),
            "ping" => json!({}),
            "tools/list" => json!({ "tools": list() }),
            "tools/call" => match call(&params.name, params.arguments).await {
                Some(result) => result,
                None => return Some(error(&id, INVALID_PARAMS, "there is no such tool")),
            },
            _ => return Some(error(&id, NO_SUCH_METHOD, "there is no such method")),
        };
        let mut response = json!({ "jsonrpc": "2.0", "id": id });
        response["result"] = result;
        Some(response)
    }
}

pub fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// A refusal is a result too, so that the model reads it and can try again.
pub fn text_result(result: Result<String, impl ToString>) -> Value {
    let is_error = result.is_err();
    let text = result.unwrap_or_else(|error| error.to_string());
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}

pub fn server_info() -> Value {
    json!({ "name": "onit", "version": env!("CARGO_PKG_VERSION") })
}

fn introduction(asked_for: &str) -> Value {
    let version = VERSIONS.into_iter().find(|known| *known == asked_for);
    json!({
        "protocolVersion": version.unwrap_or(VERSIONS[0]),
        "capabilities": { "tools": {} },
        "serverInfo": server_info(),
    })
}
