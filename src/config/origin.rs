//! Which config a journal's onit was started with. Two configs for one folder share a journal.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::bail;
use onit_actors::{journal::sibling, model::AgentName};

use super::Config;

const NOTE: &str = "config";

impl Config {
    /// Notes beside the journal that this config is the one that serves it.
    pub fn note_as_user_of(&self, journal: &Path) {
        if let Err(error) = fs::write(sibling(journal, NOTE), self.origin()) {
            log::warn!("cannot note the config beside the journal: {error}");
        }
    }

    /// In words, the config that last served the journal, if that is known and is not this one.
    pub fn other_user_of(&self, journal: &Path) -> Option<String> {
        let noted = fs::read_to_string(sibling(journal, NOTE)).ok();
        noted.filter(|origin| !origin.is_empty() && *origin != self.origin())
    }

    /// A team's journal follows from `[worker]`, so a change to that table could leave every agent's tasks behind.
    pub fn ensure_same_journal(&self, journal: &Path) -> anyhow::Result<()> {
        if self.agents.keys().all(AgentName::is_default)
            || self.journal.path.is_some()
            || journal.exists()
        {
            return Ok(());
        }
        let folders = journal
            .ancestors()
            .nth(2)
            .and_then(|it| fs::read_dir(it).ok());
        let mut others = folders
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| Some(it.path().join(journal.file_name()?)));
        let is_ours = |other: &PathBuf| {
            other.exists()
                && fs::read_to_string(sibling(other, NOTE)).is_ok_and(|it| it == self.origin())
        };
        match others.find(is_ours) {
            Some(old) => bail!(
                "this config had another journal before [worker] changed. To keep its tasks and callers, set journal.path = {old:?}. To start afresh, set it to a new file"
            ),
            None => Ok(()),
        }
    }

    /// The same after a file is edited, so that it can be checked before a restart.
    fn origin(&self) -> String {
        match &self.file {
            Some(file) => (file.canonicalize().as_ref().unwrap_or(file).display()).to_string(),
            None => {
                let kind = self
                    .agents
                    .values()
                    .next()
                    .map_or("", |agent| agent.kind.name());
                format!("--worker {kind} and no file")
            }
        }
    }
}
