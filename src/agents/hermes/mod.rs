//! Hermes: ACP with [`quirks`], in a home for each caller.

mod check;
pub mod home;
mod quirks;
#[cfg(test)]
mod tests;
mod variables;

use std::{future::pending, path::PathBuf};

use anyhow::{Context, bail};
use async_trait::async_trait;
use serde_json::json;

use self::quirks::HermesQuirks;
use super::{Agent, Launch, Setup, SummarySpec, TurnSpec, acp};
use crate::{
    agents::Permissions,
    base::Finding,
    process::{Exit, Program, capture},
};

/// The toolset `context_engine` is empty, and an empty list would mean every tool.
const ONE_SHOT: [&str; 9] = [
    "chat",
    "--quiet",
    "--query",
    "Write the sentence.",
    "--toolsets",
    "context_engine",
    "--ignore-rules",
    "--max-turns",
    "1",
];
const MAX_SUMMARY_BYTES: usize = 64 * 1024;

pub struct Hermes {
    setup: Setup,
    users_home: PathBuf,
}

impl Hermes {
    pub fn new(setup: Setup) -> anyhow::Result<Self> {
        let users_home = home::of_user(&setup.program)?;
        Ok(Self { setup, users_home })
    }

    async fn program_with_home(&self, home: PathBuf) -> anyhow::Result<Program> {
        let program = self.setup.program.clone();
        let program = program.with_variable("HERMES_HOME", home.display());
        let users_home = self.users_home.clone();
        let prepare = move || {
            let prepared = home::prepare(&home, &users_home);
            prepared.with_context(|| format!("cannot make a home for Hermes in {home:?}"))
        };
        tokio::task::spawn_blocking(prepare).await??;
        Ok(program)
    }

    /// Hermes takes a query only as an argument, so the task goes in a file of earlier messages.
    async fn one_shot(&self, question: &SummarySpec<'_>) -> anyhow::Result<Program> {
        let scratch = question.scratch;
        let file = scratch.join("question.json");
        let messages = json!([{"role": "user", "content": question.prompt}]);
        tokio::fs::write(&file, messages.to_string()).await?;
        let program = self.program_with_home(scratch.join("home")).await?;
        Ok(program
            .in_directory(scratch.into())
            .with_variable("HERMES_EPHEMERAL_SYSTEM_PROMPT", question.instructions)
            .with_variable("HERMES_PREFILL_MESSAGES_FILE", file.display())
            // No command runs, and each new home would download this command scanner again.
            .with_variable("TIRITH_ENABLED", "0")
            .with_arguments(ONE_SHOT)
            .with_arguments(question.model.map(|model| format!("--model={model}"))))
    }
}

#[async_trait]
impl Agent for Hermes {
    async fn check(&self) -> Vec<Finding> {
        let home = self.setup.data_folder.join("hermes/check");
        let mut findings = match self.program_with_home(home).await {
            Ok(hermes) => check::check(hermes).await,
            Err(error) => vec![Finding::problem(format!("{error:#}"), "make it writable")],
        };
        findings.extend(variables::check(&self.users_home));
        if self.setup.permissions == Permissions::ReadOnly {
            findings.push(Finding::warning(
                "Hermes runs ordinary commands unasked, even when read-only, and they can write",
                format!(
                    "mount the project read-only with {}",
                    self.setup.agent.key("launcher")
                ),
            ));
        }
        findings
    }

    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch> {
        let home = home::of_caller(&self.setup.data_folder, spec.caller);
        let program = self.program_with_home(home).await?.with_arguments(["acp"]);
        let quirks = HermesQuirks::default();
        Ok(acp::launch(program, quirks, &self.setup, spec))
    }

    async fn summarize(&self, question: &SummarySpec<'_>) -> anyhow::Result<String> {
        let run = capture(
            self.one_shot(question).await?,
            b"",
            MAX_SUMMARY_BYTES,
            pending(),
        )
        .await;
        match (run.exit, run.stdout) {
            (_, None) => bail!("Hermes wrote over 64 KiB"),
            (Exit::Code(0), Some(stdout)) => reply_in(&stdout),
            (exit, Some(_)) => bail!("{exit}"),
        }
    }
}

/// Even when quiet, Hermes prints its warnings among the reply.
fn reply_in(stdout: &str) -> anyhow::Result<String> {
    let lines: Vec<_> = stdout.lines().filter(|line| !line.contains('⚠')).collect();
    let reply = lines.join("\n");
    if reply.trim().is_empty() || quirks::is_failure_text(&reply) {
        bail!("the model gave no reply");
    }
    Ok(reply)
}
