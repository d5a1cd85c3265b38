//! The turn's tools, over MCP.

use std::sync::atomic::Ordering;

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use serde_json::json;

use super::{RouteError, authorize, read_json, tools};
use crate::base::mcp::{Call, text_result};

pub async fn serve(request: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let (call, upload): (Call, _) = read_json(body).await?;
    let list = || {
        turn.has_listed_tools.store(true, Ordering::Relaxed);
        json!(tools::list(turn.has_peers))
    };
    let run = async |name: &str, arguments| {
        let result = tools::call(&turn, name, arguments, upload).await;
        result.map(text_result)
    };
    Ok(match call.answer(list, run).await {
        Some(response) => HttpResponse::Ok().json(response),
        None => HttpResponse::Accepted().finish(),
    })
}
