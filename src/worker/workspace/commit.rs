//! Putting a worker's changes on its branch, which a sandboxed agent cannot do itself.
//!
//! Only plumbing is used. `git add` and `git status` would run git inside any repository that the
//! worker has nested in the worktree, under that repository's own configuration.

use anyhow::{Context, ensure};

use super::Worktree;

const LIST_CHANGES: [&str; 4] = ["ls-files", "--modified", "--others", "--exclude-standard"];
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
}

impl Saved {
    pub fn append_to(&self, outcome: &mut String) {
        outcome.push_str("\n\nBranch: ");
        outcome.push_str(&self.branch);
        if !self.is_whole {
            outcome.push_str(" (some of the work is not on it, and remains in the worktree)");
        }
    }
}

impl Worktree {
    /// Commits what there is so far. The turn's answer stands even if that fails.
    pub async fn save(&self) -> Saved {
        let saved = self.commit("Save the work of a turn").await;
        if let Err(error) = &saved {
            log::warn!("work remains in {}: {error:#}", self.folder.display());
        }
        let branch = self.current_branch().await;
        Saved {
            branch: branch.unwrap_or_else(|_| self.name.branch()),
            is_whole: saved.is_ok(),
        }
    }

    /// The same, once the worker has ended.
    pub async fn save_after_turn(&self) -> Saved {
        // If either fails, so does the commit, which says why.
        let _ = (self.clear_locks(), self.touch());
        self.save().await
    }

    /// An error means that something is left uncommitted. It adds to no branch but its own.
    pub(super) async fn commit(&self, message: &str) -> anyhow::Result<()> {
        let _alone = self.committing.lock().await;
        let git = &self.git;
        if self.current_branch().await? != self.name.branch() {
            return self.ensure_all_committed().await;
        }
        let is_under_way = |record: &&str| self.records.join(record).exists();
        ensure!(
            !UNFINISHED_OPERATIONS.iter().any(is_under_way)
                && git.run(&["ls-files", "--unmerged"]).await?.is_empty(),
            "a merge or the like is unfinished"
        );
        let changes = git.run(&LIST_CHANGES).await?;
        if !changes.is_empty() {
            let stage = ["update-index", "--add", "--remove", "--replace", "--stdin"];
            git.feed(&stage, &changes).await?;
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

    async fn ensure_all_committed(&self) -> anyhow::Result<()> {
        ensure!(
            self.git.run(&LIST_CHANGES).await?.is_empty() && self.staged_tree().await?.is_none(),
            "it has changes on another branch, or a repository of its own inside"
        );
        Ok(())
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
