//! Secrets that are kept where a task can read them, and an admin listener without a token.

use std::path::{Path, PathBuf};

use onit_actors::lifecycle::Approver;

use super::Config;
use crate::{
    base::{Finding, env_file},
    http::Listener,
};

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

    /// The ways in which a request could be approved by someone that the operator did not mean.
    pub fn approval_risks(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Err(error) = self.notify_program() {
            findings.push(Finding::problem(format!("{error:#}"), "correct it"));
        }
        if self.worker.approvals == Approver::Caller {
            findings.push(Finding::warning(
                "every caller can approve what its task asks for, with this user's rights",
                "unless you trust them all so far, set worker.approvals = \"operator\"",
            ));
        }
        if self.worker.has_approver() {
            findings.extend(self.self_approval());
        }
        findings
    }

    /// An agent's own sandbox limits what it writes, and not what it reads.
    fn self_approval(&self) -> Option<Finding> {
        if self.is_open_mode() && self.admin.token.is_none() {
            return Some(Finding::warning(
                "the admin listener is open, so the worker could approve its own requests",
                "set admin.token, and run the worker as another user or in a container, by worker.launcher",
            ));
        }
        let place = match &self.admin.token {
            Some(_) => "the config file or onit's environment".into(),
            None => {
                let file = Listener::Admin.token_file(&self.journal_path().ok()?);
                file.display().to_string()
            }
        };
        self.worker.launcher.is_empty().then(|| {
            Finding::warning(
                format!("a worker that reads the admin token, in {place}, could approve its own requests"),
                "hide that from it with worker.launcher, as the manual's page on agents shows",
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
