//! The JSON-RPC binding: an envelope around the operations.

use actix_web::{HttpMessage, HttpRequest, HttpResponse, web};
use onit_actors::model::Caller;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{VERSION_HEADER, error::Error, operations::Operations, requests::Params};
use crate::http::{Authenticated, Problem, read_body};

pub async fn serve(
    Authenticated(caller): Authenticated,
    request: HttpRequest,
    body: web::Payload,
    operations: web::Data<Operations>,
) -> Result<HttpResponse, Problem> {
    let call = serde_json::from_slice::<Value>(&read_body(body).await?).map_err(|_| Error::Parse);
    let id = call
        .as_ref()
        .map(|call| &call["id"])
        .ok()
        .filter(|id| is_id(id))
        .cloned();
    let result = async {
        check_content_type(&request)?;
        let (method, params) = open(call?)?;
        check_version(&request)?;
        dispatch(&operations, &caller, &method, params).await
    };

    let mut response = json!({ "jsonrpc": "2.0", "id": id });
    match result.await {
        Ok(result) => response["result"] = result,
        Err(Error::Unavailable(cause)) => return Err(cause.into()),
        Err(error) => {
            response["error"] = json!({
                "code": error.code(),
                "message": error.to_string(),
                "data": error.details(),
            });
        }
    }
    Ok(HttpResponse::Ok().json(response))
}

async fn dispatch(
    operations: &Operations,
    caller: &Caller,
    method: &str,
    params: Value,
) -> Result<Value, Error> {
    match method {
        "SendMessage" => Ok(json!(
            operations
                .send_message(caller, Params::parse(params)?)
                .await?
        )),
        "GetTask" => Ok(json!(
            operations.get_task(caller, Params::parse(params)?).await?
        )),
        "CancelTask" => Ok(json!(
            operations
                .cancel_task(caller, Params::parse(params)?)
                .await?
        )),
        "SendStreamingMessage" | "SubscribeToTask" | "ListTasks" | "GetExtendedAgentCard" => Err(
            Error::UnsupportedOperation("this agent does not offer that operation"),
        ),
        "CreateTaskPushNotificationConfig"
        | "GetTaskPushNotificationConfig"
        | "ListTaskPushNotificationConfigs"
        | "DeleteTaskPushNotificationConfig" => Err(Error::PushNotSupported),
        _ => Err(Error::MethodNotFound),
    }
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
    match call["method"].take() {
        Value::String(method) => Ok((method, call["params"].take())),
        _ => Err(Error::InvalidRequest("method must be a string")),
    }
}

fn is_id(id: &Value) -> bool {
    matches!(id, Value::String(_) | Value::Number(_) | Value::Null)
}

fn check_content_type(request: &HttpRequest) -> Result<(), Error> {
    match request.content_type().to_ascii_lowercase().as_str() {
        "" | "application/json" | "application/a2a+json" => Ok(()),
        _ => Err(Error::ContentTypeNotSupported),
    }
}

/// By the letter, no version means 0.3. But 0.3 has other method names, so such a call is served.
fn check_version(request: &HttpRequest) -> Result<(), Error> {
    let header = request.headers().get(VERSION_HEADER);
    let mut query = form_urlencoded::parse(request.query_string().as_bytes());
    let version = header
        .map(|version| String::from_utf8_lossy(version.as_bytes()))
        .or_else(|| {
            query
                .find(|(name, _)| name == VERSION_HEADER)
                .map(|(_, version)| version)
        })
        .unwrap_or_default();
    if matches!(&*version, "" | "1.0") || version.starts_with("1.0.") {
        Ok(())
    } else {
        Err(Error::VersionNotSupported)
    }
}
