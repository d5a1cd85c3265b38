//! What workspaces have in common: those of two agents in one repository, and an agent's own
//! from before and after a reload.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use tokio::sync::Mutex;

use super::{trust::TrustedSettings, worktrees::Locks};

#[derive(Default)]
pub struct Registry {
    /// By `.git` folder.
    pub(super) settings: ByFolder<TrustedSettings>,
    pub(super) worktree_lists: ByFolder<Mutex<()>>,
    /// By the folder that the worktrees are in.
    pub(super) locks: ByFolder<Locks>,
}

/// Each value lasts for as long as a workspace has it.
pub(super) struct ByFolder<T>(Mutex<HashMap<PathBuf, Weak<T>>>);

impl<T> Default for ByFolder<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> ByFolder<T> {
    pub async fn get_or_make(
        &self,
        folder: &Path,
        make: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<Arc<T>> {
        let mut all = self.0.lock().await;
        if let Some(value) = all.get(folder).and_then(Weak::upgrade) {
            return Ok(value);
        }
        let value = Arc::new(make.await?);
        all.insert(folder.into(), Arc::downgrade(&value));
        Ok(value)
    }
}
