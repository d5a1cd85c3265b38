//! `onit callers`.

use std::process::ExitCode;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Call, tables};
use crate::{
    cli::terminal::note,
    service::{Listener, operator::answers::IssuedToken},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token for a new caller, and print it. onit keeps only its hash
    Add(Named),
    /// Replace a caller's token. The old one fails at once
    Rotate(Named),
    /// Remove a caller. Its tasks go on
    Remove(Named),
    /// List the callers
    List(Call),
}

#[derive(clap::Args)]
pub struct Named {
    /// The caller, as tasks and budgets name it
    name: String,
    #[command(flatten)]
    call: Call,
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Add(Named { name, call }) => {
            issue(
                &call,
                call.to(Method::POST, "callers")?
                    .json(&json!({ "name": name })),
            )
            .await
        }
        Command::Rotate(Named { name, call }) => {
            issue(
                &call,
                call.to_one(Method::POST, "callers", &name, "/rotate")?,
            )
            .await
        }
        Command::Remove(Named { name, call }) => {
            let removed = call
                .send(call.to_one(Method::DELETE, "callers", &name, "")?)
                .await?;
            call.show(&removed, |_: Value| {
                Ok(format!("The caller {name} is removed."))
            })
        }
        Command::List(call) => call.show(
            &call.send(call.to(Method::GET, "callers")?).await?,
            tables::callers,
        ),
    }
}

async fn issue(call: &Call, request: RequestBuilder) -> anyhow::Result<ExitCode> {
    let issued = call.send(request).await?;
    if call.target.find(Listener::Admin)?.token.is_none() {
        note(
            "Warning: the admin listener is open, so anyone on that machine can make a token. Set admin.token.",
        );
    }
    call.show(&issued, |issued: IssuedToken| Ok(issued.token))
}
