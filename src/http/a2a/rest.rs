//! The HTTP+JSON binding: routes around the operations.

use actix_web::{
    HttpRequest, HttpResponse, ResponseError, Route,
    guard::{self, GuardContext},
    http::{self, StatusCode, header::CONTENT_TYPE},
    web::{self, Path},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::{
    Authorized,
    error::Error,
    method::{Dialect, Method},
    negotiate,
    operations::Call,
};
use crate::{
    a2a::A2A_JSON,
    base::received::Upload,
    http::{Body, Problem},
};

const PUSH_CONFIGS: &str = "/tasks/{taskId}/pushNotificationConfigs";

/// What a route's path names, which outranks the body and the query.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    id: Option<String>,
    task_id: Option<String>,
}

pub fn configure(routes: &mut web::ServiceConfig) {
    let (get, post, delete) = (web::get, web::post, web::delete);
    let table: [(&str, Vec<(Route, Method)>); 9] = [
        ("/message:send", vec![(post(), Method::SendMessage)]),
        (
            "/message:stream",
            vec![(post(), Method::SendStreamingMessage)],
        ),
        ("/tasks", vec![(get(), Method::ListTasks)]),
        ("/tasks/{id}:cancel", vec![(post(), Method::CancelTask)]),
        // The specification's prose has POST, and its schema has GET.
        (
            "/tasks/{id}:subscribe",
            vec![
                (post(), Method::SubscribeToTask),
                (get(), Method::SubscribeToTask),
            ],
        ),
        ("/tasks/{id}", vec![(get(), Method::GetTask)]),
        (
            PUSH_CONFIGS,
            vec![
                (post(), Method::CreatePushConfig),
                (get(), Method::ListPushConfigs),
            ],
        ),
        (
            &format!("{PUSH_CONFIGS}/{{id}}"),
            vec![
                (get(), Method::GetPushConfig),
                (delete(), Method::DeletePushConfig),
            ],
        ),
        ("/extendedAgentCard", vec![(get(), Method::GetExtendedCard)]),
    ];
    for (path, methods) in table {
        let resource =
            methods
                .into_iter()
                .fold(web::resource(path), |resource, (route, method)| {
                    resource.route(route.to(move |authorized, named, request, body| {
                        serve(method, authorized, named, request, body)
                    }))
                });
        let verb = path.rfind(':').map(|colon| path[colon..].to_owned());
        routes.service(resource.guard(guard::fn_guard(move |request| {
            verb.as_ref().is_none_or(|verb| is_meant(verb, request))
        })));
    }
    routes.default_service(web::to(async |request| {
        refuse(Error::MethodNotFound, &request)
    }));
}

/// Tells a route's verb from the end of a task's id, which may be `:cancel` or `:subscribe` too.
/// Only a GET can mean either, and in an id the colon is escaped.
fn is_meant(verb: &str, request: &GuardContext<'_>) -> bool {
    let head = request.head();
    head.method != http::Method::GET || (verb == ":subscribe" && head.uri.path().ends_with(verb))
}

async fn serve(
    method: Method,
    authorized: Result<Authorized, Problem>,
    named: Path<Named>,
    request: HttpRequest,
    body: Body,
) -> HttpResponse {
    let answered = async {
        let Authorized {
            caller, operations, ..
        } = authorized?;
        if negotiate::dialect(&request)? == Some(Dialect::Legacy) {
            return Err(Error::VersionNotSupported);
        }
        let (mut params, upload) = params(&request, body).await?;
        let Named { id, task_id } = named.into_inner();
        params.extend(id.map(|id| ("id".into(), id.into())));
        params.extend(task_id.map(|id| ("taskId".into(), id.into())));
        let call = Call {
            caller,
            method,
            params: params.into(),
            upload,
            dialect: Dialect::Current,
        };
        let answer = operations.perform(call).await?;
        answer
            .respond(
                operations.journal(),
                negotiate::answer_type(&request),
                |result, _| result,
            )
            .await
    };
    answered
        .await
        .unwrap_or_else(|error| refuse(error, &request))
}

/// The body if there is one, and otherwise the query.
async fn params(request: &HttpRequest, body: Body) -> Result<(Map<String, Value>, Upload), Error> {
    let body = body.read(super::MAX_BODY_BYTES).await?;
    if body.bytes().is_empty() {
        let query = form_urlencoded::parse(request.query_string().as_bytes());
        let params = query.map(|(name, value)| (name.into(), value.into()));
        return Ok((params.collect(), Upload::default()));
    }
    negotiate::check_content_type(request)?;
    match super::parse_json(body).await? {
        (Value::Object(params), upload) => Ok((params, upload)),
        _ => Err(Error::InvalidRequest("the body must be an object")),
    }
}

fn refuse(error: Error, request: &HttpRequest) -> HttpResponse {
    let (mut code, status) = error.http_status();
    // 1.0.0 had a status of its own for this, and its clients are known by their content type.
    if matches!(error, Error::TaskNotCancelable) && negotiate::answer_type(request) != A2A_JSON {
        code = 409;
    }
    let mut response = HttpResponse::build(StatusCode::from_u16(code).unwrap_or_default());
    if let Error::Http(problem) = &error {
        for (name, value) in problem.error_response().headers() {
            response.insert_header((name, value));
        }
    }
    response.insert_header((CONTENT_TYPE, negotiate::answer_type(request))).json(json!({
        "error": { "code": code, "status": status, "message": error.to_string(), "details": error.details() },
    }))
}
