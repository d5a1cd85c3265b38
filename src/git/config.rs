//! The `[worker.git]` table.

use std::path::{Component, PathBuf};

use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};

use crate::base::ConfigError;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// Patterns of the remote's branches that a task may ask to push to.
    pub branches: Vec<String>,
    pub publish: Vec<String>,
    /// Patterns of the paths that a delivered change may not touch, from the top of the repository.
    pub protected: Option<Vec<String>>,
    /// Whether the repository's hooks count as checks. They do by default.
    pub hooks: Option<bool>,
}

impl Config {
    /// One that is set, if any is. They all need worktrees.
    pub fn any_key(&self) -> Option<&'static str> {
        let keys = [
            ("base", self.base.is_some()),
            ("copy", !self.copy.is_empty()),
            ("setup", !self.setup.is_empty()),
            ("patch", self.patch),
            ("push", self.push.is_some()),
            ("protected", !self.protected().is_empty()),
        ];
        keys.into_iter()
            .find_map(|(key, is_set)| is_set.then_some(key))
    }

    pub fn protected(&self) -> &[String] {
        self.protected.as_deref().unwrap_or_default()
    }

    /// No pattern covers another conversation's branch.
    pub fn allows(&self, branch: &str) -> bool {
        !branch.starts_with("onit/") && self.branches.iter().any(|pattern| matches(pattern, branch))
    }

    /// A pattern covers all below a folder, and the file that takes the place of a folder above it.
    /// Case does not count, as on some systems it does not.
    pub fn protects(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        self.protected().iter().any(|pattern| {
            let pattern = pattern.to_lowercase();
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
            // As in a `.gitignore`, `**/` stands for no folder too.
            let covers = |it| matches(pattern, it) || matches(&pattern.replace("**/", ""), it);
            covers(&path) || folders.any(covers) || pattern.starts_with(&format!("{path}/"))
        })
    }

    pub fn check(&self, agent: &AgentName) -> Result<(), ConfigError> {
        let table = agent.table();
        let refuse =
            |key: &str, what: &str| Err(ConfigError::new(format!("{table}.git.{key}"), what));
        if self.push.is_none() && !self.publish.is_empty() {
            return refuse(
                "publish",
                &format!("runs after a push, so it needs {table}.git.push"),
            );
        }
        if self.push.is_none() && !self.branches.is_empty() {
            return refuse(
                "branches",
                &format!("are for pushing to, so they need {table}.git.push"),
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
        let is_no_path = |it: &&String| {
            it.split('/').all(|step| matches!(step, "" | "."))
                || it.split('/').any(|step| step == "..")
        };
        if let Some(path) = self.protected().iter().find(is_no_path) {
            return refuse(
                "protected",
                &format!("has {path:?}, which must be a path from the top of the repository"),
            );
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

/// A `*` stands for any characters, slashes included.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let Some(text) = text.strip_prefix(start) else {
        return false;
    };
    let mut pieces = rest.split('*');
    let end = pieces.next_back().unwrap_or_default();
    let left = pieces.try_fold(text, |text, piece| Some(text.split_once(piece)?.1));
    left.is_some_and(|left| left.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protected_path_is_covered_however_it_is_written() {
        let protects = |pattern: &str, path| {
            Config {
                protected: Some(vec![pattern.into()]),
                ..Config::default()
            }
            .protects(path)
        };

        for pattern in [
            ".github/workflows",
            "./.github/workflows/",
            "/.github",
            "*.yml",
            "**/.github/**",
        ] {
            assert!(protects(pattern, ".GitHub/workflows/ci.yml"), "{pattern}");
            assert!(!protects(pattern, ".github2/workflows.txt"), "{pattern}");
        }
        assert!(protects(".github/workflows", ".github"));
    }

    #[test]
    fn a_pattern_covers_whole_names_and_no_conversations_branch() {
        let allows = |pattern: &str, branch| {
            Config {
                branches: vec![pattern.into()],
                ..Config::default()
            }
            .allows(branch)
        };

        assert!(
            allows("feature/*", "feature/a/b")
                && allows("*-fix-*x", "a-fix-x")
                && allows("dev", "dev")
        );
        assert!(
            !allows("feature/*", "x/feature/a") && !allows("dev", "dev2") && !allows("a*a", "a")
        );
        assert!(!allows("*", "onit/ci-0123456789abcdef"));
    }
}
