//! Which config a journal's onit was started with. Two configs for one folder share a journal.

use std::{fs, path::Path};

use onit_actors::journal::sibling;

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

    /// The same after a file is edited, so that it can be checked before a restart.
    fn origin(&self) -> String {
        match &self.file {
            Some(file) => (file.canonicalize().as_ref().unwrap_or(file).display()).to_string(),
            None => {
                let kind = self.worker.as_ref().map_or("", |it| it.kind.name());
                format!("--worker {kind} and no file")
            }
        }
    }
}
