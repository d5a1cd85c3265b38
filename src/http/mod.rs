//! The public and admin listeners' routes.

pub mod a2a;
mod access;
pub mod admin;
mod agents;
mod body;

mod document;

pub mod forge;
mod mcp;
pub mod own;
mod problem;
pub mod webhook;

use actix_web::{HttpResponse, web};
use onit_actors::{lifecycle::Unavailable, monitor::Gate, supervisor::Gateway};
use serde_json::json;

pub use self::{
    access::{Authenticated, IsOwnUser, end_when_revoked},
    body::{Body, BodyTimeout},
};
use crate::service::Problem;

const NO_SUCH_ROUTE: Problem = Problem::NotFound("there is no such route");

pub async fn health(gateway: web::Data<Gateway>) -> Result<HttpResponse, Problem> {
    gateway.check_health().await?;
    Ok(HttpResponse::Ok().json(json!({"status": "ok"})))
}

pub async fn no_such_route() -> Result<HttpResponse, Problem> {
    Err(NO_SUCH_ROUTE)
}

fn ensure_open(gateway: &Gateway) -> Result<(), Unavailable> {
    match gateway.monitor.gate() {
        Gate::Open => Ok(()),
        Gate::Closed => Err(Unavailable::Draining),
    }
}
