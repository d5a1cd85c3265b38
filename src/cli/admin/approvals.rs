//! `onit approvals`, `approve` and `deny`.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Call, tables};

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    request: Pending,
    /// Also approve exactly this request for the rest of its conversation
    #[arg(long)]
    remember: bool,
}

#[derive(clap::Args)]
struct Pending {
    /// The request, as `onit approvals` shows it
    id: String,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    #[command(flatten)]
    request: Pending,
    /// What the agent is told
    reason: Vec<String>,
}

pub async fn approvals(call: Call) -> anyhow::Result<ExitCode> {
    let waiting = call.send(call.to(Method::GET, "approvals")?).await?;
    call.show(&waiting, |all| Ok(tables::approvals(all)))
}

pub async fn approve(ApproveArgs { request, remember }: ApproveArgs) -> anyhow::Result<ExitCode> {
    decide(
        request,
        json!({"approved": true, "remember": remember}),
        "approved",
    )
    .await
}

pub async fn deny(DenyArgs { request, reason }: DenyArgs) -> anyhow::Result<ExitCode> {
    decide(
        request,
        json!({"approved": false, "reason": reason.join(" ")}),
        "denied",
    )
    .await
}

async fn decide(
    Pending { id, call }: Pending,
    decision: Value,
    word: &str,
) -> anyhow::Result<ExitCode> {
    let request = call
        .to_one(Method::POST, "approvals", &id, "")?
        .json(&decision);
    call.show(&call.send(request).await?, |_: Value| {
        Ok(format!("Request {id} is {word}."))
    })
}
