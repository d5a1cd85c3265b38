//! The `[worker.sandbox]` table.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Hosts;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub enabled: Option<bool>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// More of onit's environment.
    pub variables: Vec<String>,
    pub network: Hosts,
}

impl Config {
    /// One that is set, if any is, of those that allow more.
    pub fn any_key(&self) -> Option<&'static str> {
        let keys = [
            ("read", self.read.is_empty()),
            ("write", self.write.is_empty()),
            ("variables", self.variables.is_empty()),
            ("network", self.network.patterns().is_empty()),
        ];
        keys.into_iter()
            .find_map(|(key, is_unset)| (!is_unset).then_some(key))
    }
}

/// A path as people write it: below `~`, or from `folder`.
pub fn resolve(path: &Path, folder: &Path, home: &Path) -> PathBuf {
    let below_home = ["~", "$HOME", "${HOME}"]
        .iter()
        .find_map(|it| path.strip_prefix(it).ok());
    let mut resolved = PathBuf::new();
    for step in below_home
        .map_or(folder.join(path), |rest| home.join(rest))
        .components()
    {
        match step {
            Component::ParentDir => drop(resolved.pop()),
            step => resolved.push(step),
        }
    }
    resolved
}
