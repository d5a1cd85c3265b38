//! MCP for callers: another way to the A2A operations, for a teammate's own coding agent.

mod page;
mod render;
mod revision;
mod tools;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header::ORIGIN},
    web::Data,
};
use onit_actors::content::{Document, Outline};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use self::{revision::Revision, tools::Tools};
use super::{
    Body, Problem,
    a2a::{Authorized, MAX_BODY_BYTES, Service},
    document,
};
use crate::base::{
    http_client::is_loopback,
    mcp::{self, Call, INVALID_PARAMS, NO_SUCH_METHOD, PARSE_ERROR},
};

pub const PATH: &str = "/mcp";

pub async fn serve(
    Authorized {
        caller,
        agent,
        operations,
    }: Authorized,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse, Problem> {
    ensure_own_origin(&request)?;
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
    let revision = match Revision::of(&call, request.headers()) {
        Ok(revision) => revision,
        Err(error) => return Ok(HttpResponse::BadRequest().json(error)),
    };
    let operations = operations.deduplicating();
    let tools = Tools {
        operations: &operations,
        caller,
    };
    let list = || tools::list(agent.card.description());
    let run = async |name: &str, arguments| tools.call(name, arguments, upload).await;
    let Some(response) = revision
        .respond(call, async |call| call.answer(list, run).await)
        .await
    else {
        return Ok(HttpResponse::Accepted().finish());
    };
    let body = document::body(Document::new(&response), operations.journal());
    let status = match &response["error"]["code"] {
        code if revision == Revision::Newest && *code == NO_SUCH_METHOD => StatusCode::NOT_FOUND,
        code if revision == Revision::Newest && *code == INVALID_PARAMS => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    };
    Ok(HttpResponse::build(status)
        .content_type("application/json")
        .body(body))
}

/// MCP asks for this even where a call needs a token.
fn ensure_own_origin(request: &HttpRequest) -> Result<(), Problem> {
    let Some(origin) = request.headers().get(ORIGIN) else {
        return Ok(());
    };
    let public = request
        .app_data::<Data<Service>>()
        .and_then(|it| it.public_url.as_ref().map(Url::origin));
    let port = request.app_config().local_addr().port();
    let is_own = |url: Url| {
        Some(url.origin()) == public
            || is_loopback(&url) && url.port_or_known_default() == Some(port)
    };
    match origin
        .to_str()
        .ok()
        .and_then(|it| Url::parse(it).ok())
        .is_some_and(is_own)
    {
        true => Ok(()),
        false => Err(Problem::Forbidden(
            "a request from a foreign Origin is refused",
        )),
    }
}
