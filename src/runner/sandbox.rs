//! Whether a worker is confined, and what a turn gets of its project.

use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;

use super::{Config, Runner};
use crate::git::{Worktree, hooks_folder};
use crate::{
    agents::{Kind, Permissions},
    base::ConfigError,
    git::{Git, Place},
    sandbox::{IS_AVAILABLE, Mount, Sandbox},
};

/// In a served folder, where agents and editors find commands to run in the operator's next session.
const SETTINGS: [&str; 9] = [
    ".claude",
    ".mcp.json",
    ".codex",
    ".agents",
    ".gemini",
    ".opencode",
    ".vscode",
    ".idea",
    ".envrc",
];
/// In a `.git` that the config lets a task write.
const GIT_SETTINGS: [&str; 5] = ["config", "hooks", "info", "modules", "config.worktree"];

impl Config {
    pub fn is_confined(&self) -> bool {
        let by_default = self.kind.is_agent() && self.permissions != Some(Permissions::Full);
        self.kubernetes.is_none() && self.sandbox.enabled.unwrap_or(by_default)
    }

    /// Whether the agent has a second wall around its commands.
    pub fn has_two_walls(&self) -> bool {
        self.kind.can_summarize() && self.permissions != Some(Permissions::Full)
    }

    pub(super) fn check_sandbox(&self) -> Result<(), ConfigError> {
        let (enabled, has_own) = (
            self.name.key("sandbox.enabled"),
            matches!(self.kind, Kind::Claude | Kind::Codex),
        );
        let key = self.sandbox.any_key().map(|key| format!("sandbox.{key}"));
        if self.kubernetes.is_some() && (key.is_some() || self.sandbox.enabled == Some(true)) {
            Err(self.error(
                "sandbox",
                "does not apply to a pod, which its template limits",
            ))
        } else if let Some(key) =
            key.filter(|_| !self.is_confined() && self.sandbox.enabled.is_none())
        {
            Err(self.error(
                &key,
                format!(
                    "would limit nothing, since this worker has no sandbox: set {enabled} = true"
                ),
            ))
        } else if self.is_confined() && !IS_AVAILABLE && !(has_own && self.has_two_walls()) {
            Err(self.error("kind", format!("cannot be confined on this system. To run it with all your rights, set {enabled} = false")))
        } else if self.is_confined() && !IS_AVAILABLE && !self.check.command.is_empty() {
            Err(self.error("check.command", format!("cannot be confined on this system. To run it with all your rights, set {enabled} = false")))
        } else {
            Ok(())
        }
    }

    /// Adds the conversation's worktree, or else the served folder.
    pub fn add_project(&self, sandbox: &mut Sandbox, served: &Path, place: Option<&Place>) {
        // The agent's own limits decide what an approval or an allowed tool may write.
        let is_read_only = self.permissions == Some(Permissions::ReadOnly)
            && !self.has_approver()
            && self.allow_tools.is_empty();
        let mount = if is_read_only {
            Mount::Read
        } else {
            Mount::Write
        };
        let Some(place) = place else {
            sandbox.add(served, mount);
            return protect_settings(sandbox, served, !is_read_only);
        };
        add_worktree(sandbox, place, &place.worktree(), mount);
    }
}

pub(super) fn add_worktree(
    sandbox: &mut Sandbox,
    place: &Place,
    worktree: &Worktree,
    mount: Mount,
) {
    worktree.add_to(sandbox, mount);
    if let Some(top) = top_of(&place.served).filter(|_| !place.config.copy.is_empty()) {
        sandbox.redirect(top, &worktree.folder);
    }
}

impl Runner {
    /// For a turn in this place, or else in the served folder.
    pub(super) async fn sandbox_in(&self, place: Option<Place>) -> anyhow::Result<Option<Sandbox>> {
        let Some(mut sandbox) = self.sandbox.clone() else {
            return Ok(None);
        };
        let (config, served) = (self.config.clone(), self.directory.clone());
        let add = move || {
            config.add_project(&mut sandbox, &served, place.as_ref());
            Some(sandbox)
        };
        Ok(spawn_blocking(add).await?)
    }
}

fn protect_settings(sandbox: &mut Sandbox, served: &Path, can_write: bool) {
    for path in SETTINGS.map(|name| served.join(name)) {
        // Only what is there can be covered. Git does not see an empty folder.
        if can_write && path.ends_with(".claude") {
            let _ = std::fs::create_dir(&path);
        }

        sandbox.add(path, Mount::Protected);
    }
    let Some(top) = top_of(served) else {
        return;
    };
    // Beside its hooks and settings, files such as `commondir` could lead git to others.
    sandbox.add(top.join(".git"), Mount::Protected);
    let ask = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
    let git_folder = match top.join(".git") {
        folder if folder.is_dir() => folder,
        file => Git::at(top).run(&ask).map_or(file, PathBuf::from),
    };
    sandbox.show(&top.join(".git"));
    sandbox.show(&git_folder);
    for name in GIT_SETTINGS {
        sandbox.add(git_folder.join(name), Mount::Protected);
    }
    if can_write {
        hooks_folder(top).inspect(|it| sandbox.add(it, Mount::Protected));
    }
}

fn top_of(served: &Path) -> Option<&Path> {
    served
        .ancestors()
        .find(|folder| folder.join(".git").exists())
}
