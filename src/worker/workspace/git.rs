//! Running `git`.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use tokio::time::sleep;

use crate::process::{Exit, Launcher, Program};

/// Enough to check out a very large repository.
const PATIENCE: Duration = Duration::from_mins(30);
/// Enough to list a million files.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// These run outside any sandbox, and a project can point them at files that a worker edits.
const NO_HOOKS: [&str; 4] = [
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=false",
];

/// It runs under a keeper, so no `git` of a killed onit is at work when the next one starts.
#[derive(Clone)]
pub struct Git {
    program: Program,
    launcher: Launcher,
}

impl Git {
    pub fn in_folder(folder: &Path, launcher: Launcher) -> anyhow::Result<Self> {
        let program = Program::find(&["git".into()], folder)?
            .with_arguments(NO_HOOKS)
            // Names that are not UTF-8 then survive a trip through text.
            .with_arguments(["-c", "core.quotePath=true"])
            .with_variable("GIT_TERMINAL_PROMPT", 0)
            .with_variable("GIT_AUTHOR_NAME", "onit")
            .with_variable("GIT_AUTHOR_EMAIL", "onit@localhost")
            .with_variable("GIT_COMMITTER_NAME", "onit")
            .with_variable("GIT_COMMITTER_EMAIL", "onit@localhost");
        Ok(Self { program, launcher })
    }

    /// Git is told where the worktree's records are, since a worker can rewrite its `.git` file.
    pub fn in_worktree(&self, folder: &Path, records: &Path) -> Self {
        let program = self.program.clone().in_directory(folder.into());
        Self {
            program: program
                .with_variable("GIT_DIR", records.display())
                .with_variable("GIT_WORK_TREE", folder.display()),
            launcher: self.launcher.clone(),
        }
    }

    /// What the command printed, less its last line break.
    pub async fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        self.feed(arguments, "").await
    }

    pub async fn feed(&self, arguments: &[&str], input: &str) -> anyhow::Result<String> {
        let output = self.call(arguments, input).await?;
        output.with_context(|| format!("`git {}` failed", arguments.join(" ")))
    }

    /// For a question, to which git says no with status 1 and no message.
    pub async fn ask(&self, arguments: &[&str]) -> anyhow::Result<Option<String>> {
        self.call(arguments, "").await
    }

    /// The id of the object that `name` stands for, if there is one.
    pub async fn resolve(&self, name: &str) -> anyhow::Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", name]).await
    }

    async fn call(&self, arguments: &[&str], input: &str) -> anyhow::Result<Option<String>> {
        let program = self.program.clone();
        let program = program.with_arguments(arguments.iter().copied());
        let ran = self
            .launcher
            .capture(program, input.as_bytes(), MAX_OUTPUT_BYTES, sleep(PATIENCE))
            .await;
        let command = arguments.first().unwrap_or(&"");
        match (&ran.exit, ran.stdout, ran.stderr.trim()) {
            (Exit::Code(0), Some(text), _) => Ok(Some(text.trim_end_matches('\n').into())),
            (Exit::Code(1), _, "") => Ok(None),
            (exit, _, "") => bail!("git {command}: {exit}"),
            (_, _, said) => bail!("git {command}: {}", said.replace('\n', " ")),
        }
    }
}
