//! The `[worker]` table.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::{config::Seconds, process::Program};

const DEFAULT_SLOTS: usize = 4;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kind: Kind,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Goes in front of the command, to run it in a sandbox.
    pub launcher: Vec<String>,
    pub directory: Option<PathBuf>,
    pub max_concurrent: Option<NonZeroUsize>,
    pub max_queued: NonZeroUsize,
    pub max_attempts: NonZeroU32,
    pub timeout_seconds: Seconds,
    pub outage_seconds: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Command,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            kind: Kind::Command,
            command: Vec::new(),
            launcher: Vec::new(),
            directory: None,
            max_concurrent: None,
            max_queued: const { NonZeroUsize::new(10_000).unwrap() },
            max_attempts: const { NonZeroU32::new(3).unwrap() },
            timeout_seconds: Seconds::new(4 * 60 * 60),
            outage_seconds: Seconds::new(15 * 60),
        }
    }
}

impl Config {
    /// How many turns may run at once.
    pub fn slots(&self) -> usize {
        self.max_concurrent.map_or(DEFAULT_SLOTS, NonZeroUsize::get)
    }

    pub(super) fn program(&self, folder: &Path) -> anyhow::Result<Program> {
        ensure!(
            !self.command.is_empty(),
            "no worker is named: set worker.command in a config file, \
             or try `onit serve -- wc -w`"
        );
        let program = if self.launcher.is_empty() {
            Program::find(&self.command, folder).context("cannot run worker.command")?
        } else {
            // The command may exist only inside the sandbox, so finding it is the launcher's job.
            let argv = [&self.launcher[..], &self.command[..]].concat();
            Program::find(&argv, folder).context("cannot run worker.launcher")?
        };
        let Some(directory) = &self.directory else {
            return Ok(program);
        };
        let directory = folder.join(directory);
        ensure!(
            directory.is_dir(),
            "worker.directory: {directory:?} is not a folder"
        );
        Ok(program.in_directory(directory.canonicalize()?))
    }
}
