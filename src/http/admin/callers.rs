//! Adding, listing, rotating and removing callers. A token is in one answer, and nowhere else.

use actix_web::{
    HttpResponse,
    web::{Data, Json, Path},
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admin, uninterrupted};
use crate::{
    base::Secret,
    http::{Authenticated, Body, Problem},
};

const MAX_BODY_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct NameBody {
    name: String,
}

pub async fn list(_: Authenticated, admin: Data<Admin>) -> Result<Json<Value>, Problem> {
    Ok(Json(json!({ "callers": admin.callers.list().await? })))
}

pub async fn add(
    _: Authenticated,
    admin: Data<Admin>,
    body: Body,
) -> Result<HttpResponse, Problem> {
    let parsed = body.read(MAX_BODY_BYTES).await?.parse().await;
    let NameBody { name } =
        parsed.map_err(|_| Problem::Malformed(r#"the body must be {"name": "..."}"#.into()))?;
    uninterrupted(async move {
        let token = admin.callers.add(&name).await?;
        admin
            .record(Timestamp::now(), "add_caller", None, Some(&name))
            .await;
        Ok(show(&name, &token))
    })
    .await
}

pub async fn rotate(
    _: Authenticated,
    admin: Data<Admin>,
    name: Path<String>,
) -> Result<HttpResponse, Problem> {
    uninterrupted(async move {
        let token = admin.callers.rotate(&name).await?;
        admin
            .record(Timestamp::now(), "rotate_caller", None, Some(&name))
            .await;
        Ok(show(&name, &token))
    })
    .await
}

pub async fn remove(
    _: Authenticated,
    admin: Data<Admin>,
    name: Path<String>,
) -> Result<Json<Value>, Problem> {
    uninterrupted(async move {
        admin.callers.remove(&name).await?;
        admin
            .record(Timestamp::now(), "remove_caller", None, Some(&name))
            .await;
        Ok(Json(json!({ "name": *name })))
    })
    .await
}

fn show(name: &str, token: &Secret) -> HttpResponse {
    HttpResponse::Ok()
        .insert_header(("Cache-Control", "no-store"))
        .json(json!({ "name": name, "token": token.expose() }))
}
