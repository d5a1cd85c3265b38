//! Claude Code, in print mode with `stream-json` both ways.

mod check;
mod control;
mod events;
mod notes;
mod permissions;
mod project;
mod sandbox;
mod settings;
mod stream;
#[cfg(test)]
mod tests;

use onit_actors::model::Summary;
use std::{
    fs::OpenOptions,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use async_trait::async_trait;
use serde_json::json;

use self::stream::Stream;
pub use self::{
    project::ProjectSettings,
    sandbox::{PLACEHOLDERS, add_state, state_file, wall_hooks},
};
use super::{Agent, Launch, MCP_TIMEOUT, Setup, SummarySpec, TurnSpec, one_shot::ask_once};
use crate::{
    agents::Permissions,
    base::{Finding, shell},
    process::Program,
};

const STREAM_JSON: [&str; 4] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
];
/// No tools, no transcript, and nothing of the user's but the login. `--bare` would lose that too.
const ISOLATED: [&str; 9] = [
    "--safe-mode",
    ONLY_USERS_SETTINGS,
    "--tools",
    "",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--max-turns=1",
    "--permission-mode=dontAsk",
];
pub const ONLY_USERS_SETTINGS: &str = "--setting-sources=user";
const BEFORE_EACH_COMMAND: &str = "CLAUDE_ENV_FILE";
const MAX_RETRIES: &str = "CLAUDE_CODE_MAX_RETRIES";
/// About four seconds' worth. Its own ten would hide an outage from onit for three minutes.
const RETRIES_IN_A_TURN: u8 = 3;

pub struct Claude(pub Setup);

#[async_trait]
impl Agent for Claude {
    async fn check(&self, _scratch: &std::path::Path) -> Vec<Finding> {
        check::run(self).await
    }

    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch> {
        let server = json!({
            "type": "http",
            "url": spec.mcp_url,
            "headers": {"Authorization": format!("Bearer {}", spec.token)},
            // Otherwise the model would have to search for the outcome tools.
            "alwaysLoad": true,
            "timeout": MCP_TIMEOUT.as_millis(),
        });
        let servers = json!({"mcpServers": {"onit": server}}).to_string();
        let servers = write_private(spec.scratch, "mcp.json", &servers)?;
        let instructions = write_private(spec.scratch, "instructions", spec.instructions)?;
        let files = spec.files.map(|files| path_option("--add-dir", files));
        let mut program = self
            .turn_program()
            .in_directory(spec.directory.into())
            .with_arguments(path_option("--mcp-config", &servers))
            .with_arguments(path_option("--append-system-prompt-file", &instructions))
            .with_arguments(files.into_iter().flatten())
            // A long answer is then not mistaken for silence.
            .with_arguments(["--include-partial-messages"])
            .with_arguments(
                self.0
                    .ignores_project_settings
                    .then_some(ONLY_USERS_SETTINGS),
            )
            .with_arguments(self.0.steers.then_some("--replay-user-messages"))
            .with_arguments(spec.resume.map(|id| format!("--resume={id}")))
            // Work in the background would outlast the first `result`, which ends the turn.
            .with_variable("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", 1);
        if program.variable(MAX_RETRIES).is_none() {
            program = program.with_variable(MAX_RETRIES, RETRIES_IN_A_TURN);
        }
        if self.0.is_in_pod && program.variable(BEFORE_EACH_COMMAND).is_none() {
            let script = format!("unset {}", shell::line(self.0.key_variables()));
            program = program.with_variable(
                BEFORE_EACH_COMMAND,
                write_private(spec.scratch, "environment", &script)?.display(),
            );
        }
        let mut dialogue = Box::new(Stream::new(spec.prompt));
        dialogue.is_resuming = spec.resume.is_some();
        dialogue.wants_sandbox = self.0.permissions == Permissions::Edit;
        (dialogue.asks, dialogue.steers) = (self.0.asks, self.0.steers);
        Ok(Launch { program, dialogue })
    }

    async fn summarize(&self, question: &SummarySpec<'_>) -> anyhow::Result<Summary> {
        let instructions = write_private(question.scratch, "instructions", question.instructions)
            .context("cannot write its instructions")?;
        let program = self
            .streaming(question.model)
            .in_directory(question.scratch.into())
            .with_arguments(ISOLATED)
            .with_arguments(path_option("--system-prompt-file", &instructions))
            .with_variable(MAX_RETRIES, 0);
        let dialogue = Box::new(Stream::new(question.prompt));
        ask_once(Launch { program, dialogue }).await
    }
}

impl Claude {
    fn streaming(&self, model: Option<&str>) -> Program {
        let program = self.0.program.clone().with_arguments(STREAM_JSON);
        program.with_arguments(model.map(|model| format!("--model={model}")))
    }

    /// What every turn has in common, so that a check can try it.
    fn turn_program(&self) -> Program {
        let setup = &self.0;
        self.streaming(setup.model.as_deref())
            .with_arguments(permissions::options(setup))
            .with_arguments(&setup.arguments)
    }
}

fn path_option(name: &str, path: &Path) -> [String; 2] {
    [name.into(), path.display().to_string()]
}

fn write_private(folder: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    let path = folder.join(name);
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(&path)?.write_all(text.as_bytes())?;
    Ok(path)
}
