//! `onit callers` and `onit operators`. With a config file they work while onit is stopped, too.

use std::process::ExitCode;

use anyhow::Context;
use onit_actors::journal::Journal;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Call, tables};
use crate::{
    cli::terminal::note,
    config::Config,
    service::{
        Listener, OPERATOR,
        operator::answers::{CallerList, OperatorList},
        people::{Change, Changed, People},
    },
};

#[derive(clap::Subcommand)]
pub enum CallersCommand {
    /// Make a token for a new caller, and print it. onit keeps only its hash
    Add(Named),
    /// Replace a caller's token. The old one fails at once
    Rotate(Named),
    /// Remove a caller. Its tasks go on, and no one else can have its name
    Remove(Named),
    /// Free a removed caller's name, whose next holder gets that one's tasks and checkouts
    Reuse(Named),
    /// List the callers
    List(Call),
}

#[derive(clap::Subcommand)]
pub enum OperatorsCommand {
    /// Make an admin token that has a name, and print it. onit keeps only its hash
    Add {
        #[command(flatten)]
        named: Named,
        /// Let it only read, and decide requests for approval
        #[arg(long)]
        approver: bool,
    },
    /// Replace an operator's token. The old one fails at once
    Rotate(Named),
    /// Remove an operator
    Remove(Named),
    /// List the named operators
    List(Call),
}

#[derive(clap::Args)]
pub struct Named {
    /// As tasks, budgets and the record of actions have it
    name: String,
    #[command(flatten)]
    call: Call,
}

pub async fn callers(command: CallersCommand) -> anyhow::Result<ExitCode> {
    match command {
        CallersCommand::Add(named) => change(named, Change::AddCaller).await,
        CallersCommand::Rotate(named) => change(named, Change::RotateCaller).await,
        CallersCommand::Remove(named) => change(named, Change::RemoveCaller).await,
        CallersCommand::Reuse(named) => change(named, Change::ReuseCaller).await,
        CallersCommand::List(call) => {
            let list = async |people: People| {
                Ok(json!(CallerList {
                    callers: people.callers.list().await?
                }))
            };
            call.show(
                &ask(&call, call.to(Method::GET, "callers")?, true, list).await?,
                tables::callers,
            )
        }
    }
}

pub async fn operators(command: OperatorsCommand) -> anyhow::Result<ExitCode> {
    match command {
        OperatorsCommand::Add { named, approver } => {
            change(
                named,
                Change::AddOperator {
                    is_approver: approver,
                },
            )
            .await
        }
        OperatorsCommand::Rotate(named) => change(named, Change::RotateOperator).await,
        OperatorsCommand::Remove(named) => change(named, Change::RemoveOperator).await,
        OperatorsCommand::List(call) => {
            let list = async |people: People| {
                Ok(json!(OperatorList {
                    operators: people.operators.list()
                }))
            };
            call.show(
                &ask(&call, call.to(Method::GET, "operators")?, false, list).await?,
                tables::operators,
            )
        }
    }
}

async fn change(Named { name, call }: Named, change: Change) -> anyhow::Result<ExitCode> {
    let request = match change {
        Change::AddCaller => call
            .to(Method::POST, "callers")?
            .json(&json!({ "name": name })),
        Change::RotateCaller => call.to_one(Method::POST, "callers", &name, "/rotate")?,
        Change::RemoveCaller => call.to_one(Method::DELETE, "callers", &name, "")?,
        Change::ReuseCaller => call.to_one(Method::POST, "callers", &name, "/reuse")?,
        Change::AddOperator { is_approver } => call
            .to(Method::POST, "operators")?
            .json(&json!({ "name": name, "approver": is_approver })),
        Change::RotateOperator => call.to_one(Method::POST, "operators", &name, "/rotate")?,
        Change::RemoveOperator => call.to_one(Method::DELETE, "operators", &name, "")?,
    };
    // The file may hold the very name that is to be freed.
    let needs_callers = matches!(
        change,
        Change::AddCaller | Change::RotateCaller | Change::RemoveCaller
    );
    let apply =
        async |people: People| Ok(json!(people.change(change, name, OPERATOR.into()).await?));
    let changed = ask(&call, request, needs_callers, apply).await?;
    if changed.get("token").is_some() && call.target.find(Listener::Admin)?.token.is_none() {
        note(
            "Warning: the admin listener is open, so anyone on that machine can make a token. Set admin.token.",
        );
    }
    call.show(&changed, |Changed { name, token }| {
        Ok(token.unwrap_or_else(|| match change {
            Change::ReuseCaller => format!("The name {name} is free."),
            Change::RemoveOperator => format!("The operator {name} is removed."),
            _ => format!("The caller {name} is removed."),
        }))
    })
}

/// Sends the request, or if the config's onit is stopped, does the same to its files.
async fn ask(
    call: &Call,
    request: RequestBuilder,
    needs_callers: bool,
    directly: impl AsyncFnOnce(People) -> anyhow::Result<Value>,
) -> anyhow::Result<Value> {
    let Some(config) = call.target.stopped_config()? else {
        return call.send(request).await;
    };
    // An onit that takes the file's token is that file's, though its journal is another user's.
    if config.admin.token.is_some() && call.send(call.to(Method::GET, "callers")?).await.is_ok() {
        return call.send(request).await;
    }
    directly(open(&config, needs_callers).await?).await
}

async fn open(config: &Config, needs_callers: bool) -> anyhow::Result<People> {
    let path = config.journal_path()?;
    config.ensure_same_journal(&path)?;
    let journal = Journal::open(&path)
        .with_context(|| format!("cannot use the journal {}", path.display()))?;
    note(&format!(
        "onit is not running, so this is for its next start with {}.",
        path.display()
    ));
    let people = People::open(journal, &path, config.admin_token(&path, true)?).await?;
    if needs_callers {
        people
            .callers
            .configure(config.configured_callers(), async { Ok(()) })
            .await?;
    }
    Ok(people)
}
