//! MCP's revisions. From 2026-07-28 on there is no `initialize`: each call names its own, and repeats itself in headers.

use actix_web::http::header::HeaderMap;
use serde_json::{Value, json};

use crate::base::mcp::{self, Call, INVALID_PARAMS};

const NEWEST: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;
const DISCOVER: &str = "server/discover";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    WithHandshake,
    Newest,
}

impl Revision {
    /// The error is the response, which goes with status 400.
    pub fn of(call: &Call, headers: &HeaderMap) -> Result<Self, Value> {
        let header = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
        let error = |code, words| mcp::error(call.id.as_ref().unwrap_or(&Value::Null), code, words);
        let (meta, name) = call
            .params
            .as_ref()
            .map_or((&Value::Null, ""), |it| (&it.meta, &it.name));
        let (named, method) = (meta[VERSION_KEY].as_str(), call.method.as_deref());
        match header("mcp-protocol-version") {
            // It is where the two agree on one.
            _ if method == Some("initialize") => Ok(Self::WithHandshake),
            version if named.is_some() && version != named => Err(error(
                HEADER_MISMATCH,
                "MCP-Protocol-Version differs from the call's",
            )),
            None => Ok(Self::WithHandshake),
            Some(version) if mcp::VERSIONS.contains(&version) => Ok(Self::WithHandshake),
            Some(NEWEST) if call.id.is_none() => Ok(Self::Newest),
            Some(NEWEST) if named.is_none() || meta.get(CAPABILITIES_KEY).is_none() => Err(error(
                INVALID_PARAMS,
                "params._meta must name the protocol version and the client's capabilities",
            )),
            Some(NEWEST)
                if header("mcp-method") != method
                    || method == Some("tools/call") && header("mcp-name") != Some(name) =>
            {
                Err(error(
                    HEADER_MISMATCH,
                    "Mcp-Method or Mcp-Name differs from the call's",
                ))
            }
            Some(NEWEST) => Ok(Self::Newest),
            Some(other) => {
                let mut response = error(
                    UNSUPPORTED_VERSION,
                    "that protocol version is not supported",
                );
                response["error"]["data"] = json!({ "supported": supported(), "requested": other });
                Err(response)
            }
        }
    }

    /// `answer` gives the response that every revision has.
    pub async fn respond(
        self,
        call: Call,
        answer: impl AsyncFnOnce(Call) -> Option<Value>,
    ) -> Option<Value> {
        if self == Self::WithHandshake {
            return answer(call).await;
        }
        let method = call.method.clone()?;
        let mut response = match method.as_str() {
            DISCOVER => {
                json!({ "jsonrpc": "2.0", "id": call.id?, "result": { "supportedVersions": supported(), "capabilities": { "tools": {} } } })
            }
            _ => answer(call).await?,
        };
        if let Some(result) = response.get_mut("result") {
            result["resultType"] = "complete".into();
            result["_meta"] = json!({ "io.modelcontextprotocol/serverInfo": mcp::server_info() });
            if [DISCOVER, "tools/list"].contains(&method.as_str()) {
                (result["cacheScope"], result["ttlMs"]) = ("private".into(), 0.into());
            }
        }
        Some(response)
    }
}

fn supported() -> Vec<&'static str> {
    [NEWEST].into_iter().chain(mcp::VERSIONS).collect()
}
