//! A git worktree and a branch for each conversation, so that turns can run side by side.
//!
//! The branch is what lasts. Its worktree is made when a turn needs it, always at the same path,
//! by which agents find their conversations, and is removed once it has been idle for a while.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Context;
use onit_actors::ports::TurnLink;
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};

use super::{Registry, Repository, Worktree, create_private, name::Name};

pub const FOLDER: &str = "worktrees";
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_hours(1);

pub struct Worktrees {
    repository: Arc<Repository>,
    folder: PathBuf,
    locks: Arc<Locks>,
}

pub struct Locks {
    /// One for each worktree that is in use, so that a slow one holds up no other.
    held: parking_lot::Mutex<HashMap<Name, Weak<Mutex<()>>>>,
    _ownership: File,
}

impl Worktrees {
    pub async fn open(repository: Arc<Repository>, registry: &Registry) -> anyhow::Result<Self> {
        let folder = repository.settings.data_folder.join(FOLDER);
        create_private(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let folder = folder.canonicalize()?;
        let take = async {
            let ownership = File::open(&folder)?;
            let owned = ownership.try_lock();
            owned.with_context(|| format!("another onit uses {}", folder.display()))?;
            Ok(Locks {
                held: Default::default(),
                _ownership: ownership,
            })
        };
        let locks = registry.locks.get_or_make(&folder, take).await?;
        Ok(Self {
            repository,
            folder,
            locks,
        })
    }

    /// The worktree as it is, which no one else touches for as long as it is held.
    pub async fn hold(&self, name: Name) -> Worktree {
        let lock = self.lock_of(&name).lock_owned().await;
        Worktree::new(self.repository.clone(), &self.folder, name, lock)
    }

    /// The same, made if need be. No worker may be running in it.
    pub async fn enter(&self, name: Name, link: &TurnLink) -> anyhow::Result<Worktree> {
        let (worktree, folder) = (self.hold(name).await, self.folder.clone());
        spawn_blocking(move || create_private(&folder)).await??;
        worktree.make_ready(Some(link)).await?;
        Ok(worktree)
    }

    pub async fn remove_idle_forever(&self) {
        let idle = self.repository.settings.idle_limit;
        loop {
            let folder = self.folder.clone();
            let names = spawn_blocking(move || names_in(&folder)).await;
            for name in names.unwrap_or_default() {
                if let Ok(lock) = self.lock_of(&name).try_lock_owned() {
                    let repository = self.repository.clone();
                    remove_if_idle(Worktree::new(repository, &self.folder, name, lock), idle).await;
                }
            }
            sleep(idle.min(LONGEST_SWEEP_INTERVAL)).await;
        }
    }

    fn lock_of(&self, name: &Name) -> Arc<Mutex<()>> {
        let mut locks = self.locks.held.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name.clone(), Arc::downgrade(&lock));
        lock
    }
}

async fn remove_if_idle(worktree: Worktree, idle: Duration) {
    let is_idle = worktree.on_disk(move |it| it.is_idle_for(idle)).await;
    if is_idle.unwrap_or(false)
        && let Err(error) = worktree.remove().await
    {
        log::warn!("keeping {}: {error:#}", worktree.files.folder.display());
        // Then it is tried, and reported, once in each idle period.
        let _ = worktree.on_disk(Worktree::touch).await;
    }
}

/// Of the worktrees there, half-made ones included.
pub fn names_in(folder: &Path) -> Vec<Name> {
    let mut paths: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .map(|entry| entry.path().with_extension(""))
        .collect();
    paths.sort();
    paths.dedup();
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    names.filter_map(Name::parse).collect()
}
