//! The `[worker.git]` table.

use std::path::{Component, PathBuf};

use onit_actors::model::AgentName;
use serde::Deserialize;

use crate::base::ConfigError;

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
    pub fn check(&self, agent: &AgentName, has_worktrees: bool) -> Result<(), ConfigError> {
        let table = agent.table();
        let refuse =
            |key: &str, what: &str| Err(ConfigError::new(format!("{table}.git.{key}"), what));
        let for_worktrees = [
            ("base", self.base.is_some()),
            ("copy", !self.copy.is_empty()),
            ("setup", !self.setup.is_empty()),
            ("push", self.push.is_some()),
        ];
        if let Some((key, _)) = for_worktrees
            .iter()
            .find(|(_, is_set)| *is_set && !has_worktrees)
        {
            return refuse(key, &format!("needs {table}.workspace = \"worktree\""));
        }
        if !self.publish.is_empty() && self.push.is_none() {
            return refuse(
                "publish",
                &format!("runs after a push, so it needs {table}.git.push"),
            );
        }
        for (key, name) in [("base", &self.base), ("push", &self.push)] {
            if name
                .as_ref()
                .is_some_and(|name| name.is_empty() || name.starts_with('-'))
            {
                return refuse(key, "must not be empty, or begin with a hyphen");
            }
        }
        for path in &self.copy {
            let mut steps = path.components().filter(|step| *step != Component::CurDir);
            let is_below =
                steps.all(|step| matches!(step, Component::Normal(name) if name != ".git"));
            if !is_below || path.file_name().is_none() {
                return refuse(
                    "copy",
                    &format!("has {path:?}, which must be a path inside the served folder"),
                );
            }
        }
        Ok(())
    }
}
