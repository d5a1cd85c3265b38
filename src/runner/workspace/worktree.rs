//! One conversation's worktree: making it, whatever state it was left in, and removing it.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use onit_actors::ports::TurnLink;
use tokio::{sync::OwnedMutexGuard, task::spawn_blocking};

use super::{Repository, files::Files, leftovers, name::Name, unless_missing};

/// A file with this extension stands beside a worktree while it is being made or removed.
/// The worktree then holds no work, and only then does onit delete it.
const DISPOSABLE: &str = "disposable";

#[derive(Clone)]
pub struct Worktree {
    pub(super) name: Name,
    pub(super) files: Files,
    pub(super) repository: Arc<Repository>,
    _lock: Arc<OwnedMutexGuard<()>>,
}

impl Worktree {
    pub(super) fn new(
        repository: Arc<Repository>,
        parent: &Path,
        name: Name,
        lock: OwnedMutexGuard<()>,
    ) -> Self {
        let (project, folder) = (&repository.project, parent.join(name.as_str()));
        let records = project.git_folder.join("worktrees").join(name.as_str());
        let files = Files {
            git: project.git.in_worktree(&folder, &records),
            baseline_file: repository
                .trusted
                .folder
                .join(format!("{}.json", name.as_str())),
            folder,
            records,
        };
        Self {
            name,
            files,
            repository,
            _lock: lock.into(),
        }
    }

    /// Where the worker runs: this worktree's copy of the served folder.
    pub async fn directory(&self) -> anyhow::Result<PathBuf> {
        self.on_disk(Self::make_directory).await?
    }

    /// Does file work on a blocking thread. A stopped turn cannot cancel that, so it holds the lock:
    /// a marker that was written late would get the next turn's work deleted.
    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> io::Result<T> {
        let worktree = self.clone();
        Ok(spawn_blocking(move || work(&worktree)).await?)
    }

    fn make_directory(&self) -> anyhow::Result<PathBuf> {
        let directory = self.files.folder.join(&self.repository.project.subfolder);
        fs::create_dir_all(&directory)?;
        let directory = directory.canonicalize()?;
        ensure!(
            directory.starts_with(&self.files.folder),
            "a link leads out of the worktree {}",
            self.files.folder.display()
        );
        Ok(directory)
    }

    pub(super) async fn make_ready(&self, link: Option<&TurnLink>) -> anyhow::Result<()> {
        self.recover().await?;
        if !self.exists().await? {
            self.on_disk(Self::mark_disposable).await??;
            self.create(link).await?;
            self.on_disk(Self::unmark).await??;
        }
        Ok(self.on_disk(Self::touch).await??)
    }

    /// For the wrap-up: whatever state the worker left it in, nothing is set aside yet.
    pub(super) async fn reopen(&self) -> anyhow::Result<()> {
        match self
            .on_disk(|it| it.files.folder.exists() && !it.marker().exists())
            .await?
        {
            true => Ok(self.on_disk(Self::clear_locks).await??),
            // It may have been removed as idle while onit was down.
            false => self.make_ready(None).await,
        }
    }

    /// Removes the worktree once all that it holds is on its branch or set aside.
    pub(super) async fn remove(&self) -> anyhow::Result<()> {
        self.recover().await?;
        if self.exists().await? {
            self.commit("Save the work of an idle conversation").await?;
            leftovers::ensure_none_hidden(self).await?;
            leftovers::set_aside_uncommitted(self).await?;
            self.on_disk(Self::mark_disposable).await??;
            self.recover().await?;
        }
        let start = self.files.baseline().await?.start.unwrap_or_default();
        self.repository
            .project
            .drop_branch_if_merged(&self.name, &start)
            .await?;
        Ok(unless_missing(
            tokio::fs::remove_file(&self.files.baseline_file).await,
        )?)
    }

    /// Leaves a sound worktree or none, after a crash or an operator's changes.
    async fn recover(&self) -> anyhow::Result<()> {
        self.on_disk(Self::clear_locks).await??;
        if self.on_disk(|it| it.marker().exists()).await? {
            self.on_disk(|it| unless_missing(fs::remove_dir_all(&it.files.folder)))
                .await??;
        } else if self.exists().await? {
            let has_records = self.on_disk(|it| it.files.records.exists()).await?;
            if has_records && self.files.git.resolve("HEAD").await?.is_some() {
                return Ok(());
            }
            self.on_disk(leftovers::set_aside_whole).await??;
        }
        let list = self.repository.project.worktree_list.lock().await;
        self.on_disk(Self::forget).await??;
        drop(list);
        Ok(self.on_disk(Self::unmark).await??)
    }

    async fn exists(&self) -> io::Result<bool> {
        self.on_disk(|it| it.files.folder.exists()).await
    }

    /// What `git worktree prune` does, for this worktree alone, and even if it is half made.
    fn forget(&self) -> anyhow::Result<()> {
        let place = fs::read_to_string(self.files.records.join("gitdir")).unwrap_or_default();
        let place = place.trim_end();
        ensure!(
            !self.files.records.join(place).is_file(),
            "the worktree was moved to {place}; move it back, or remove it"
        );
        unless_missing(fs::remove_dir_all(&self.files.records))
            .context("cannot tidy the git folder")
    }

    /// A `git` that was killed leaves these. No worker may be running here.
    fn clear_locks(&self) -> io::Result<()> {
        let branch = self
            .repository
            .project
            .git_folder
            .join(self.name.reference());
        for locked in [
            self.files.records.join("index"),
            self.files.records.join("HEAD"),
            branch,
        ] {
            if locked.with_extension("lock").exists() {
                fs::remove_file(locked.with_extension("lock"))?;
            }
        }
        Ok(())
    }

    pub(super) fn touch(&self) -> io::Result<()> {
        File::open(&self.files.folder)?.set_modified(SystemTime::now())
    }

    pub(super) fn is_idle_for(&self, time: Duration) -> bool {
        let used = fs::metadata(&self.files.folder).and_then(|folder| folder.modified());
        used.map_or(true, |used| used.elapsed().is_ok_and(|idle| idle >= time))
    }

    fn marker(&self) -> PathBuf {
        self.files.folder.with_extension(DISPOSABLE)
    }

    fn mark_disposable(&self) -> io::Result<()> {
        fs::write(self.marker(), "")?;
        self.sync_marker()
    }

    fn unmark(&self) -> io::Result<()> {
        unless_missing(fs::remove_file(self.marker()))?;
        self.sync_marker()
    }

    /// A marker that came back after a power cut would get real work deleted.
    fn sync_marker(&self) -> io::Result<()> {
        File::open(self.files.folder.parent().unwrap_or(&self.files.folder))?.sync_all()
    }
}
