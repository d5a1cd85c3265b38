//! Bringing a worktree to where its branch stands. Edits that are not saved yet stay in it.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Opened, Plan, Position, Worktree, directory_in,
    scan::{Scan, copy_index},
};
use crate::{
    base::os_path,
    git::{Git, Oid, folders::remove_all, helper::Step, served::Refs},
};

/// A git that was killed leaves these. No worker is running.
const LOCKS: [&str; 4] = ["index.lock", "HEAD.lock", "packed-refs.lock", "config.lock"];
/// Of a merge, a rebase or the like.
const UNDER_WAY: [&str; 9] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub worktree: Worktree,
    pub plan: Plan,
}

/// Where the worker runs.
#[derive(Serialize, Deserialize)]
pub struct Directory(#[serde(with = "os_path")] pub PathBuf);

impl Step for Update {
    type Output = Directory;

    fn take(self) -> anyhow::Result<Directory> {
        let (mut opened, plan) = (self.worktree.open()?, self.plan);
        let git_folder = opened.at.git_folder();
        for lock in LOCKS
            .into_iter()
            .chain([&*format!("refs/heads/{}.lock", plan.branch)])
        {
            remove_all(&git_folder.join(lock))?;
        }
        opened.at.configure(&plan, &opened.record.private, "")?;
        opened.at.stand_in_for_remotes(&plan)?;
        opened.finish_checkout()?;
        let record = &mut opened.record;
        let saved = plan.seen.as_ref().filter(|seen| seen.turn == record.turn);
        let stays = match saved {
            Some(seen) => {
                record.tree = seen.tree.clone();
                record.suspects.clear();
                plan.resumes
            }
            None => record.position.as_ref() == Some(&plan.position),
        };
        record.branch = plan.branch;
        if !stays {
            opened.move_to(&plan.position, saved.is_some())?;
        }
        opened.update_refs(plan.refs)?;
        (opened.record.turn, opened.record.position) = (plan.turn, Some(plan.position));
        opened.store_record()?;
        directory_in(&opened.at.folder, &plan.subfolder).map(Directory)
    }
}

impl Opened {
    fn move_to(
        &mut self,
        Position { head, merge, files }: &Position,
        is_saved: bool,
    ) -> anyhow::Result<()> {
        let mut tree = self.git.tree_of(head)?;
        if self.record.tree != tree || merge.is_some() {
            let scan = self.scan()?;
            let mut wanted = tree.clone();
            if scan.tree != self.record.tree {
                let merged = self.git.merge(&self.record.tree, &scan.tree, &tree)?;
                self.record.suspects.extend(
                    merged
                        .conflicts
                        .into_iter()
                        .chain(scan.findings.suspects.clone()),
                );
                wanted = merged.tree;
            }
            self.record.tree = tree;
            self.check_out(&scan, &wanted)?;
            // It knows the files that need not be read again.
            let [draft, index] =
                ["index.lock", "index"].map(|name| self.at.git_folder().join(name));
            copy_index(&scan.index_folder.path().join("index"), &draft)?;
            fs::rename(draft, index)?;
            tree = wanted;
        }
        self.reset(head, is_saved)?;
        if let Some(merge) = merge {
            // Should the merge be cut off, this takes it back.
            self.record.checkout = Some((merge.clone(), tree));
            self.store_record()?;
            let output = self
                .git
                .call(&[
                    "merge",
                    "--no-commit",
                    "--no-ff",
                    "--allow-unrelated-histories",
                    merge,
                ])
                .output()?;
            // With 2 it has refused, since edits are in the way. The conflict then comes up again.
            if !matches!(output.status.code(), Some(0..=2)) {
                return Err(output.error("git merge"));
            }
            self.record.checkout = None;
        }
        if let Some(files) = files {
            self.record.tree = files.clone();
            self.check_out(&self.scan()?, files)?;
        }
        Ok(())
    }

    fn check_out(&mut self, scan: &Scan, tree: &Oid) -> anyhow::Result<()> {
        (self.record.turn, self.record.position) = (Uuid::nil(), None);
        self.record.checkout = Some((scan.tree.clone(), tree.clone()));
        self.store_record()?;
        read_tree(&scan.git, tree)?;
        self.record.checkout = None;
        Ok(())
    }

    /// One that was cut off has left files half written.
    fn finish_checkout(&mut self) -> anyhow::Result<()> {
        if let Some((from, to)) = self.record.checkout.take() {
            let (git, _index) = self.git.with_new_index()?;
            git.run(&["read-tree", &from])?;
            read_tree(&git, &to)?;
            self.git.run(&["read-tree", "--reset", &to])?;
        }
        Ok(())
    }

    /// Puts `HEAD` on the conversation's branch, and that and the index at this commit. The files stay.
    fn reset(&self, head: &Oid, is_saved: bool) -> anyhow::Result<()> {
        let (git, folder, own) = (
            &self.git,
            self.at.git_folder(),
            format!("refs/heads/{}", self.record.branch),
        );
        let current = fs::read_to_string(folder.join("HEAD")).unwrap_or_default();
        let current = current.trim().strip_prefix("ref: ");
        UNDER_WAY
            .iter()
            .try_for_each(|name| remove_all(&folder.join(name)))?;
        git.run(&["update-ref", &own, head])?;
        if current != Some(&own) {
            git.run(&["symbolic-ref", "HEAD", &own])?;
            // What the worker did on another branch is on this one now.
            if let Some(other) = current.filter(|it| is_saved && it.starts_with("refs/heads/")) {
                git.call(&[
                    "update-ref",
                    other,
                    self.record.refs.get(other).unwrap_or(head),
                ])
                .output()?;
            }
        }
        // The first keeps what git knows of unchanged files, and refuses one that is marked as such.
        let kept = git.run(&["read-tree", "--reset", head]);
        kept.or_else(|_| git.run(&["read-tree", head])).map(drop)
    }

    /// Only those that have moved, since the worker's own are among them.
    fn update_refs(&mut self, refs: Refs) -> anyhow::Result<()> {
        let current = fs::read_to_string(self.at.git_folder().join("HEAD")).unwrap_or_default();
        let is_free = |name: &&String| current.trim().strip_prefix("ref: ") != Some(name);
        let known = &self.record.refs;
        let deleted = known
            .keys()
            .filter(|name| !refs.contains_key(*name))
            .filter(is_free);
        let moved = refs
            .iter()
            .filter(|(name, commit)| known.get(*name) != Some(commit) && is_free(name));
        let deleted: Vec<_> = deleted.map(|name| format!("delete {name}")).collect();
        let (local, others): (Vec<_>, Vec<_>) = moved
            .map(|(name, commit)| format!("update {name} {commit}"))
            .partition(|it| it.starts_with("update refs/heads/"));
        for (lines, is_needed) in [(deleted, false), (local, false), (others, true)] {
            if !lines.is_empty() {
                let output = self
                    .git
                    .call(&["update-ref", "--no-deref", "--stdin"])
                    .lines(lines)
                    .output()?;
                // A branch of the worker's may be in the way of one of the user's.
                if is_needed && !output.status.success() {
                    return Err(output.error("git update-ref"));
                }
            }
        }
        self.record.refs = refs;
        Ok(())
    }
}

fn read_tree(git: &Git, tree: &Oid) -> anyhow::Result<()> {
    git.run(&[
        "read-tree",
        "--reset",
        "-u",
        "--no-recurse-submodules",
        tree,
    ])
    .map(drop)
}
