//! How a person goes on with a conversation, in the agent's own interface.

use std::{collections::BTreeMap, env, fs, path::Path, process::ExitCode};

use anyhow::{Context, bail};

use super::{Kind, Setup, claude, hermes};
use crate::{base::secret_file::write_whole, process::Program};

/// A task may have left hooks and settings in its folder, so onit runs the agent in the task's sandbox.
const ARGUMENT: &str = "in-sandbox";

type Variables = BTreeMap<String, String>;

impl Setup {
    /// The command, and the variables by which it finds the conversation.
    pub fn resume_by_hand(
        mut self,
        conversation: &str,
    ) -> anyhow::Result<(Vec<String>, Variables)> {
        let resume = match self.kind {
            Kind::Claude | Kind::Hermes => "--resume",
            Kind::Codex => "resume",
            Kind::Acp | Kind::Command => bail!(
                "onit knows no command that resumes this agent. Its conversation is {conversation}"
            ),
        };
        let (name, kept) = (
            self.layout().variable,
            self.conversation_folder.clone().unwrap_or_default(),
        );
        let mut home = self
            .program
            .variable(name)
            .map(|it| it.to_string_lossy().into_owned());
        // Codex would look for the turn's own profile.
        let profile = ["-c", "default_permissions=:workspace"]
            .into_iter()
            .filter(|_| self.kind == Kind::Codex && self.sandbox.is_some());
        let mut words = self
            .program
            .clone()
            .with_arguments(profile.chain([resume, conversation]))
            // Claude Code's totals add up over a conversation, and its caller would be charged for this.
            .with_arguments((self.kind == Kind::Claude).then_some("--fork-session"))
            .with_arguments(
                self.ignores_project_settings
                    .then_some(claude::ONLY_USERS_SETTINGS),
            )
            .words();
        if self.sandbox.is_some() {
            // Of `env`, only this goes to the disk.
            self.program = Program::named(&words, self.program.directory())?;
            if let Some(home) = home.take() {
                self.program = self.program.with_variable(name, home);
            }
            let file = kept.with_extension("json");
            write_whole(&file, &serde_json::to_vec(&self)?)?;
            let onit = env::current_exe()?;
            words.splice(
                ..0,
                [&onit, Path::new(ARGUMENT), &file].map(|it| it.to_string_lossy().into()),
            );
        } else if self.kind == Kind::Hermes {
            home = Some(kept.display().to_string());
        }
        Ok((
            words,
            home.map(|it| (name.into(), it)).into_iter().collect(),
        ))
    }
}

/// Runs such a command if this process was started for it.
pub fn run_if_asked() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|it| it == ARGUMENT)?;
    Some(
        run()
            .inspect_err(|error| eprintln!("onit: {error:#}"))
            .unwrap_or(ExitCode::FAILURE),
    )
}

fn run() -> anyhow::Result<ExitCode> {
    let words: Vec<_> = env::args().skip(2).collect();
    let (file, command) = words.split_first().context("run what `onit open` prints")?;
    let text = fs::read(file).context("run `onit open` again")?;
    let (mut setup, scratch): (Setup, _) = (serde_json::from_slice(&text)?, tempfile::tempdir()?);
    let (name, mut program) = (
        setup.layout().variable,
        Program::named(command, &env::current_dir()?)?,
    );
    if let Some(home) = setup.program.variable(name) {
        program = program.with_variable(name, home.display());
    }
    setup.program = program;
    let confined = setup.confine(scratch.path(), &scratch.path().join("agent"))?;
    let program = match (confined.setup.kind, &confined.setup.conversation_folder) {
        (Kind::Hermes, Some(home)) => hermes::with_home(&confined.setup, home)?,
        _ => confined.setup.program.clone(),
    };
    let status = program.into_command().status()?;
    Ok(status
        .code()
        .map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}
