//! The flags that say what is to be served.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::ValueEnum;

use super::terminal::note;
use crate::{agents::Kind, config::Config, runner};

pub const USUAL_FILE: &str = "onit.toml";

#[derive(Clone, clap::Args)]
pub struct Choice {
    /// The config file. None is read unless it is named here
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Serve this agent from the current folder, with the login that it already has
    #[arg(long, value_name = "KIND")]
    worker: Option<Kind>,
    /// The agent's model [default: its own]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The port for tasks. The dashboard gets the next one [default: 8767]
    #[arg(long, value_parser = clap::value_parser!(u16).range(..65535))]
    port: Option<u16>,
    /// Serve this command: a task's text goes to its stdin, and its stdout is the answer
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Choice {
    /// The file's settings, with the flags over them.
    pub fn load(&self) -> anyhow::Result<Config> {
        let adjust = |table: &mut Option<runner::Config>| {
            if self.worker.is_some() || !self.command.is_empty() {
                return self.apply_to(table.get_or_insert_default());
            }
            ensure!(
                table.is_some() || self.model.is_none(),
                "--model is for [worker], and the file has only named agents"
            );
            table
                .iter_mut()
                .try_for_each(|worker| self.apply_to(worker))
        };
        let mut config = Config::load_with(self.config.as_deref(), self.worker, adjust)?;
        if let Some(port) = self.port {
            config.server.listen.set_port(port);
            // With 0 the system chooses, for each.
            config.admin.listen.set_port(port + port.min(1));
        }
        Ok(config)
    }

    /// Whether any flag is given that only `serve` and `doctor` take.
    pub fn names_worker_settings(&self) -> bool {
        self.worker.is_some() || self.model.is_some() || self.port.is_some()
    }

    fn apply_to(&self, worker: &mut runner::Config) -> anyhow::Result<()> {
        if let Some(kind) = self.worker.filter(|kind| *kind != worker.kind) {
            if self.config.is_some() {
                // The file's program is another worker's.
                worker.command.clear();
                worker.args.clear();
            }
            worker.kind = kind;
        }
        if !self.command.is_empty() {
            worker.command.clone_from(&self.command);
        }
        worker.model = self.model.clone().or(worker.model.take());
        self.catch_slips(worker)
    }

    fn catch_slips(&self, worker: &runner::Config) -> anyhow::Result<()> {
        if worker.kind != Kind::Command {
            return Ok(());
        }
        let has_unread_file = self.config.is_none() && Path::new(USUAL_FILE).exists();
        ensure!(
            !(worker.command.is_empty() && has_unread_file),
            "no worker is named. {USUAL_FILE} is here, but is read only if you add `--config {USUAL_FILE}`"
        );
        if let [program] = &self.command[..]
            && let Some(name) = agent_named(program)
        {
            note(&format!(
                "This runs `{name}` as a plain command, with no conversation, sandbox or tools. You may want: onit serve --worker {name}"
            ));
        }
        Ok(())
    }
}

/// The kind of agent that a program or a word names, if it does.
pub fn agent_named(word: &str) -> Option<&'static str> {
    let kind = Kind::from_str(word.rsplit('/').next()?, true).ok()?;
    kind.is_agent().then(|| kind.name())
}
