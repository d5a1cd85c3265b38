//! One conversation's worktree: making it, whatever state it was left in, and removing it.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{git::Git, leftovers, name::Name, project::Project};

/// A file with this extension stands beside a worktree while it is being made or removed.
/// The worktree then holds no work, and only then does onit delete it.
const DISPOSABLE: &str = "disposable";

#[derive(Clone)]
pub struct Worktree {
    pub(super) name: Name,
    pub(super) folder: PathBuf,
    /// Where git keeps this worktree's `HEAD` and index.
    pub(super) records: PathBuf,
    pub(super) git: Git,
    pub(super) committing: Arc<Mutex<()>>,
    pub(super) project: Arc<Project>,
}

impl Worktree {
    pub(super) fn new(project: Arc<Project>, parent: &Path, name: Name) -> Self {
        let folder = parent.join(name.as_str());
        let records = project.git_folder.join("worktrees").join(name.as_str());
        Self {
            git: project.git.in_worktree(&folder, &records),
            committing: Arc::default(),
            name,
            folder,
            records,
            project,
        }
    }

    /// Where the worker runs: this worktree's copy of the served folder.
    pub async fn directory(&self) -> anyhow::Result<PathBuf> {
        self.on_disk(Self::make_directory).await?
    }

    /// Does file work on a blocking thread. A stopped turn cannot cancel that, so later work waits
    /// for it: a marker that was written late would get the next turn's work deleted.
    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> io::Result<T> {
        let lock = self.project.file_work.clone().lock_owned().await;
        let worktree = self.clone();
        let job = spawn_blocking(move || {
            let _held_until_it_returns = lock;
            work(&worktree)
        });
        Ok(job.await?)
    }

    fn make_directory(&self) -> anyhow::Result<PathBuf> {
        let directory = self.folder.join(&self.project.subfolder);
        fs::create_dir_all(&directory)?;
        let directory = directory.canonicalize()?;
        ensure!(
            directory.starts_with(&self.folder),
            "a link leads out of the worktree {}",
            self.folder.display()
        );
        Ok(directory)
    }

    pub(super) async fn make_ready(&self) -> anyhow::Result<()> {
        self.recover().await?;
        if !self.exists().await? {
            self.on_disk(Self::mark_disposable).await??;
            self.project.add_worktree(&self.name, &self.folder).await?;
            self.on_disk(Self::unmark).await??;
        }
        Ok(self.on_disk(Self::touch).await??)
    }

    /// Removes the worktree once all that it holds is on its branch or set aside.
    pub(super) async fn remove(&self) -> anyhow::Result<()> {
        self.recover().await?;
        if self.exists().await? {
            self.commit("Save the work of an idle conversation").await?;
            leftovers::ensure_none_hidden(self).await?;
            leftovers::set_aside_ignored(self).await?;
            self.on_disk(Self::mark_disposable).await??;
            self.recover().await?;
        }
        self.project.drop_branch_if_merged(&self.name).await
    }

    /// Leaves a sound worktree or none, after a crash or an operator's changes.
    async fn recover(&self) -> anyhow::Result<()> {
        self.on_disk(Self::clear_locks).await??;
        if self.on_disk(|it| it.marker().exists()).await? {
            self.on_disk(|it| unless_missing(fs::remove_dir_all(&it.folder)))
                .await??;
        } else if self.exists().await? {
            let has_records = self.on_disk(|it| it.records.exists()).await?;
            if has_records && self.git.resolve("HEAD").await?.is_some() {
                return Ok(());
            }
            self.on_disk(leftovers::set_aside_whole).await??;
        }
        self.on_disk(Self::forget).await??;
        Ok(self.on_disk(Self::unmark).await??)
    }

    async fn exists(&self) -> io::Result<bool> {
        self.on_disk(|it| it.folder.exists()).await
    }

    /// What `git worktree prune` does, for this worktree alone, and even if it is half made.
    fn forget(&self) -> anyhow::Result<()> {
        let place = fs::read_to_string(self.records.join("gitdir")).unwrap_or_default();
        let place = place.trim_end();
        ensure!(
            !self.records.join(place).is_file(),
            "the worktree was moved to {place}; move it back, or remove it"
        );
        unless_missing(fs::remove_dir_all(&self.records)).context("cannot tidy the git folder")
    }

    /// A `git` that was killed leaves these. No worker may be running here.
    pub(super) fn clear_locks(&self) -> io::Result<()> {
        let branch = self.project.git_folder.join(self.name.reference());
        for locked in [
            self.records.join("index"),
            self.records.join("HEAD"),
            branch,
        ] {
            if locked.with_extension("lock").exists() {
                fs::remove_file(locked.with_extension("lock"))?;
            }
        }
        Ok(())
    }

    pub(super) fn touch(&self) -> io::Result<()> {
        File::open(&self.folder)?.set_modified(SystemTime::now())
    }

    pub(super) fn is_idle_for(&self, time: Duration) -> bool {
        let used = fs::metadata(&self.folder).and_then(|folder| folder.modified());
        used.map_or(true, |used| used.elapsed().is_ok_and(|idle| idle >= time))
    }

    fn marker(&self) -> PathBuf {
        self.folder.with_extension(DISPOSABLE)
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
        File::open(self.folder.parent().unwrap_or(&self.folder))?.sync_all()
    }
}

fn unless_missing(removal: io::Result<()>) -> io::Result<()> {
    match removal {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
