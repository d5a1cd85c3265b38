//! The routes by which a running turn reports, asks, delegates, and names its outcome.

mod delegation;
mod mcp;
mod server;
mod tools;

use std::sync::Arc;

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{StatusCode, header},
    web::{self, Data, Payload},
};
use futures_util::StreamExt;
use onit_actors::{
    content::Reference,
    model::{Decision, Intent, MAX_ANSWER_BYTES, Outcome, Report, ToolNote},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::task::spawn_blocking;
use uuid::Uuid;

pub use self::server::Routes;
use self::{delegation::Action, server::Current};
use super::claim::Named;
use super::{
    attachments,
    protocol::{Event, Refusal},
    turn::Turn,
};
use crate::{
    a2a::parse_artifacts,
    base::received::{Received, Upload},
};

/// The largest answer, and as much again for escapes and artifacts.
const MAX_BODY_BYTES: usize = 2 * MAX_ANSWER_BYTES;
/// Outside content. An outcome has many artifacts, each with many parts.
const MAX_VALUES: usize = 500_000;

fn configure(app: &mut web::ServiceConfig) {
    let serve = |action| move |request, body| about_peers(action, request, body);
    let read = |path, action| web::resource(path).get(serve(action)).head(serve(action));
    app.service(read("/peers", Action::ListPeers))
        .service(web::resource("/delegate").post(serve(Action::Send)))
        .service(read("/delegations", Action::Check))
        .service(web::resource("/delegations/cancel").post(serve(Action::Cancel)))
        .service(web::resource("/tool").post(tool))
        .service(web::resource("/usage").post(usage))
        .service(web::resource("/approval").post(approval))
        .service(web::resource("/outcome").post(outcome))
        .service(web::resource("/mcp").post(mcp::serve))
        .default_service(web::to(async || RouteError::NoSuchRoute.error_response()));
}

/// Only `line` can hold an argument, and only the operator's log takes that. A value of another shape is dropped.
#[derive(Deserialize)]
struct ToolBody {
    name: String,
    #[serde(default)]
    line: Value,
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize)]
struct OutcomeBody {
    intent: Intent,
    text: String,
    title: Option<String>,
    #[serde(default)]
    artifacts: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsageBody {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cost_usd: Option<f64>,
}

#[derive(Deserialize)]
struct ApprovalBody {
    tool: String,
    request: String,
}

async fn tool(request: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let (body, _): (ToolBody, _) = read_json(body).await?;
    turn.log(ToolNote {
        tool: Some(body.name.clone()),
        line: body.line.as_str().map(Into::into),
        status: from_json(body.status).ok(),
        ..ToolNote::about(Uuid::new_v4().simple().to_string())
    });
    turn.job
        .outbox
        .call(Event::Report(Report::Tool(body.name)), "")
        .await?;
    Ok(accepted())
}

async fn usage(request: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let (body, _): (UsageBody, _) = read_json(body).await?;
    if body.cost_usd.is_some_and(|usd| usd < 0.0) {
        return Err(RouteError::Malformed("`cost_usd` is below 0".into()));
    }
    let mut spent = turn.spent.lock().await;
    spent.input_tokens = body.input_tokens.unwrap_or(spent.input_tokens);
    spent.output_tokens = body.output_tokens.unwrap_or(spent.output_tokens);
    spent.cost_usd = body.cost_usd.or(spent.cost_usd);
    turn.job
        .outbox
        .call(Event::Report(Report::Usage(*spent)), "")
        .await?;
    Ok(accepted())
}

async fn approval(call: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&call)?;
    let (ApprovalBody { tool, request }, _) = read_json(body).await?;
    if request.trim().is_empty() {
        return Err(RouteError::Malformed("`request` is empty".into()));
    }
    let job = &turn.job;
    let decision = if turn.has_approver {
        tokio::select! {
            biased;
            () = job.stop.cancelled() => return Err(Refusal::AttemptOver.into()),
            decision = job.approvals.ask(&job.outbox, tool, request) => decision,
            () = server::hang_up_of(&call) => return Err(Refusal::AttemptOver.into()),
        }
    } else {
        job.outbox.report(Report::Denied(tool));
        Decision::new(
            false,
            &format!(
                "No one is there to ask: {} is \"none\".",
                turn.agent.key("approvals")
            ),
        )
    };
    Ok(HttpResponse::Ok().json(decision))
}

async fn outcome(request: HttpRequest, body: Payload) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let (body, upload): (OutcomeBody, _) = read_json(body).await?;
    body.name(&turn, upload).await?;
    Ok(accepted())
}

