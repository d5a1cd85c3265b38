//! The routes about who holds a token.

use actix_web::{
    HttpResponse, Route,
    web::{Json, Path},
};
use serde::Deserialize;

use super::{Answer, must_be, parse};
use crate::{
    http::{Body, Problem},
    service::{
        Operator,
        operator::answers::{CallerList, OperatorList},
        people::Change,
    },
};

#[derive(Deserialize)]
struct Newcomer {
    name: String,
    #[serde(default)]
    approver: bool,
}

pub async fn callers(operator: Operator) -> Answer<CallerList> {
    Ok(Json(CallerList {
        callers: operator.people.callers.list().await?,
    }))
}

pub async fn operators(operator: Operator) -> Json<OperatorList> {
    Json(OperatorList {
        operators: operator.people.operators.list(),
    })
}

pub async fn add_caller(operator: Operator, body: Body) -> Result<HttpResponse, Problem> {
    apply(operator, Change::AddCaller, newcomer_in(body).await?.name).await
}

pub async fn add_operator(operator: Operator, body: Body) -> Result<HttpResponse, Problem> {
    let Newcomer { name, approver } = newcomer_in(body).await?;
    apply(
        operator,
        Change::AddOperator {
            is_approver: approver,
        },
        name,
    )
    .await
}

/// For a path that ends in a name.
pub fn route(method: Route, change: Change) -> Route {
    method.to(move |operator, name: Path<String>| apply(operator, change, name.into_inner()))
}

async fn newcomer_in(body: Body) -> Result<Newcomer, Problem> {
    parse(body)
        .await?
        .ok_or_else(|| must_be(r#"{"name": "..."}"#))
}

async fn apply(operator: Operator, change: Change, name: String) -> Result<HttpResponse, Problem> {
    let changed = operator.people.change(change, name, operator.name).await?;
    Ok(HttpResponse::Ok()
        .insert_header(("Cache-Control", "no-store"))
        .json(changed))
}
