//! The requests that wait for a decision.

use actix_web::web::{Data, Json, Path};
use onit_actors::{
    lifecycle::{Decision, Ruling, Verdict},
    model::ApprovalId,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Admin;
use crate::http::{Authenticated, Body, Problem};

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct DecisionBody {
    approved: bool,
    reason: Option<String>,
}

pub async fn list(_: Authenticated, admin: Data<Admin>) -> Json<Value> {
    Json(json!({ "approvals": admin.gateway.approvals() }))
}

pub async fn decide(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<ApprovalId>,
    body: Body,
) -> Result<Json<Verdict>, Problem> {
    let parsed = body.read(MAX_BODY_BYTES).await?.parse().await;
    let DecisionBody { approved, reason } = parsed.map_err(|_| {
        let shape = r#"{"approved": true or false, "reason": "..."}"#;
        Problem::Malformed(format!("the body must be {shape}"))
    })?;
    let id = id.into_inner();
    let task = admin.journal.requester_of(id.clone()).await?;
    let task = task.ok_or(Problem::NotFound("there is no such request"))?;
    let decision = Decision::new(approved, &reason.unwrap_or_default());
    let verdict = admin.gateway.decide(&task, id, decision).await?;
    match verdict.result {
        Ruling::Admitted => Ok(Json(verdict)),
        _ => Err(Problem::Conflict(verdict.reason)),
    }
}
