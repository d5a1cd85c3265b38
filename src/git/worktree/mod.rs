//! A conversation's worktree: a clone that borrows its objects, here or in a pod. All in it is the worker's.
//!
//! onit's git reads none of the clone's settings, which could name programs to run. It uses only
//! plumbing there, since `git add` and `git status` would run git in any repository nested inside.

mod configure;
mod create;
mod plan;
mod remove;
mod scan;
mod submodules;
mod take_snapshot;
mod update;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    create::Create,
    plan::{Plan, Position, Rules, Seen},
    remove::{Remove, Survey},
    take_snapshot::{Purpose, TakeSnapshot},
    update::{Directory, Update},
};
use super::{
    Git, Oid,
    folders::{self, is_folder, read_json, remove_all},
    ids::GitPath,
    served::Refs,
    store,
    workbench::Workbench,
};
use crate::{
    base::{os_path, secret_file::write_whole},
    sandbox::{Mount, Sandbox},
};

/// What git needs of a repository, beside its settings.
const SHARED: [&str; 6] = ["info", "logs", "objects", "packed-refs", "refs", "shallow"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Worktree {
    #[serde(with = "os_path")]
    pub folder: PathBuf,
    /// onit's own files about it, outside it.
    #[serde(with = "os_path")]
    pub control: PathBuf,
    /// The repositories that it borrows from.
    #[serde(with = "os_path")]
    pub branch: PathBuf,
    #[serde(with = "os_path")]
    pub store: PathBuf,
}

/// What onit has last done to a worktree.
#[derive(Serialize, Deserialize)]
struct Record {
    /// The turn that it is up to date for, or nil.
    turn: Uuid,
    branch: String,
    /// `None` while it is being moved.
    position: Option<Position>,
    /// Whatever its files have beyond this tree is not saved yet.
    tree: Oid,
    /// Files are being changed from one tree to the other.
    checkout: Option<(Oid, Oid)>,
    /// Those that it was given.
    refs: Refs,
    /// What `copy` and `setup` have added.
    private: BTreeSet<GitPath>,
    /// When they were done.
    ready_at: SystemTime,
    /// Where onit's own update has met a conflict.
    suspects: BTreeSet<GitPath>,
}

/// A worktree while one step has it.
struct Opened {
    at: Worktree,
    git: Git,
    record: Record,
    /// Not for a look at a worker that may be halfway through something.
    may_repair: bool,
    _bench: Workbench,
}

impl Worktree {
    pub fn snapshot_file(&self) -> PathBuf {
        self.control.join("snapshot")
    }

    pub fn preview_file(&self) -> PathBuf {
        self.control.join("preview")
    }

    /// With the objects that it borrows.
    pub fn add_to(&self, sandbox: &mut Sandbox, mount: Mount) {
        sandbox.add(&self.folder, mount);
        for repository in [&self.branch, &self.store] {
            ["objects", "lfs"]
                .iter()
                .for_each(|name| sandbox.add(repository.join(name), Mount::Read));
        }
    }

    /// Whether it needs no [`Create`].
    pub fn is_ready(&self) -> bool {
        self.holds_work() && self.record_file().exists()
    }

    /// Whether it is there, and neither half made nor half removed.
    pub fn holds_work(&self) -> bool {
        is_folder(&self.folder) && !self.disposable_mark().exists()
    }

    fn open(self) -> anyhow::Result<Opened> {
        self.open_with(true)
    }

    fn open_with(self, may_repair: bool) -> anyhow::Result<Opened> {
        let bench = Workbench::take(&self.branch, &self.control)?;
        let record = read_json(&self.record_file())?.filter(|_| self.holds_work());
        let record = record.context("the worktree is gone")?;
        let mut opened = Opened {
            git: self.git(),
            at: self,
            record,
            may_repair,
            _bench: bench,
        };
        opened.repair()?;
        Ok(opened)
    }

    fn git_folder(&self) -> PathBuf {
        self.folder.join(".git")
    }

    fn git(&self) -> Git {
        guarded(&self.folder, &self.git_folder(), &self.control)
    }

    fn record_file(&self) -> PathBuf {
        self.control.join("record.json")
    }

    fn write_record(&self, record: &Record) -> anyhow::Result<()> {
        write_whole(&self.record_file(), &serde_json::to_vec(record)?)
    }

    /// It stands beside a worktree while that is being made or removed. Only then does onit delete one.
    fn disposable_mark(&self) -> PathBuf {
        self.folder.with_extension("disposable")
    }

    fn set_disposable(&self, is_disposable: bool) -> anyhow::Result<()> {
        match is_disposable {
            true => folders::write(&self.disposable_mark(), "")?,
            false => remove_all(&self.disposable_mark())?,
        }
        // A mark that came back after a power cut would get real work deleted.
        Ok(File::open(self.folder.parent().unwrap_or(&self.folder))?.sync_all()?)
    }

    fn delete(&self) -> anyhow::Result<()> {
        self.set_disposable(true)?;
        remove_all(&self.record_file())?;
        remove_all(&self.folder)?;
        self.set_disposable(false)
    }

    /// Makes an empty repository in `folder`, and has onit's git use the one in the worktree.
    fn init(&self, folder: &Path, branch: &str, refs: &Refs) -> anyhow::Result<()> {
        for name in ["objects/pack", "refs/heads", "refs/tags", "info", "logs"] {
            fs::create_dir_all(folder.join(name))?;
        }
        folders::write(&folder.join("packed-refs"), store::packed(refs))?;
        folders::write(&folder.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        store::borrow(folder, &[&self.branch, &self.store])?;
        share(&self.git_folder(), &self.control)
    }
}

impl Record {
    fn new(branch: String, head: Oid, tree: Oid, refs: Refs) -> Self {
        Self {
            turn: Uuid::nil(),
            branch,
            position: Some(Position {
                head,
                merge: None,
                files: None,
            }),
            tree,
            checkout: None,
            refs,
            private: BTreeSet::new(),
            ready_at: SystemTime::now(),
            suspects: BTreeSet::new(),
        }
    }

    /// Whether the file has been written, or moved there, since `copy` and `setup` were done.
    fn is_touched(&self, file: &Path) -> bool {
        fs::symlink_metadata(file).is_ok_and(|found| changed_at(&found) > self.ready_at)
    }
}

impl Opened {
    fn store_record(&self) -> anyhow::Result<()> {
        self.at.write_record(&self.record)
    }

    /// The files are the work, whatever the worker has done to its repository.
    fn repair(&mut self) -> anyhow::Result<()> {
        let (at, folder) = (&self.at, self.at.git_folder());
        let is_whole = is_folder(&folder)
            && ["objects", "refs"]
                .iter()
                .all(|it| is_folder(&folder.join(it)));
        if !self.may_repair {
            let leads_elsewhere = folder.join("commondir").symlink_metadata().is_ok()
                || SHARED.iter().any(|it| folder.join(it).is_symlink());
            ensure!(
                is_whole && !leads_elsewhere,
                "its repository is damaged at present"
            );
            return store::borrow(&folder, &[&at.branch, &at.store]);
        }
        if is_whole {
            // Any of these could lead onit's git to another repository.
            remove_all(&folder.join("commondir"))?;
            for name in SHARED.iter().filter(|it| folder.join(it).is_symlink()) {
                remove_all(&folder.join(name))?;
            }
            fs::create_dir_all(folder.join("logs"))?;
            store::borrow(&folder, &[&at.branch, &at.store])?;
            if !at.control.join("config").exists()
                || self
                    .git
                    .call(&["rev-parse", "--git-dir"])
                    .output()?
                    .status
                    .success()
            {
                return Ok(());
            }
        }
        let head = self.record.position.as_ref().map(|it| it.head.clone());
        let head = head.context("the worktree has lost its repository")?;
        remove_all(&folder)?;
        self.record.refs.clear();
        at.init(
            &folder,
            &self.record.branch,
            &[(format!("refs/heads/{}", self.record.branch), head.clone())].into(),
        )?;
        self.git.run(&["read-tree", &head]).map(drop)
    }
}

/// A git for the checkout at `top` that takes its settings from `common`, and reaches no remote.
fn guarded(top: &Path, git_folder: &Path, common: &Path) -> Git {
    let git = Git::at(top)
        .configured_by(Path::new("/dev/null"))
        .with("GIT_ALLOW_PROTOCOL", "");
    git.with("GIT_DIR", git_folder)
        .with("GIT_WORK_TREE", top)
        .with("GIT_COMMON_DIR", common)
}

/// Makes `common` stand for the repository in `git_folder`, but for its settings.
fn share(git_folder: &Path, common: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(common)?;
    for name in SHARED {
        remove_all(&common.join(name))?;
        symlink(git_folder.join(name), common.join(name))?;
    }
    Ok(())
}

/// Where the worker runs: the worktree's copy of the served folder.
fn directory_in(top: &Path, subfolder: &Path) -> anyhow::Result<PathBuf> {
    let is_link = |step: &Path| top.join(step).is_symlink() && step != Path::new("");
    ensure!(
        !subfolder.ancestors().any(is_link),
        "a link leads out of the worktree {}",
        top.display()
    );
    let directory: PathBuf = top.join(subfolder).components().collect();
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

/// Unlike the time of its last write, no program can set it.
fn changed_at(file: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32)
}

/// bubblewrap makes an empty, read-only file for each missing path that it guards. They are there
/// while a command runs, and stay if the agent is killed before it can remove them.
fn is_placeholder(path: &Path) -> bool {
    let file = fs::symlink_metadata(path);
    file.is_ok_and(|file| file.is_file() && file.len() == 0 && file.permissions().readonly())
}
