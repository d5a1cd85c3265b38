//! Where a conversation's repositories are.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};

use super::{Config, Login, Name, Worktree, folders::entries};
use crate::base::os_path;

const WORKTREES: &str = "worktrees";
const BRANCHES: &str = "branches";
/// Below the folder of the agent `default`, those of the named ones.
const AGENTS: &str = "agents";

/// Where one conversation works, and what becomes of its work. It is journaled with an attempt.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub agent: AgentName,
    pub name: Name,
    #[serde(with = "os_path")]
    pub served: PathBuf,
    pub data: DataFolder,
    /// Where `publish` runs.
    #[serde(with = "os_path")]
    pub config_folder: PathBuf,
    /// Where the release with git's own worktrees kept its notes on them.
    #[serde(with = "os_path")]
    pub old_notes: PathBuf,
    pub config: Config,
    /// `check.command`.
    #[serde(default)]
    pub check: Vec<String>,
    /// Its worktree is then in a pod, for one turn.
    pub in_pod: bool,
    /// Its worker has a sandbox, and so whatever reads its worktree has one too.
    #[serde(default)]
    pub is_confined: bool,
    /// Where its branch is pushed, if that is a forge's repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge_url: Option<String>,
    #[serde(skip)]
    pub login: Option<Arc<dyn Login>>,
}

/// One agent's folder for one served folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DataFolder(#[serde(with = "os_path")] pub PathBuf);

impl Place {
    pub(super) fn branch_folder(&self) -> PathBuf {
        self.data.0.join(BRANCHES).join(self.name.as_str())
    }

    /// Where the latest snapshot of its worktree waits to be saved.
    pub fn snapshot_file(&self) -> PathBuf {
        self.worktree().snapshot_file()
    }

    /// For what is too large to go into a step, or come out of one, as JSON.
    pub fn exchange_file(&self) -> PathBuf {
        self.branch_folder().join("exchange")
    }

    /// Whether that release, with this journal, has made its worktree.
    pub fn has_old_notes(&self) -> bool {
        let name = format!("{}.json", self.name.as_str());
        entries(&self.old_notes)
            .iter()
            .any(|folder| folder.join(&name).exists())
    }

    pub fn worktree(&self) -> Worktree {
        Worktree {
            folder: self.data.worktrees().join(self.name.as_str()),
            control: self.branch_folder().join("worktree"),
            branch: self.branch_folder(),
            store: self.data.store(),
        }
    }
}

impl DataFolder {
    pub fn worktrees(&self) -> PathBuf {
        self.0.join(WORKTREES)
    }

    pub fn leftovers(&self) -> PathBuf {
        self.0.join("leftovers")
    }

    /// Each check has a folder here while it runs.
    pub fn running_checks(&self) -> PathBuf {
        self.0.join("checks/running")
    }

    pub fn check_results(&self) -> PathBuf {
        self.0.join("checks/results")
    }

    /// All agents of a served folder share it.
    pub(super) fn store(&self) -> PathBuf {
        self.root().join("store")
    }

    /// Those of all agents that have ever served the same folder, with their names.
    pub fn with_siblings(&self) -> Vec<(AgentName, Self)> {
        let named = entries(&self.root().join(AGENTS)).into_iter();
        let named =
            named.filter_map(|folder| Some((folder.file_name()?.to_str()?.into(), Self(folder))));
        named
            .chain([(AgentName::default(), Self(self.root().into()))])
            .collect()
    }

    /// Of the conversations that have anything here.
    pub fn names(&self) -> Vec<Name> {
        let paths = [WORKTREES, BRANCHES]
            .map(|kind| entries(&self.0.join(kind)))
            .concat();
        let mut names: Vec<_> = paths
            .iter()
            .filter_map(|path| Name::parse(path.file_stem()?.to_str()?))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    fn root(&self) -> &Path {
        let agents = self.0.parent().filter(|parent| parent.ends_with(AGENTS));
        agents.and_then(Path::parent).unwrap_or(&self.0)
    }
}
