//! Putting a worker's changes on its branch, which a sandboxed agent cannot do itself.
//!
//! Only plumbing is used. `git add` and `git status` would run git inside any repository that the
//! worker has nested in the worktree, under that repository's own configuration.

use std::{fs, path::Path};

use anyhow::{Context, ensure};

use super::{Worktree, hidden};

/// Enough to say where to look, without burying the answer.
const MAX_PATHS_NAMED: usize = 5;
const UNFINISHED_OPERATIONS: [&str; 4] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
];

/// Where a turn's work is.
pub struct Saved {
    branch: String,
    is_whole: bool,
    /// The paths of what is not on the branch, as far as they are known.
    left_out: Vec<String>,
}

impl Saved {
    pub fn append_to(&self, outcome: &mut String) {
        outcome.push_str("\n\nBranch: ");
        outcome.push_str(&self.branch);
        if self.is_whole {
            return;
        }
        outcome.push_str(" (some of the work is not on it, and remains in the worktree");
        for (index, path) in self.left_out.iter().take(MAX_PATHS_NAMED).enumerate() {
            outcome.push_str(if index == 0 { ": " } else { ", " });
            outcome.push_str(&path.replace(char::is_control, " "));
        }
        if self.left_out.len() > MAX_PATHS_NAMED {
            outcome.push_str(" and more");
        }
        outcome.push(')');
    }
}

impl Worktree {
    /// Commits what there is so far. The turn's answer stands even if that fails.
    pub async fn save(&self) -> Saved {
        let saved = self.commit("Save the work of a turn").await;
        if let Err(error) = &saved {
            log::warn!("work remains in {}: {error:#}", self.folder.display());
        }
        let mut left_out = match saved {
            Ok(()) => Vec::new(),
            Err(_) => self.changes().await.unwrap_or_default(),
        };
        let hidden = hidden::work_in(self).await;
        let is_whole = saved.is_ok() && hidden.as_ref().is_ok_and(Vec::is_empty);
        left_out.extend(hidden.unwrap_or_default());
        left_out.sort();
        left_out.dedup();
        let branch = self.current_branch().await;
        Saved {
            branch: branch.unwrap_or_else(|_| self.name.branch()),
            is_whole,
            left_out,
        }
    }

    /// The same, once the worker has ended.
    pub async fn save_after_turn(&self) -> Saved {
        // If either fails, so does the commit, which says why.
        let _ = self.on_disk(|it| (it.clear_locks(), it.touch())).await;
        self.save().await
    }

    /// An error means that something is left uncommitted. It adds to no branch but its own.
    pub(super) async fn commit(&self, message: &str) -> anyhow::Result<()> {
        let _alone = self.committing.lock().await;
        let git = &self.git;
        if self.current_branch().await? != self.name.branch() {
            return self.ensure_all_committed().await;
        }

        ensure!(
            !self.on_disk(Self::has_unfinished_operation).await?
                && git.run(&["ls-files", "--unmerged"]).await?.is_empty(),
            "a merge or the like is unfinished"
        );
        let changes = self.changes().await?;
        if !changes.is_empty() {
            let stage = ["update-index", "--add", "--remove", "--replace", "--stdin"];
            git.feed(&stage, &changes.join("\n")).await?;
        }
        if let Some(tree) = self.staged_tree().await? {
            let parent = git.run(&["rev-parse", "HEAD"]).await?;
            let create = ["commit-tree", &tree, "-p", &parent, "-m", message];
            let commit = git.run(&create).await?;
            let advance = ["update-ref", &self.name.reference(), &commit, &parent];
            git.run(&advance).await?;
        }
        self.ensure_all_committed().await
    }

    fn has_unfinished_operation(&self) -> bool {
        let is_under_way = |record: &&str| self.records.join(record).exists();
        UNFINISHED_OPERATIONS.iter().any(is_under_way)
    }

    async fn ensure_all_committed(&self) -> anyhow::Result<()> {
        ensure!(
            self.changes().await?.is_empty() && self.staged_tree().await?.is_none(),
            "it has changes on another branch, or a repository of its own inside"
        );
        Ok(())
    }

    /// The paths that differ from the index, quoted as git reads them back.
    async fn changes(&self) -> anyhow::Result<Vec<String>> {
        let list = [
            "ls-files",
            "-t",
            "--modified",
            "--others",
            "--exclude-standard",
        ];
        let listed = self.git.run(&list).await?;
        Ok(self
            .on_disk(move |it| it.without_placeholders(&listed))
            .await?)
    }

    fn without_placeholders(&self, listed: &str) -> Vec<String> {
        let tagged = listed.lines().filter_map(|line| line.split_once(' '));
        let work =
            tagged.filter(|(tag, path)| *tag != "?" || !is_placeholder(&self.folder.join(path)));
        work.map(|(_, path)| path.into()).collect()
    }

    /// The index as a tree, if it differs from the last commit.
    async fn staged_tree(&self) -> anyhow::Result<Option<String>> {
        let staged = self.git.run(&["write-tree"]).await?;
        let committed = self.git.run(&["rev-parse", "HEAD^{tree}"]).await?;
        Ok((staged != committed).then_some(staged))
    }

    async fn current_branch(&self) -> anyhow::Result<String> {
        let head = self.git.ask(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        let head = head.context("it is on no branch")?;
        Ok(head.trim_start_matches("refs/heads/").into())
    }
}

/// bubblewrap makes an empty, read-only file for each missing path that it guards. They are there
/// while a command runs, and stay if the agent is killed before it can remove them.
fn is_placeholder(path: &Path) -> bool {
    let file = fs::symlink_metadata(path);
    file.is_ok_and(|file| file.is_file() && file.len() == 0 && file.permissions().readonly())
}
