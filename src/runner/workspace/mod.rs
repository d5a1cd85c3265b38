//! A git worktree and a branch for each conversation, so that turns can run side by side.
//!
//! The branch is what lasts. Its worktree is made when a turn needs it, always at the same path,
//! by which agents find their conversations, and is removed once it has been idle for a while.

mod commit;
mod filters;
mod git;
mod hidden;
mod index;
mod leftovers;
mod name;
mod project;
mod worktree;

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Context;
use onit_actors::{lifecycle::Record, ports::Turn};
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};

use self::{git::Git, name::Name, project::Project};
pub use self::{git::REPOSITORY_VARIABLES, worktree::Worktree};
use crate::{base::Finding, runner::local::Hosts};

const FOLDER: &str = "worktrees";
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_hours(1);

pub struct Settings {
    /// The served folder, which must be in a git repository.
    pub served: PathBuf,
    /// The worktrees are made below it.
    pub data_folder: PathBuf,
    /// How long an unused worktree is kept.
    pub idle_limit: Duration,
}

pub struct Worktrees {
    project: Arc<Project>,
    folder: PathBuf,
    idle_limit: Duration,
    /// Those that turns hold. It stays locked while one is made or removed, since git cannot
    /// safely do two of those at once.
    in_use: Mutex<Vec<Weak<Worktree>>>,
    _ownership: File,
}

impl Worktrees {
    pub async fn open(settings: Settings, hosts: Hosts) -> anyhow::Result<Arc<Self>> {
        let project = Project::find(&settings.served, hosts).await;
        let project = project.context("cannot use worker.workspace = \"worktree\"")?;
        let folder = settings.data_folder.join(FOLDER);
        create_private(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let ownership = File::open(&folder)?;
        let owned = ownership.try_lock();
        owned.with_context(|| format!("another onit uses {}", folder.display()))?;
        Ok(Arc::new(Self {
            project: Arc::new(project),
            folder: folder.canonicalize()?,
            idle_limit: settings.idle_limit,
            in_use: Mutex::default(),
            _ownership: ownership,
        }))
    }

    /// The turn's worktree, which stays for as long as it is held.
    pub async fn enter(&self, turn: &Turn) -> anyhow::Result<Arc<Worktree>> {
        let name = Name::of(&self.project.served, &turn.caller.id, &turn.context);
        let worktree = Arc::new(self.named(name));
        let mut in_use = self.in_use.lock().await;
        let folder = self.folder.clone();
        spawn_blocking(move || create_private(&folder)).await??;
        worktree.make_ready().await?;
        in_use.retain(|held| held.strong_count() > 0);
        in_use.push(Arc::downgrade(&worktree));
        Ok(worktree)
    }

    /// The worktree of an attempt that is at work in it, and so must be left as it is.
    pub async fn rejoin(&self, task: &Record) -> Option<Arc<Worktree>> {
        let name = Name::of(&self.project.served, &task.caller.id, &task.context);
        let worktree = Some(Arc::new(self.named(name))).filter(|it| it.folder.exists())?;
        self.in_use.lock().await.push(Arc::downgrade(&worktree));
        Some(worktree)
    }

    pub async fn remove_idle_forever(self: Arc<Self>) {
        let idle = self.idle_limit;
        loop {
            let folder = self.folder.clone();
            let names = spawn_blocking(move || names_in(&folder)).await;
            for name in names.unwrap_or_default() {
                self.remove_if_idle(self.named(name), idle).await;
            }
            sleep(idle.min(LONGEST_SWEEP_INTERVAL)).await;
        }
    }

    async fn remove_if_idle(&self, worktree: Worktree, idle: Duration) {
        let in_use = self.in_use.lock().await;
        let mut held = in_use.iter().filter_map(Weak::upgrade);
        if held.any(|held| held.name == worktree.name) {
            return;
        }
        let is_idle = worktree.on_disk(move |it| it.is_idle_for(idle)).await;
        if !is_idle.unwrap_or(false) {
            return;
        }
        if let Err(error) = worktree.remove().await {
            log::warn!("keeping {}: {error:#}", worktree.folder.display());
            // Then it is tried, and reported, once in each idle period.
            let _ = worktree.on_disk(Worktree::touch).await;
        }
    }

    fn named(&self, name: Name) -> Worktree {
        Worktree::new(self.project.clone(), &self.folder, name)
    }
}

/// Looks at the repository and its worktrees without changing them. `slots` turns run at once.
pub async fn check(
    served: &Path,
    data_folder: &Path,
    slots: usize,
    hosts: Hosts,
) -> anyhow::Result<Vec<Finding>> {
    let project = Project::find(served, hosts.clone()).await?;
    let (folder, leftovers) = (
        data_folder.join(FOLDER),
        data_folder.join(leftovers::FOLDER),
    );
    let mut findings = vec![Finding::Good(format!(
        "turns run {} at a time, in worktrees under {} ({} at present)",
        slots,
        folder.display(),
        names_in(&folder).len()
    ))];
    findings.extend(filters::check(&Git::in_folder(&project.top, hosts)?).await?);
    if fs::read_dir(&leftovers).is_ok_and(|mut inside| inside.next().is_some()) {
        findings.push(Finding::warning(
            format!("{} holds files of removed worktrees", leftovers.display()),
            "take what you need, and delete the rest",
        ));
    }
    Ok(findings)
}

/// Of the worktrees there, half-made ones included.
fn names_in(folder: &Path) -> Vec<Name> {
    let mut paths: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .map(|entry| entry.path().with_extension(""))
        .collect();
    paths.sort();
    paths.dedup();
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    names.filter_map(Name::parse).collect()
}

fn create_private(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
