//! The `[notify]` table.

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::{base::ConfigError, process::Program};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Notify {
    pub command: Vec<String>,
    events: Vec<Notice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Approval,
    Outage,
    Budget,
    Failed,
    Question,
    Completed,
}

#[derive(Clone)]
pub struct Notifier {
    pub program: Program,
    pub events: Vec<Notice>,
}

impl Default for Notify {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            events: vec![
                Notice::Approval,
                Notice::Outage,
                Notice::Budget,
                Notice::Failed,
            ],
        }
    }
}

impl Config {
    pub fn notifier(&self) -> anyhow::Result<Option<Notifier>> {
        let Notify { command, events } = &self.notify;
        if command.is_empty() {
            return Ok(None);
        }
        let program = Program::find(command, &self.folder)
            .context(ConfigError::new("notify.command", "cannot be run"));
        Ok(Some(Notifier {
            program: program.map_err(|error| self.with_line(error))?,
            events: events.clone(),
        }))
    }
}
