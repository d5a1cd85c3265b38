//! The program that an agent's table asks for.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::Config;
use crate::{
    agents::Kind,
    git::REPOSITORY_VARIABLES,
    host::pod,
    process::{Program, proxy},
};

impl Config {
    /// The launcher and the command, with `env` and in `directory`.
    pub fn program(&self, folder: &Path) -> anyhow::Result<Program> {
        if self.kubernetes.is_some() {
            return self.for_a_pod(&[&self.launcher[..], &self.command()?].concat());
        }
        let mut program = self.find(folder)?.in_directory(self.directory(folder)?);
        if self.has_worktrees() {
            program = program.without_variables(REPOSITORY_VARIABLES);
        }
        Ok(proxy::exempt_loopback(self.with_variables(program)))
    }

    /// The pod looks for it, and has an environment of its own.
    pub fn for_a_pod(&self, argv: &[String]) -> anyhow::Result<Program> {
        Ok(self.with_variables(Program::named(argv, pod::TEMPORARY_FOLDER.as_ref())?))
    }

    /// `None` without a launcher, or if only that can find it.
    pub fn program_behind_launcher(&self, folder: &Path) -> Option<Program> {
        Program::find(&self.command().ok()?, folder)
            .ok()
            .filter(|_| !self.launcher.is_empty())
    }

    pub(super) fn with_variables(&self, mut program: Program) -> Program {
        for (name, value) in &self.env.0 {
            program = program.with_variable(name, value);
        }
        program
    }

    pub fn directory(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let directory = folder.join(self.directory.as_deref().unwrap_or(Path::new(".")));
        ensure!(
            directory.is_dir(),
            self.error(
                "directory",
                format!("names {directory:?}, which is not a folder")
            )
        );
        Ok(directory.canonicalize()?)
    }

    fn command(&self) -> anyhow::Result<Vec<String>> {
        Ok(match self.kind {
            _ if !self.command.is_empty() => self.command.clone(),
            Kind::Claude | Kind::Codex | Kind::Hermes => vec![self.kind.name().into()],
            Kind::Acp => {
                bail!(self.error(
                    "command",
                    "is needed for an acp worker, such as [\"opencode\", \"acp\"]"
                ))
            }
            Kind::Command => bail!(
                "no worker is named: try `onit serve --worker claude` or `onit serve -- wc -w`, \
                 or set {} in a config file. A config file is read only if --config names it",
                self.name.key("command")
            ),
        })
    }

    fn find(&self, folder: &Path) -> anyhow::Result<Program> {
        let (name, command) = (self.kind.name(), self.command()?);
        if !self.launcher.is_empty() {
            // The command may exist only inside the sandbox, so finding it is the launcher's job.
            let argv = [&self.launcher[..], &command[..]].concat();
            return Program::find(&argv, folder)
                .with_context(|| self.error("launcher", "cannot be run"));
        }
        let found = Program::find(&command, folder);
        match self.command.is_empty() {
            true => found.with_context(|| {
                format!(
                    "cannot run {name}; install it, or give its path as {}",
                    self.name.key("command")
                )
            }),
            false => found.with_context(|| self.error("command", "cannot be run")),
        }
    }
}
