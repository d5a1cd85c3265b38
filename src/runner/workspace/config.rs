//! The `[worker.git]` table.

use std::path::{Component, PathBuf};

use anyhow::ensure;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where a new branch starts. A remote's branch is fetched first.
    pub base: Option<String>,
    /// Ignored files and folders of the served folder, for each new worktree.
    pub copy: Vec<PathBuf>,
    pub setup: Vec<String>,
    pub patch: bool,
    /// The remote that branches go to.
    pub push: Option<String>,
    pub publish: Vec<String>,
}

impl Config {
    pub fn check(&self, has_worktrees: bool) -> anyhow::Result<()> {
        let for_worktrees = [
            ("base", self.base.is_some()),
            ("copy", !self.copy.is_empty()),
            ("setup", !self.setup.is_empty()),
            ("push", self.push.is_some()),
        ];
        for (key, is_set) in for_worktrees {
            ensure!(
                has_worktrees || !is_set,
                "worker.git.{key} needs worker.workspace = \"worktree\""
            );
        }
        ensure!(
            self.publish.is_empty() || self.push.is_some(),
            "worker.git.publish runs after a push, so it needs worker.git.push"
        );
        for (key, name) in [("base", &self.base), ("push", &self.push)] {
            let is_no_name = |name: &String| name.is_empty() || name.starts_with('-');
            ensure!(
                !name.as_ref().is_some_and(is_no_name),
                "worker.git.{key} must not be empty, or begin with a hyphen"
            );
        }
        for path in &self.copy {
            let mut steps = path.components().filter(|it| *it != Component::CurDir);
            let is_below = steps.all(|it| matches!(it, Component::Normal(name) if name != ".git"));
            ensure!(
                is_below && path.file_name().is_some(),
                "worker.git.copy: {path:?} must be a path inside the served folder"
            );
        }
        Ok(())
    }
}
