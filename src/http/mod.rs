//! The public and admin listeners' routes.

mod access;
pub mod admin;
mod problem;
mod tokens;
pub mod webhook;

use actix_web::{HttpResponse, web};
use onit_actors::{
    lifecycle::Unavailable,
    supervisor::{Gate, Gateway},
};
use serde_json::json;

pub use self::{
    access::{Access, Authenticated},
    problem::Problem,
    tokens::Listener,
};

pub async fn read_body(payload: web::Payload, max_bytes: usize) -> Result<web::Bytes, Problem> {
    let body = payload
        .to_bytes_limited(max_bytes)
        .await
        .map_err(|_| Problem::TooLarge(max_bytes))?;
    body.map_err(|error| Problem::Malformed(format!("the body cannot be read: {error}")))
}

pub async fn health(gateway: web::Data<Gateway>) -> Result<HttpResponse, Problem> {
    ensure_open(&gateway)?;
    Ok(HttpResponse::Ok().json(json!({"status": "ok"})))
}

pub async fn no_such_route() -> Result<HttpResponse, Problem> {
    Err(Problem::NotFound("there is no such route"))
}

fn ensure_open(gateway: &Gateway) -> Result<(), Unavailable> {
    match gateway.status().gate {
        Gate::Open => Ok(()),
        Gate::Closed => Err(Unavailable::Draining),
    }
}
