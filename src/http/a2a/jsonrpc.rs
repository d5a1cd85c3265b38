//! The JSON-RPC binding: an envelope around the operations.

use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Value, json};

use super::{
    Authorized,
    error::Error,
    legacy,
    method::{Dialect, Method},
    negotiate,
    operations::Call,
};
use crate::http::{Body, Problem};

pub async fn serve(
    Authorized {
        caller, operations, ..
    }: Authorized,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let envelope = super::parse_json(body.read(super::MAX_BODY_BYTES).await?).await;
    let id = envelope.as_ref().map(|(envelope, _)| &envelope["id"]).ok();
    let id = id.filter(|id| is_id(id)).cloned().unwrap_or_default();
    let answered = async {
        negotiate::check_content_type(&request)?;
        let (envelope, upload) = envelope?;
        let (name, params) = open(envelope)?;
        let (method, dialect) = resolve(&name, negotiate::dialect(&request)?)?;
        let params = match dialect {
            Dialect::Current => params,
            Dialect::Legacy => legacy::upgrade_params(method, params),
        };
        let call = Call {
            caller,
            method,
            params,
            upload,
            dialect,
        };
        let id = id.clone();
        let wrap = move |result, is_last| {
            let mut response = json!({ "jsonrpc": "2.0", "id": id });
            response["result"] = match dialect {
                Dialect::Current => result,
                Dialect::Legacy => legacy::downgrade_result(method, result, is_last),
            };
            response
        };
        operations
            .perform(call)
            .await?
            .respond(operations.journal(), "application/json", wrap)
            .await
    };
    answered.await.or_else(|error| match error {
        Error::Http(problem) => Err(problem),
        error => Ok(HttpResponse::Ok().json(json!({
            "jsonrpc": "2.0",
            "id": id,
            "error": { "code": error.code(), "message": error.to_string(), "data": error.details() },
        }))),
    })
}

/// Takes the method and its params out of their envelope.
fn open(mut call: Value) -> Result<(String, Value), Error> {
    if !call.is_object() {
        return Err(Error::InvalidRequest(
            "the body must be one call, as an object",
        ));
    }
    if call["jsonrpc"] != "2.0" {
        return Err(Error::InvalidRequest("jsonrpc must be \"2.0\""));
    }
    if !is_id(&call["id"]) {
        return Err(Error::InvalidRequest("id must be a string or a number"));
    }
    match (call["method"].take(), call["params"].take()) {
        (Value::String(method), Value::Null) => Ok((method, json!({}))),
        (Value::String(method), params) => Ok((method, params)),
        _ => Err(Error::InvalidRequest("method must be a string")),
    }
}

fn resolve(name: &str, asked_for: Option<Dialect>) -> Result<(Method, Dialect), Error> {
    match (Method::named(name), asked_for) {
        (Some((_, Dialect::Current)), Some(Dialect::Legacy)) => Err(Error::VersionNotSupported),
        (Some((_, Dialect::Legacy)), Some(Dialect::Current)) | (None, _) => {
            Err(Error::MethodNotFound)
        }
        (Some(found), _) => Ok(found),
    }
}

fn is_id(id: &Value) -> bool {
    matches!(id, Value::String(_) | Value::Number(_) | Value::Null)
}