async fn about_peers(
    action: Action,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse, RouteError> {
    let turn = authorize(&request)?;
    let arguments = match action {
        Action::Send | Action::Cancel => read_json(body).await?.0,
        Action::ListPeers | Action::Check => Value::Null,
    };
    Ok(HttpResponse::Ok().json(action.perform(&turn, arguments).await?))
}

impl OutcomeBody {
    /// Says whether it is final.
    async fn name(self, turn: &Turn, mut upload: Upload) -> Result<bool, RouteError> {
        check_text(&self.text)?;
        let (mut artifacts, directory) = (self.artifacts, turn.directory.clone());
        let read = spawn_blocking(move || {
            attachments::load(&mut artifacts, &directory, &mut upload.contents)?;
            let artifacts = parse_artifacts(artifacts)?;
            upload.contents.keep_for(&json!(artifacts));
            Ok((artifacts, upload))
        });
        let read = read.await.unwrap_or_else(|error| Err(error.to_string()));
        let (artifacts, mut upload) = read.map_err(RouteError::Malformed)?;
        let outcome = Outcome {
            intent: self.intent,
            text: self.text,
            artifacts,
            title: self.title,
        };
        let contents = std::mem::take(&mut upload.contents);
        turn.job.outbox.report(Report::Answered);
        match turn.claim.hold(Named { outcome, contents }) {
            Some(named) => Ok(turn.name_outcome(named).await.map(|()| true)?),
            None => Ok(false),
        }
    }
}

fn check_text(text: &str) -> Result<(), RouteError> {
    if text.trim().is_empty() {
        return Err(RouteError::Malformed("`text` is empty".into()));
    }
    if text.len() > MAX_ANSWER_BYTES {
        return Err(RouteError::TooLarge("`text`", MAX_ANSWER_BYTES));
    }
    Ok(())
}

fn from_json<T: DeserializeOwned>(value: Value) -> Result<T, RouteError> {
    serde_json::from_value(value).map_err(|error| RouteError::Malformed(error.to_string()))
}

fn authorize(request: &HttpRequest) -> Result<Arc<Turn>, RouteError> {
    let current = request.app_data::<Data<Current>>();
    let turn = current.and_then(|it| it.get().clone());
    let is_its = |turn: &Arc<Turn>, token: &str| turn.token.as_bytes().ct_eq(token.as_bytes());
    let header = request.headers().get(header::AUTHORIZATION);
    header
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| turn.filter(|turn| is_its(turn, token.trim()).into()))
        .ok_or(RouteError::Unauthorized)
}

/// The content type is not looked at, so that a plain `curl -d` works.
async fn read_json<T: DeserializeOwned>(mut payload: Payload) -> Result<(T, Upload), RouteError> {
    let mut body = Received::default();
    while let Some(piece) = payload.next().await {
        let piece = piece.map_err(|error| RouteError::Malformed(error.to_string()))?;
        // A turn's result is never refused for the budget. `max_concurrent` bounds them.
        let _ = body.push(&piece, usize::MAX);
        if body.bytes().len() > MAX_BODY_BYTES {
            return Err(RouteError::TooLarge("the body", MAX_BODY_BYTES));
        }
    }
    let outlined = body.outline(MAX_VALUES).await;
    let (mut value, upload) = outlined.map_err(|error| RouteError::Malformed(error.to_string()))?;
    // The lifecycle takes the text of an outcome or a delegation as a string.
    for path in ["/text", "/params/arguments/text"] {
        if let Some(text) = value.pointer_mut(path)
            && let Some(long) = Reference::of(text).and_then(|it| upload.contents.get(&it))
        {
            *text = String::from_utf8_lossy(long).into();
        }
    }
    Ok((from_json(value)?, upload))
}

fn accepted() -> HttpResponse {
    HttpResponse::Ok().json(json!({ "ok": true }))
}

#[derive(Debug, thiserror::Error)]
enum RouteError {
    #[error("the body is not valid: {0}")]
    Malformed(String),
    #[error("send `Authorization: Bearer $ONIT_TURN_TOKEN`, which is valid until the attempt ends")]
    Unauthorized,
    #[error("{what} is larger than {mib} MiB", what = .0, mib = .1 >> 20)]
    TooLarge(&'static str, usize),
    #[error("there is no such route")]
    NoSuchRoute,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl ResponseError for RouteError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized | Self::Refused(Refusal::AttemptOver) => StatusCode::UNAUTHORIZED,
            Self::NoSuchRoute | Self::Refused(Refusal::NotFound(_)) => StatusCode::NOT_FOUND,
            Self::Refused(Refusal::Conflict(_)) => StatusCode::CONFLICT,
            Self::TooLarge(..) => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        HttpResponse::build(self.status_code()).json(json!({ "error": self.to_string() }))
    }
}
