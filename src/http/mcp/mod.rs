//! MCP for callers: another way to the A2A operations, for a teammate's own coding agent.

mod render;
mod tools;

use actix_web::HttpResponse;
use onit_actors::content::{Document, Outline};
use serde::Deserialize;
use serde_json::Value;

use self::tools::Tools;
use super::{
    Body, Problem,
    a2a::{Authorized, MAX_BODY_BYTES},
    document,
};
use crate::base::mcp::{self, Call, PARSE_ERROR};

pub const PATH: &str = "/mcp";

pub async fn serve(
    Authorized {
        caller,
        agent,
        operations,
    }: Authorized,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let body = body.read(MAX_BODY_BYTES).await?;
    let parsed = body.outline(Outline::MAX_VALUES).await.ok();
    let parsed = parsed.filter(|(value, _)| value.is_object());
    let Some((Ok(call), upload)) = parsed.map(|(value, upload)| (Call::deserialize(value), upload))
    else {
        let error = mcp::error(
            &Value::Null,
            PARSE_ERROR,
            "the body must be one JSON-RPC call",
        );
        return Ok(HttpResponse::BadRequest().json(error));
    };
    let tools = Tools {
        operations: &operations,
        caller,
    };
    let list = || tools::list(agent.card.description());
    let run = async |name: &str, arguments| tools.call(name, arguments, upload).await;
    let Some(response) = call.answer(list, run).await else {
        return Ok(HttpResponse::Accepted().finish());
    };
    let body = document::body(Document::new(&response), operations.journal());
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(body))
}
