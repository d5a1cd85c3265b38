//! The routes by which a running turn reports its tools, delegates, and names its outcome.

mod delegation;
mod directory;
mod mcp;
mod tools;

use std::{net::SocketAddr, sync::Arc};

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{StatusCode, header},
    web::{self, Data, Payload},
};
use futures_util::StreamExt;
use onit_actors::{
    content::Reference,
    lifecycle::Rejection,
    model::{Intent, Outcome},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use self::delegation::Action;
pub use self::directory::PeerDirectory;
use super::{
    attachments,
    tokens::{Token, Tokens, TurnHandle},
};
use crate::{
    a2a::parse_artifacts,
    base::{
        MAX_ANSWER_BYTES,
        received::{Received, Upload},
    },
};

/// The largest answer, and as much again for escapes and artifacts.
const MAX_BODY_BYTES: usize = 2 * MAX_ANSWER_BYTES;
/// Outside content. An outcome has many artifacts, each with many parts.
const MAX_VALUES: usize = 500_000;

#[derive(Clone)]
pub struct TurnRoutes {
    address: SocketAddr,
    tokens: Tokens,
    peers: Arc<dyn PeerDirectory>,
}

impl TurnRoutes {
    pub fn new(listening_on: SocketAddr, peers: Arc<dyn PeerDirectory>) -> Self {
        Self {
            address: listening_on,
            tokens: Tokens::default(),
            peers,
        }
    }

    pub fn configure(&self, app: &mut web::ServiceConfig) {
        let serve = |action| {
            move |request, tokens, peers, body| about_peers(action, request, tokens, peers, body)
        };
        app.app_data(Data::new(self.tokens.clone()))
            .app_data(Data::from(self.peers.clone()))
            .service(web::resource("/peers").get(serve(Action::ListPeers)))
            .service(web::resource("/delegate").post(serve(Action::Send)))
            .service(web::resource("/delegations").get(serve(Action::Check)))
            .service(web::resource("/delegations/cancel").post(serve(Action::Cancel)))
            .service(web::resource("/tool").post(tool))
            .service(web::resource("/outcome").post(outcome))
            .service(web::resource("/mcp").post(mcp::serve));
    }

    pub fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(super) fn issue_token(&self, handle: TurnHandle) -> Token {
        self.tokens.issue(handle)
    }
}

/// It has no field for arguments or results, so they go no further than the parser.
#[derive(Deserialize)]
struct ToolBody {
    name: String,
}

#[derive(Deserialize)]
struct OutcomeBody {
    intent: Intent,
    text: String,
    #[serde(default)]
    artifacts: Value,
}

async fn tool(
    request: HttpRequest,
    tokens: Data<Tokens>,
    body: Payload,
) -> Result<HttpResponse, RouteError> {
    let handle = authorize(&request, &tokens)?;
    let (body, _): (ToolBody, _) = read_json(body).await?;
    handle.link.used_tool(body.name).await?;
    Ok(accepted())
}

async fn outcome(
    request: HttpRequest,
    tokens: Data<Tokens>,
    body: Payload,
) -> Result<HttpResponse, RouteError> {
    let handle = authorize(&request, &tokens)?;
    let (body, upload): (OutcomeBody, _) = read_json(body).await?;
    body.name(&handle, upload).await?;
    Ok(accepted())
}

async fn about_peers(
    action: Action,
    request: HttpRequest,
    tokens: Data<Tokens>,
    peers: Data<dyn PeerDirectory>,
    body: Payload,
) -> Result<HttpResponse, RouteError> {
    let handle = authorize(&request, &tokens)?;
    let arguments = match action {
        Action::Send | Action::Cancel => read_json(body).await?.0,
        Action::ListPeers | Action::Check => Value::Null,
    };
    Ok(HttpResponse::Ok().json(action.perform(&handle, peers.get_ref(), arguments).await?))
}

impl OutcomeBody {
    async fn name(self, handle: &TurnHandle, mut upload: Upload) -> Result<(), RouteError> {
        check_text(&self.text)?;
        let (mut artifacts, directory) = (self.artifacts, handle.directory.clone());
        let read = spawn_blocking(move || {
            attachments::load(&mut artifacts, &directory, &mut upload.contents)?;
            let artifacts = parse_artifacts(artifacts)?;
            upload.contents.keep_for(&json!(artifacts));
            Ok((artifacts, upload))
        });
        let read = read.await.unwrap_or_else(|error| Err(error.to_string()));
        let (artifacts, upload) = read.map_err(RouteError::Malformed)?;
        let outcome = Outcome {
            intent: self.intent,
            text: self.text,
            artifacts,
        };
        Ok(handle.name_outcome(outcome, &upload.contents).await?)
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

fn authorize(request: &HttpRequest, tokens: &Tokens) -> Result<Arc<TurnHandle>, RouteError> {
    let header = request.headers().get(header::AUTHORIZATION);
    header
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| tokens.handle(token.trim()))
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
    #[error("there is no such peer")]
    NoSuchPeer,
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

impl ResponseError for RouteError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized | Self::Rejected(Rejection::AttemptOver) => StatusCode::UNAUTHORIZED,
            Self::NoSuchPeer | Self::Rejected(Rejection::NoSuchDelegation) => StatusCode::NOT_FOUND,
            Self::Rejected(_) => StatusCode::CONFLICT,
            Self::TooLarge(..) => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        HttpResponse::build(self.status_code()).json(json!({ "error": self.to_string() }))
    }
}
