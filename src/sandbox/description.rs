//! What a turn may touch.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};

use super::{Config, Hosts, config::resolve};
use crate::base::{ConfigError, os_path};

#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    /// The operator's. The sandbox has an empty one at the same path.
    #[serde(with = "os_path")]
    pub home: PathBuf,
    pub(super) entries: Vec<Entry>,
    /// The names of those that it inherits from onit.
    pub variables: BTreeSet<String>,
    pub network: Hosts,
    pub(super) has_overlays: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(with = "os_path")]
    pub path: PathBuf,
    pub mount: Mount,
}

/// What the sandbox has at a path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Mount {
    Read,
    Write,
    /// What is written there lasts for one run. Where the system cannot do that, it is read-only.
    Overlay,
    /// An empty folder, to write in.
    Private,
    /// This other folder, to write in.
    Kept(#[serde(with = "os_path")] PathBuf),
    Link(#[serde(with = "os_path")] PathBuf),
    /// A file of the sandbox's own.
    Text(String),
    /// A copy that is kept in step with the original, both ways.
    Login,
    /// Read-only, wherever another mount shows it.
    Protected,
    /// Empty, wherever another mount shows it. So is whatever beside it has a name that begins with its own.
    Hidden,
}

impl Sandbox {
    /// The system, the toolchains, and what the config adds. Its relative paths start at `folder`.
    pub fn new(config: &Config, agent: &AgentName, folder: &Path) -> anyhow::Result<Self> {
        let mut sandbox = Self {
            home: dirs::home_dir()
                .context("there is no home folder; set HOME")?
                .components()
                .collect(),
            entries: Vec::new(),
            variables: config.variables.iter().cloned().collect(),
            network: config.network.clone(),
            has_overlays: false,
        };
        sandbox.add_system();
        sandbox.add_toolchains();
        for (key, paths, mount) in [
            ("read", &config.read, Mount::Read),
            ("write", &config.write, Mount::Write),
        ] {
            for path in paths {
                let (path, key) = (
                    sandbox.resolve(path, folder),
                    agent.key(&format!("sandbox.{key}")),
                );
                let error =
                    |what: &str| ConfigError::new(key.clone(), format!("names {path:?}, {what}"));
                ensure!(path.exists(), error("which does not exist"));
                ensure!(
                    !sandbox.holds_home(&path),
                    error("which holds your whole home folder. Name what is needed in it")
                );
                sandbox.add(path, mount.clone());
            }
        }
        Ok(sandbox)
    }

    /// A later mount takes the place of an earlier one at the same path.
    pub fn add(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.entries.push(Entry {
            path: path.into(),
            mount,
        });
    }

    /// Unless it is missing, or in sight already. A link that is in sight needs its target too.
    pub fn show(&mut self, path: &Path) {
        let Some(real) = fs::canonicalize(path)
            .ok()
            .filter(|it| !self.holds_home(it))
        else {
            return;
        };
        let wanted = if self.shows(path) { real } else { path.into() };
        if !self.shows(&wanted) {
            self.add(wanted, Mount::Read);
        }
    }

    pub fn shows(&self, path: &Path) -> bool {
        let mut shown = self
            .entries
            .iter()
            .filter(|it| it.mount.shows_original() || matches!(it.mount, Mount::Link(_)));
        shown.any(|it| path.starts_with(&it.path))
    }

    /// Has the served repository's path lead to a worktree, so that a copied virtualenv finds its code.
    pub fn redirect(&mut self, served: &Path, worktree: &Path) {
        let is_taken = |this: &Self, path: &Path| {
            this.entries
                .iter()
                .any(|it| !it.mount.restricts() && it.path.starts_with(path))
        };
        if self.shows(served) || self.holds_home(served) {
            // Something else is there.
        } else if is_taken(self, served) {
            for entry in fs::read_dir(worktree).into_iter().flatten().flatten() {
                if !is_taken(self, &served.join(entry.file_name())) {
                    self.add(served.join(entry.file_name()), Mount::Link(entry.path()));
                }
            }
        } else {
            self.add(served, Mount::Link(worktree.into()));
        }
    }

    /// Inherits those of onit's variables that these name. A `*` at the end stands for anything.
    pub fn inherit(&mut self, patterns: &[&str]) -> Vec<String> {
        let matches = |name: &String| {
            patterns.iter().any(|it| {
                it.strip_suffix('*')
                    .map_or(name == it, |start| name.starts_with(start))
            })
        };
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names: Vec<_> = names.filter(matches).collect();
        self.variables.extend(names.clone());
        names
    }

    pub fn resolve(&self, path: &Path, folder: &Path) -> PathBuf {
        resolve(path, folder, &self.home)
    }

    pub fn holds_home(&self, path: &Path) -> bool {
        let real = |it: &Path| fs::canonicalize(it).unwrap_or(it.into());
        real(&self.home).starts_with(real(path))
    }

    pub fn paths(&self, mount: &Mount) -> impl Iterator<Item = &Path> {
        self.entries
            .iter()
            .filter(move |it| it.mount == *mount)
            .map(|it| it.path.as_path())
    }
}

impl Mount {
    pub(super) fn shows_original(&self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Overlay)
    }

    pub(super) fn kept_folder(&self) -> Option<&Path> {
        match self {
            Self::Kept(folder) => Some(folder),
            _ => None,
        }
    }

    pub(super) fn restricts(&self) -> bool {
        matches!(self, Self::Protected | Self::Hidden)
    }
}
