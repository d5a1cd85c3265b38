//! `onit pause`, `resume`, `reload`, `usage` and `gc`.

use std::{process::ExitCode, time::Duration};

use anyhow::ensure;
use reqwest::Method;

use super::{Call, call::read, tables};
use crate::{
    cli::terminal::{harmless, note},
    runner::workspace::Swept,
    service::operator::answers::{Collected, Reloaded},
};

/// A worktree can take minutes to delete.
const TIME_TO_COLLECT: Duration = Duration::from_hours(1);

#[derive(clap::Args)]
pub struct UsageArgs {
    /// A time such as 24h, 7d or 4w, or a day. Whole days count, in UTC
    #[arg(long, default_value = "7d")]
    since: String,
    /// What each row is for
    #[arg(long, default_value = "caller", value_parser = ["caller", "agent", "day"])]
    by: String,
    #[command(flatten)]
    call: Call,
}

#[derive(clap::Args)]
pub struct GcArgs {
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    call: Call,
}

pub async fn gc(GcArgs { dry_run, call }: GcArgs) -> anyhow::Result<ExitCode> {
    ensure!(
        call.target.agent.is_none(),
        "it is for all agents, so leave out --agent"
    );
    let request = call.to(Method::POST, "gc")?.query(&[("dry_run", dry_run)]);
    call.show(
        &call.send(request.timeout(TIME_TO_COLLECT)).await?,
        |Collected { found, .. }| {
            let line = |Swept {
                            kind, name, kept, ..
                        }: &Swept| {
                harmless(&match kept {
                    Some(reason) => format!("Kept the {kind} {name}: {reason}"),
                    None if dry_run => format!("Would remove the {kind} {name}"),
                    None => format!("Removed the {kind} {name}"),
                })
            };
            let lines: Vec<_> = found.iter().map(line).collect();
            Ok(if lines.is_empty() {
                "There is nothing to remove.".into()
            } else {
                lines.join("\n")
            })
        },
    )
}

pub async fn pause(call: Call) -> anyhow::Result<ExitCode> {
    set_paused(call, "pause").await
}

pub async fn resume(call: Call) -> anyhow::Result<ExitCode> {
    set_paused(call, "resume").await
}

pub async fn reload(call: Call) -> anyhow::Result<ExitCode> {
    ensure!(
        call.target.agent.is_none(),
        "a reload is of the whole file, so leave out --agent"
    );
    let reloaded = call.send(call.to(Method::POST, "reload")?).await?;
    for warning in read::<Reloaded>(&reloaded)?.warnings {
        note(&format!("Warning: {warning}"));
    }
    call.show(&reloaded, |Reloaded { needs_restart, .. }| {
        Ok(match &needs_restart[..] {
            [] => "Reloaded.".into(),
            keys => format!(
                "Reloaded, but for these keys, which need a restart: {}",
                harmless(&keys.join(", "))
            ),
        })
    })
}

pub async fn usage(UsageArgs { since, by, call }: UsageArgs) -> anyhow::Result<ExitCode> {
    let query = [("since", &since), ("by", &by)];
    if call.is_by_caller().await? {
        return call.show(&call.get_own("usage", &query).await?, |it| {
            tables::usage_by(it, &by)
        });
    }
    ensure!(
        call.target.agent.is_none(),
        "for each agent's usage, give --by agent"
    );
    let request = call.to(Method::GET, "usage")?.query(&query);
    call.show(&call.send(request).await?, |it| tables::usage_by(it, &by))
}

async fn set_paused(call: Call, verb: &str) -> anyhow::Result<ExitCode> {
    let request = call
        .to(Method::POST, verb)?
        .query(&[("agent", &call.target.agent)]);
    call.show(&call.send(request).await?, tables::agents)
}
