//! A forge's webhooks. They only hasten the next poll, so one that is lost or repeated changes nothing.

use actix_web::{HttpRequest, HttpResponse};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

use super::{Body, Problem, agents::TargetAgent};

/// GitHub's own limit is 25 MB, and only a very large push comes near this.
const MAX_BODY_BYTES: usize = 8 << 20;

/// Of any event, the commit that CI has reported on.
#[derive(Deserialize)]
struct Event {
    sha: Option<String>,
    #[serde(alias = "check_suite", alias = "workflow_run", alias = "workflow_job")]
    check_run: Option<Run>,
}

#[derive(Deserialize)]
struct Run {
    head_sha: Option<String>,
}

pub async fn receive(
    target: TargetAgent,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let forge = target
        .agent
        .runner
        .forge
        .as_ref()
        .ok_or(Problem::NotFound("this agent has no forge"))?;
    let secret = forge
        .config
        .webhook_secret
        .as_ref()
        .ok_or(Problem::Forbidden(
            "no webhook_secret is set, so onit only polls",
        ))?;
    let body = body.unverified().read(MAX_BODY_BYTES).await?;
    let signature = request
        .headers()
        .get("x-hub-signature-256")
        .and_then(|it| hex::decode(it.as_bytes().strip_prefix(b"sha256=")?).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose().as_bytes()).ok();
    if !mac.zip(signature).is_some_and(|(mac, signature)| {
        mac.chain_update(body.bytes())
            .verify_slice(&signature)
            .is_ok()
    }) {
        return Err(Problem::Unauthorized(
            "X-Hub-Signature-256 is missing or wrong".into(),
        ));
    }
    let malformed = |_| {
        Problem::Malformed(
            "the body must be a JSON object: set the webhook's content type to application/json"
                .into(),
        )
    };
    let Event { sha, check_run } = body.parse().await.map_err(malformed)?;
    forge.hasten(sha.or(check_run.and_then(|it| it.head_sha)));
    Ok(HttpResponse::Ok().json(json!({ "ok": true })))
}
