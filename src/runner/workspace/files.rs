//! The files of a checkout, the user's or a worktree, as git sees them.
//!
//! Only plumbing is used. `git add` and `git status` would run git inside any repository that a
//! worker has nested there, under that repository's own configuration.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::{
    baseline::{Baseline, UNTRACKED},
    git::Git,
    unless_missing,
};

#[derive(Clone)]
pub struct Files {
    pub git: Git,
    pub folder: PathBuf,
    /// Where git keeps its `HEAD` and index.
    pub records: PathBuf,
    pub baseline_file: PathBuf,
}

impl Files {
    pub async fn baseline(&self) -> anyhow::Result<Baseline> {
        Baseline::read(&self.baseline_file).await
    }

    /// The paths that differ from the index, quoted as git reads them back.
    pub async fn changes(&self) -> anyhow::Result<Vec<String>> {
        let list = [
            "ls-files",
            "-t",
            "--modified",
            "--others",
            "--exclude-standard",
        ];
        let (listed, baseline) = (self.git.run(&list).await?, self.baseline().await?);
        let folder = self.folder.clone();
        let sift = move || {
            let is_no_work = |path| baseline.excludes(path) || is_placeholder(&folder.join(path));
            let tagged = listed.lines().filter_map(|line| line.split_once(' '));
            let work = tagged.filter(|(tag, path)| *tag != "?" || !is_no_work(*path));
            work.map(|(_, path)| path.into()).collect()
        };
        Ok(spawn_blocking(sift).await?)
    }

    /// The files of `copy` and `setup` that git does not ignore, and that a worker has written to.
    pub async fn edited_exclusions(&self) -> anyhow::Result<Vec<String>> {
        let baseline = self.baseline().await?;
        if baseline.is_empty() {
            return Ok(Vec::new());
        }
        let quoted = self.git.run(&UNTRACKED).await?;
        let plain = self.git.run(&[&UNTRACKED[..], &["-z"]].concat()).await?;
        let (folder, baseline_file) = (self.folder.clone(), self.baseline_file.clone());
        let sift = move || {
            let time = |path: &Path| fs::symlink_metadata(path).and_then(|it| it.modified()).ok();
            let ready = time(&baseline_file);
            let paths = quoted.lines().zip(plain.split('\0'));
            let edited = paths.filter(|(quoted, plain)| {
                baseline.excludes(quoted) && time(&folder.join(plain)) > ready
            });
            edited.map(|(_, plain)| plain.into()).collect()
        };
        Ok(spawn_blocking(sift).await?)
    }

    pub async fn stage_changes(&self) -> anyhow::Result<()> {
        // First, since a folder or a link may have taken the place of what is gone.
        let list = [
            "diff-files",
            "--name-only",
            "--diff-filter=D",
            "--ignore-submodules=all",
        ];
        self.unstage(&self.git.run(&list).await?).await?;
        let changes = self.changes().await?;
        if !changes.is_empty() {
            let stage = ["update-index", "--add", "--remove", "--replace", "--stdin"];
            self.git.feed(&stage, &changes.join("\n")).await?;
        }
        Ok(())
    }

    /// `paths` are lines of git's.
    pub async fn unstage(&self, paths: &str) -> anyhow::Result<()> {
        if !paths.is_empty() {
            let unstage = ["update-index", "--force-remove", "--stdin"];
            self.git.feed(&unstage, paths).await?;
        }
        Ok(())
    }

    /// A commit of the files as they are. It has those that `from` has, and new ones that are
    /// not ignored. No index or branch is touched.
    pub async fn snapshot(&self, from: &str) -> anyhow::Result<String> {
        let (scratch, _folder) = self.with_own_index().await?;
        scratch.git.run(&["read-tree", "--reset", from]).await?;
        scratch.stage_changes().await?;
        scratch.commit_of_index().await
    }

    /// `now`, less what a task has changed from `base` to `head`. Others have worked here since.
    pub async fn without_change(
        &self,
        now: &str,
        base: &str,
        head: &str,
    ) -> anyhow::Result<String> {
        let (scratch, _folder) = self.with_own_index().await?;
        scratch.git.run(&["read-tree", "--reset", now]).await?;
        let changed = self.git.run(&["diff-tree", "-r", base, head]).await?;
        // A line is `:MODE MODE OBJECT OBJECT STATUS<tab>PATH`, with the old mode and object first.
        let entries = changed.lines().filter_map(|line| {
            let (about, path) = line.strip_prefix(':')?.split_once('\t')?;
            let mut words = about.split(' ');
            Some(format!("{} {}\t{path}\n", words.next()?, words.nth(1)?))
        });
        let restore = ["update-index", "--index-info"];
        scratch
            .git
            .feed(&restore, &entries.collect::<String>())
            .await?;
        scratch.commit_of_index().await
    }

    /// `HEAD` if the index is the same, and otherwise a child of it that no branch holds.
    async fn commit_of_index(&self) -> anyhow::Result<String> {
        let (git, message) = (&self.git, "Snapshot of uncommitted files");
        let head = git.run(&["rev-parse", "HEAD"]).await?;
        match self.staged_tree().await? {
            Some(tree) => {
                git.run(&["commit-tree", &tree, "-p", &head, "-m", message])
                    .await
            }
            None => Ok(head),
        }
    }

    /// The index as a tree, if it differs from the last commit.
    pub async fn staged_tree(&self) -> anyhow::Result<Option<String>> {
        let staged = self.git.run(&["write-tree"]).await?;
        let committed = self.git.run(&["rev-parse", "HEAD^{tree}"]).await?;
        Ok((staged != committed).then_some(staged))
    }

    pub async fn current_branch(&self) -> anyhow::Result<Option<String>> {
        let head = self.git.ask(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        Ok(head.map(|it| it.trim_start_matches("refs/heads/").into()))
    }

    /// The index is a copy, by which git knows the files that it need not read.
    async fn with_own_index(&self) -> anyhow::Result<(Self, TempDir)> {
        let original = self.records.join("index");
        let copy = move || {
            let folder = tempfile::tempdir()?;
            unless_missing(copy_with_time(&original, &folder.path().join("index")))?;
            io::Result::Ok(folder)
        };
        let folder = spawn_blocking(copy).await??;
        let index = folder.path().join("index");
        let git = self.git.with_variable("GIT_INDEX_FILE", index.display());
        Ok((
            Self {
                git,
                ..self.clone()
            },
            folder,
        ))
    }
}

/// Git rereads a file that is as new as its index, so a copy must look no newer.
fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let time = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(time)
}

/// bubblewrap makes an empty, read-only file for each missing path that it guards. They are there
/// while a command runs, and stay if the agent is killed before it can remove them.
fn is_placeholder(path: &Path) -> bool {
    let file = fs::symlink_metadata(path);
    file.is_ok_and(|file| file.is_file() && file.len() == 0 && file.permissions().readonly())
}
