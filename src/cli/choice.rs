//! The flags that say what is to be served.

use std::path::PathBuf;

use crate::{agents::Kind, config::Config};

#[derive(clap::Args)]
pub struct Choice {
    /// The config file. None is read unless it is named here
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Serve this agent from the current folder, with the login that it already has
    #[arg(long, value_name = "KIND")]
    worker: Option<Kind>,
    /// Serve this command: a task's text goes to its stdin, and its stdout is the answer
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Choice {
    /// The file's settings, with the flags over them.
    pub fn load(&self) -> anyhow::Result<Config> {
        let mut config = Config::load(self.config.as_deref(), self.worker)?;
        let worker = &mut config.worker;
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
        Ok(config)
    }
}
