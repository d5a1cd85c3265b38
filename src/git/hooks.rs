//! The served repository's `pre-commit` and `pre-push` hooks, as the operator has them.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use onit_actors::model::CheckKind;
use serde::{Deserialize, Serialize};

use super::{Config, ids::GitPath, served::Served, settings::text_of};
use crate::base::{folders::files_in, os_path};

/// Husky's hooks are in a folder of this name, and run the scripts beside it.
const HUSKYS: &str = "_";

/// The hooks that count as checks, and the files that they may need.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hooks {
    pub kinds: Vec<CheckKind>,
    #[serde(with = "os_path")]
    pub root: PathBuf,
    /// From the root to the hooks themselves.
    pub subfolder: String,
}

/// It holds the hooks of the repository at `top`, and the scripts that belong to them.
pub fn hooks_folder(top: &Path) -> Option<PathBuf> {
    Some(Hooks::of(&Served::open(top).ok()?).root).filter(|it| it != top)
}

impl Hooks {
    pub(super) fn find(served: &Served, config: &Config) -> Self {
        let mut hooks = Self::of(served);
        let wanted = [
            (CheckKind::PreCommit, true),
            (CheckKind::PrePush, config.push.is_some()),
        ];
        for (kind, applies) in wanted {
            if applies && config.hooks != Some(false) && hooks.has(kind) {
                hooks.kinds.push(kind);
            }
        }
        hooks
    }

    /// From the root.
    pub fn path_of(&self, kind: CheckKind) -> Option<PathBuf> {
        Some(Path::new(&self.subfolder).join(kind.hook()?))
    }

    /// From the root. A hook that tells others of a commit may hold a token, and is left out.
    pub(super) fn files(&self) -> Vec<GitPath> {
        let is_unneeded = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("post-") || name.ends_with(".sample")
        };
        let is_more_than_hooks = self.root.join(".git").exists()
            || dirs::home_dir().is_some_and(|it| it.starts_with(&self.root));
        let mut files = match self.kinds.is_empty() || is_more_than_hooks {
            true => self
                .kinds
                .iter()
                .filter_map(|it| Some(self.root.join(self.path_of(*it)?)))
                .collect(),
            false => files_in(&self.root.join("."), &is_unneeded),
        };
        files.retain(|it| it.is_file() && !is_unneeded(it));
        files.sort();
        files
            .iter()
            .flat_map(|it| it.strip_prefix(&self.root))
            .map(GitPath::from)
            .collect()
    }

    /// Links are followed, since what they lead to is the operator's too.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        for file in self.files() {
            let copy = folder.join(&*file);
            fs::create_dir_all(copy.parent().unwrap_or(folder))?;
            fs::copy(self.root.join(&*file), copy)?;
        }
        Ok(())
    }

    fn of(served: &Served) -> Self {
        let named = served.settings.hooks_path(&served.repository.top);
        let folder: PathBuf = named
            .unwrap_or(served.repository.git_folder.join("hooks"))
            .components()
            .collect();
        let (root, subfolder) = match folder.parent().filter(|_| folder.ends_with(HUSKYS)) {
            Some(parent) => (parent.into(), HUSKYS),
            None => (folder, ""),
        };
        Self {
            kinds: Vec::new(),
            root,
            subfolder: subfolder.into(),
        }
    }

    fn has(&self, kind: CheckKind) -> bool {
        let Some((name, path)) = kind.hook().zip(self.path_of(kind)) else {
            return false;
        };
        let file = self.root.join(path);
        let can_run = fs::metadata(&file)
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        can_run && self.root.join(name).is_file() && !only_uploads_lfs(&text_of(&file))
    }
}

/// As the hook that git-lfs installs. onit uploads those files itself.
fn only_uploads_lfs(script: &str) -> bool {
    let mut lines = script
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && !it.starts_with('#'));
    lines.all(|it| it.starts_with("command -v git-lfs ") || it == r#"git lfs pre-push "$@""#)
}
