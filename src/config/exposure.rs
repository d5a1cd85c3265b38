//! Secrets that are kept where a task can read them, and an admin listener without a token.

use std::path::{Path, PathBuf};

use super::Config;
use crate::base::{Finding, env_file};

impl Config {
    /// Whoever gives callers tokens means to keep others out.
    pub fn open_admin(&self) -> Option<Finding> {
        let is_open = self.is_open_mode() && self.admin.token.is_none();
        (is_open && !self.callers.is_empty()).then(|| {
            Finding::warning(
                "[callers] have tokens, but the admin listener is open: \
                 anyone on this machine can read, start and cancel tasks there",
                "set admin.token",
            )
        })
    }

    pub fn exposed_secrets(&self) -> Vec<Finding> {
        let served = self.served_folder();
        let files = [
            (
                self.file_with_secrets.clone(),
                "move it out, and name the folder as worker.directory",
            ),
            (
                self.journal_path().ok(),
                "set journal.path to a place outside",
            ),
            (
                Some(served.join(".env")).filter(|file| env_file::sets(file, "INKBOX_API_KEY")),
                "move Inkbox's keys to a file outside",
            ),
        ];
        let exposed = files.into_iter().filter_map(|(file, fix)| {
            let file =
                file.filter(|file| nearest_real(file).is_some_and(|it| it.starts_with(&served)))?;
            let what = "holds secrets and is inside the worker's folder, where a task can read it";
            Some(Finding::warning(format!("{} {what}", file.display()), fix))
        });
        exposed.collect()
    }
}

/// A journal may not exist yet, and is then judged by the folder that it will be under.
fn nearest_real(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|path| path.canonicalize().ok())
}
