//! Writing a worktree's [snapshot](crate::git::snapshot).

use std::{
    fs::{self, File},
    io,
};

use onit_actors::model::Omission;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Opened, Worktree, scan::Scan};
use crate::git::{Oid, helper::Step, ids::GitPath, lfs, snapshot::Header};

/// It does nothing for a worktree that is gone, or was never ready.
#[derive(Serialize, Deserialize)]
pub struct TakeSnapshot {
    pub worktree: Worktree,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Saving,
    /// Without the worker's commits.
    SavingFiles,
    /// It goes to a file of its own, so that it can never be saved.
    Preview,
}

impl Step for TakeSnapshot {
    type Output = ();

    fn take(self) -> anyhow::Result<()> {
        if !self.worktree.is_ready() {
            return Ok(());
        }
        let opened = self.worktree.open_with(self.purpose != Purpose::Preview)?;
        let Some(position) = opened
            .record
            .position
            .as_ref()
            .filter(|_| !opened.record.turn.is_nil())
        else {
            return Ok(());
        };
        let mut header = opened.describe(opened.scan()?, &position.head)?;
        if self.purpose == Purpose::SavingFiles {
            header.commit = opened
                .git
                .scratch_commit(&header.commit, &[&position.head])?;
        }
        let mut file = NamedTempFile::new()?;
        header.write(&mut file)?;
        for (content, _) in &header.lfs {
            io::copy(
                &mut File::open(lfs::file_of(&opened.at.git_folder(), content))?,
                &mut file,
            )?;
        }
        let pack = opened
            .git
            .call(&["pack-objects", "--revs", "--local", "--quiet", "--stdout"]);
        let known = [&position.head]
            .into_iter()
            .chain(&position.merge)
            .chain(opened.record.refs.values());
        let revisions = known
            .map(|commit| format!("^{commit}"))
            .chain([header.commit.to_string()]);
        pack.lines(revisions)
            .writing(file.as_file().try_clone()?)
            .bytes()?;
        file.persist(match self.purpose {
            Purpose::Saving | Purpose::SavingFiles => opened.at.snapshot_file(),
            Purpose::Preview => opened.at.preview_file(),
        })?;
        Ok(())
    }
}

impl Opened {
    /// `start` is where the turn began.
    fn describe(
        &self,
        Scan {
            mut tree,
            mut findings,
            ..
        }: Scan,
        start: &Oid,
    ) -> anyhow::Result<Header> {
        let (git, folder) = (&self.git, self.at.git_folder());
        let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap_or_default();
        let rebased = ["rebase-merge", "rebase-apply"]
            .iter()
            .find_map(|it| Oid::parse(&read(&format!("{it}/orig-head"))).ok());
        findings.is_rebasing = rebased.is_some();
        let mut parents = vec![rebased.or(git.commit("HEAD")?).unwrap_or(start.clone())];
        parents.extend(
            read("MERGE_HEAD")
                .lines()
                .flat_map(Oid::parse)
                .filter(|_| !findings.is_rebasing),
        );
        let own_branch = format!("refs/heads/{}", self.record.branch);
        if read("HEAD").trim() != format!("ref: {own_branch}")
            && let ([head], Some(tip)) = (&parents[..], git.commit(&own_branch)?)
            && git.tree_of(head)? == tree
            && (self.record.refs.values().any(|it| it == head) || git.is_ancestor(head, &tip)?)
        {
            // It has left its branch only to look at another commit.
            findings.checked_out = Some(std::mem::replace(&mut tree, git.tree_of(&tip)?));
            parents = vec![tip];
        }
        if tree == self.record.tree {
            let strays = self.strays(&parents[0])?.into_iter();
            findings.left_out.extend(
                strays.map(|name| (GitPath::from_bytes(name.as_bytes()), Omission::OtherBranch)),
            );
        }
        let is_borrowed = |content: &Oid| {
            [&self.at.branch, &self.at.store]
                .iter()
                .any(|it| lfs::file_of(it, content).exists())
        };
        let contents = lfs::contents_in(&folder)
            .into_iter()
            .filter(|it| !is_borrowed(it));
        let with_size = |content: Oid| {
            Some((
                fs::metadata(lfs::file_of(&folder, &content)).ok()?.len(),
                content,
            ))
        };
        Ok(Header {
            turn: Some(self.record.turn),
            commit: git.scratch_commit(&tree, &Vec::from_iter(&parents))?,
            findings,
            lfs: contents
                .filter_map(with_size)
                .map(|(size, content)| (content, size))
                .collect(),
        })
    }

    /// The branches that the worker has committed to and left, and its stash.
    pub(super) fn strays(&self, head: &Oid) -> anyhow::Result<Vec<String>> {
        let list = [
            "for-each-ref",
            "--format=%(objectname) %(refname:short)",
            "--no-merged",
            head,
            "refs/heads",
            "refs/stash",
        ];
        let listed = self.git.run(&list)?;
        let is_given = |commit: &str| self.record.refs.values().any(|known| **known == *commit);
        let all = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(all
            .filter(|(commit, name)| !is_given(commit) && *name != self.record.branch)
            .map(|(_, name)| name.into())
            .collect())
    }
}
