//! Hermes: ACP with [`quirks`], in a home for each conversation.

mod check;
mod guard;
mod home;
mod meter;
mod quirks;
#[cfg(test)]
mod tests;
mod variables;
mod wall;

use onit_actors::model::Summary;
use std::{future::pending, path::Path};

use anyhow::{Context, bail};
use async_trait::async_trait;
use serde_json::json;

use self::quirks::HermesQuirks;
pub use self::{guard::with_guard, meter::Meter, wall::wall_commands};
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

pub struct Hermes(pub Setup);

/// The program, once that home has the user's settings.
pub fn with_home(setup: &Setup, home: &Path) -> anyhow::Result<Program> {
    let users_home = setup
        .users_folder()
        .context("neither HERMES_HOME nor HOME is set")?;
    home::prepare(home, &users_home)
        .with_context(|| format!("cannot make a home for Hermes in {home:?}"))?;
    Ok(setup
        .program
        .clone()
        .with_variable("HERMES_HOME", home.display()))
}

impl Hermes {
    /// Hermes takes a query only as an argument, so the task goes in a file of earlier messages.
    async fn one_shot(&self, question: &SummarySpec<'_>) -> anyhow::Result<Program> {
        let scratch = question.scratch;
        let file = scratch.join("question.json");
        let messages = json!([{"role": "user", "content": question.prompt}]);
        tokio::fs::write(&file, messages.to_string()).await?;
        let program = with_home(&self.0, &scratch.join("home"))?;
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
    async fn check(&self, scratch: &Path) -> Vec<Finding> {
        let mut findings = match with_home(&self.0, &scratch.join("home")) {
            Ok(hermes) => check::check(hermes).await,
            Err(error) => vec![Finding::problem(format!("{error:#}"), "make it writable")],
        };
        if self.0.sandbox.is_some() {
            if !guard::is_loaded(self.0.program.clone()).await {
                findings.push(Finding::problem(guard::NOT_LOADED, guard::FIX));
            }
        } else {
            findings.extend(variables::check(&self.0.users_folder().unwrap_or_default()));
            findings.extend((self.0.permissions == Permissions::ReadOnly).then(|| {
                Finding::warning(
                    "Hermes runs ordinary commands unasked, even when read-only, and they can write",
                    format!("turn {} on", self.0.agent.key("sandbox.enabled")),
                )
            }));
        }
        findings
    }

    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch> {
        if self.0.commands.is_some() && !guard::is_loaded(self.0.program.clone()).await {
            bail!("{}: {}", guard::NOT_LOADED, guard::FIX);
        }
        let home = self
            .0
            .conversation_folder
            .as_deref()
            .context("the turn has no conversation")?;
        let program = with_home(&self.0, home)?.with_arguments(["acp"]);
        let quirks = HermesQuirks::default();
        Ok(acp::launch(program, quirks, &self.0, spec))
    }

    fn meter(&self) -> Option<Meter> {
        self.0.conversation_folder.as_deref().map(Meter::of)
    }

    async fn summarize(&self, question: &SummarySpec<'_>) -> anyhow::Result<Summary> {
        let (program, meter) = (
            self.one_shot(question).await?,
            Meter::of(&question.scratch.join("home")),
        );
        let run = capture(program, b"", MAX_SUMMARY_BYTES, pending()).await;
        match (run.exit, run.stdout) {
            (_, None) => bail!("Hermes wrote over 64 KiB"),
            (Exit::Code(0), Some(stdout)) => Ok(Summary {
                sentence: reply_in(&stdout)?,
                usage: meter.read().unwrap_or_default(),
            }),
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
