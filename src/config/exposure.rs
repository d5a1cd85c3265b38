//! Secrets that are weak or kept where a task can read them, and an admin listener without a token.

use std::path::{Path, PathBuf};

use onit_actors::lifecycle::Approver;

use super::{AgentConfig, Config};
use crate::{
    base::{Finding, Secret, env_file},
    service::Listener,
    service::operators::Operators,
};

const SHORTEST_GOOD_TOKEN: usize = 16;

impl Config {
    /// Whoever gives callers tokens means to keep others out.
    pub fn open_admin(&self) -> Option<Finding> {
        let has_operators = self
            .journal_path()
            .is_ok_and(|it| Operators::were_added_beside(&it));
        let is_open = self.is_open_mode() && self.admin.token.is_none() && !has_operators;
        (is_open && !self.callers.is_empty()).then(|| {
            Finding::warning(
                "[callers] have tokens, but the admin listener is open: \
                 any program of yours can read, start and cancel tasks there",
                "set admin.token",
            )
        })
    }

    /// The ways in which a request could be approved by someone that the operator did not mean.
    pub fn approval_risks(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Err(error) = self.notifier() {
            findings.push(Finding::problem(format!("{error:#}"), "correct it"));
        }
        for agent in self.agents() {
            let by_callers = (agent.worker.approvals == Approver::Caller).then(|| {
                Finding::warning(
                    "every caller can approve what its task asks for, with this user's rights",
                    format!(
                        "unless you trust them all so far, set {} = \"operator\"",
                        agent.name.key("approvals")
                    ),
                )
            });
            findings.extend(by_callers.into_iter().chain(self.self_approval(&agent)));
        }
        findings
    }

    fn self_approval(&self, agent: &AgentConfig<'_>) -> Option<Finding> {
        if !agent.worker.has_approver()
            || agent.worker.kubernetes.is_some()
            || agent.worker.is_confined()
        {
            return None;
        }
        let fix = format!("set {} = true", agent.name.key("sandbox.enabled"));
        if self.is_open_mode() && self.admin.token.is_none() {
            return Some(Finding::warning(
                "the admin listener is open, so the worker could approve its own requests",
                fix,
            ));
        }
        let place = match &self.admin.token {
            Some(_) => "the config file or onit's environment".into(),
            None => {
                let file = Listener::Admin.token_file(&self.journal_path().ok()?);
                file.display().to_string()
            }
        };
        agent.worker.launcher.is_empty().then(|| {
            Finding::warning(
                format!("a worker that reads the admin token, in {place}, could approve its own requests"),
                fix,
            )
        })
    }

    /// Tokens in the file that could be guessed, or that were meant to be looked up.
    pub fn weak_tokens(&self) -> Vec<Finding> {
        let callers = self
            .callers
            .iter()
            .map(|(name, token)| (format!("callers.{name}"), token));
        let admin = self
            .admin
            .token
            .iter()
            .map(|token| ("admin.token".into(), token));
        let judge = |(key, token): (String, &Secret)| {
            let what = match token.expose() {
                text if text.starts_with('$') || text.contains("${") => {
                    "looks like a variable, which onit does not expand: that very text is the token"
                }
                text if text.len() < SHORTEST_GOOD_TOKEN => {
                    "is a short token, which could be guessed"
                }
                _ => return None,
            };
            let fix = match key.strip_prefix("callers.") {
                Some(name) => format!("take it out, and make one with `onit callers add {name}`"),
                None => "take it out and let onit make one, or set ONIT_ADMIN__TOKEN".into(),
            };
            Some(Finding::warning(format!("{key} {what}"), fix))
        };
        callers.chain(admin).filter_map(judge).collect()
    }

    pub fn exposed_secrets(&self) -> Vec<Finding> {
        self.agents()
            .filter(|it| it.worker.kubernetes.is_none())
            .flat_map(|agent| self.secrets_exposed_to(&agent))
            .collect()
    }

    fn secrets_exposed_to(&self, agent: &AgentConfig<'_>) -> Vec<Finding> {
        let served = agent.served_folder();
        let whose = match self.is_team() {
            true => agent.name.as_str(),
            false => "the worker",
        };
        let move_out = format!(
            "move it out, and name the folder as {}",
            agent.name.key("directory")
        );
        let files = [
            (
                self.file_with_secrets
                    .clone()
                    .filter(|_| !agent.worker.is_confined()),
                &*move_out,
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
            let what =
                format!("holds secrets and is inside {whose}'s folder, where a task can read it");
            Some(Finding::warning(format!("{} {what}", file.display()), fix))
        });
        exposed.collect()
    }
}

/// A journal may not exist yet, and is then judged by the folder that it will be under.
fn nearest_real(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|path| path.canonicalize().ok())
}
