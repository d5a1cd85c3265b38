//! As much of MCP over HTTP as offering tools takes: plain JSON answers, and no session.

use std::sync::atomic::Ordering;

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{RouteError, authorize, read_json, tools};

/// Newest first. They differ in nothing that is used here.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
const NO_SUCH_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

#[derive(Deserialize)]
struct Call {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    protocol_version: String,
    name: String,
    arguments: Value,
}

pub async fn serve(request: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let (call, upload): (Call, _) = read_json(body).await?;
    let (Some(id), Some(method)) = (call.id, call.method) else {
        return Ok(HttpResponse::Accepted().finish());
    };
    let params = call.params.unwrap_or_default();
    let answer = match method.as_str() {
        "initialize" => Ok(introduction(&params.protocol_version)),
        "ping" => Ok(json!({})),
        "tools/list" => {
            turn.has_listed_tools.store(true, Ordering::Relaxed);
            Ok(json!({ "tools": tools::list(turn.has_peers) }))
        }
        "tools/call" => match tools::call(&turn, &params.name, params.arguments, upload).await {
            Some(result) => Ok(tool_result(result)),
            None => Err((INVALID_PARAMS, "there is no such tool")),
        },
        _ => Err((NO_SUCH_METHOD, "there is no such method")),
    };
    Ok(HttpResponse::Ok().json(match answer {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err((code, message)) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
        }
    }))
}

fn introduction(asked_for: &str) -> Value {
    let version = VERSIONS.into_iter().find(|known| *known == asked_for);
    json!({
        "protocolVersion": version.unwrap_or(VERSIONS[0]),
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "onit", "version": env!("CARGO_PKG_VERSION") },
    })
}

/// A refusal is a result too, so that the model reads it and can try again.
fn tool_result(result: Result<String, RouteError>) -> Value {
    let is_error = result.is_err();
    let text = result.unwrap_or_else(|error| error.to_string());
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}
