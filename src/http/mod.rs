//! The public and admin listeners' routes.

pub mod a2a;
mod access;
pub mod admin;
mod agents;
mod body;
pub mod callers;
mod document;
mod listener;
mod mcp;
mod problem;
pub mod webhook;

use actix_web::{HttpResponse, web};
use onit_actors::{
    lifecycle::Unavailable,
    supervisor::{Gate, Gateway},
};
use serde_json::json;

pub use self::{
    access::{Access, Admission, Authenticated, OPERATOR, end_when_revoked},
    agents::{Agents, Served, ServedAgent},
    body::{Body, BodyTimeout},
    listener::Listener,
    problem::Problem,
};

const NO_SUCH_ROUTE: Problem = Problem::NotFound("there is no such route");

pub async fn health(gateway: web::Data<Gateway>) -> Result<HttpResponse, Problem> {
    gateway.check_health().await?;
    Ok(HttpResponse::Ok().json(json!({"status": "ok"})))
}

pub async fn no_such_route() -> Result<HttpResponse, Problem> {
    Err(NO_SUCH_ROUTE)
}

fn ensure_open(gateway: &Gateway) -> Result<(), Unavailable> {
    match gateway.status().gate {
        Gate::Open => Ok(()),
        Gate::Closed => Err(Unavailable::Draining),
    }
}
