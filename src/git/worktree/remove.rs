//! Removing a worktree whose work is saved. What no commit holds may be work too, so it is set aside.

use std::path::PathBuf;

use onit_actors::model::Omission;
use serde::{Deserialize, Serialize};

use super::{Opened, Worktree, is_placeholder};
use crate::git::{
    Oid, folders::files_in, helper::Step, ids::GitPath, leftovers, snapshot::Findings,
};

/// For a worktree that is ready.
#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub worktree: Worktree,
    /// The commit that has its work, once there is one.
    pub saved: Option<Oid>,
}

#[derive(Serialize, Deserialize)]
pub struct Remove {
    pub worktree: Worktree,
    /// As a [`Survey`] has found them.
    pub unsaved: Vec<GitPath>,
}

impl Step for Survey {
    /// The files that the commit lacks, or why the worktree must stay.
    type Output = Result<Vec<GitPath>, String>;

    fn take(self) -> anyhow::Result<Self::Output> {
        let opened = self.worktree.open()?;
        let findings = opened.scan()?.findings;
        if let Some(reason) = opened.reason_to_keep(&findings)? {
            return Ok(Err(reason));
        }
        let files = self
            .saved
            .map(|it| opened.unsaved_files(&it, &findings))
            .transpose()?;
        Ok(Ok(files
            .iter()
            .flatten()
            .flat_map(|it| it.strip_prefix(&opened.at.folder))
            .map(GitPath::from)
            .collect()))
    }
}

impl Step for Remove {
    type Output = ();

    fn take(self) -> anyhow::Result<()> {
        let (worktree, top) = (&self.worktree, &self.worktree.folder);
        if worktree.is_ready() {
            let files = self.unsaved.iter().map(|path| top.join(&**path));
            // A filter may have had a say in the survey.
            let is_inside = |file: &PathBuf| {
                file.parent().is_some_and(|folder| {
                    folder.starts_with(top) && folder.canonicalize().is_ok_and(|it| it == folder)
                })
            };
            leftovers::set_aside(top, &Vec::from_iter(files.filter(is_inside)))?;
        } else if worktree.holds_work() {
            leftovers::set_aside_whole(top)?;
        }
        worktree.delete()
    }
}

impl Opened {
    fn reason_to_keep(&self, findings: &Findings) -> anyhow::Result<Option<String>> {
        let is_rebasing = ["rebase-merge", "rebase-apply"]
            .iter()
            .any(|it| self.at.git_folder().join(it).exists());
        if is_rebasing || !findings.unmerged.is_empty() {
            return Ok(Some("a merge is unfinished".into()));
        }
        if let Some((path, reason)) = findings
            .left_out
            .iter()
            .find(|(_, reason)| *reason != Omission::Private)
        {
            return Ok(Some(format!(
                "{:?} is not saved: {reason}",
                path.to_string()
            )));
        }
        let strays = self
            .git
            .commit("HEAD")?
            .map_or(Ok(Vec::new()), |head| self.strays(&head))?;
        Ok(strays
            .first()
            .map(|name| format!("{name:?} is not saved: {}", Omission::OtherBranch)))
    }

    /// But for those that can be made again.
    fn unsaved_files(&self, saved: &Oid, findings: &Findings) -> anyhow::Result<Vec<PathBuf>> {
        let (git, _index) = self.git.with_new_index()?;
        git.run(&["read-tree", saved])?;
        let others = GitPath::all_in(
            &git.call(&["ls-files", "-z", "--others", "--directory"])
                .bytes()?,
        );
        let top = &self.at.folder;
        let files = others
            .iter()
            .flat_map(|path| files_in(&top.join(&**path), &leftovers::is_cache));
        let is_private = |file: &PathBuf| {
            file.strip_prefix(top)
                .is_ok_and(|path| findings.private_root(path).is_some())
        };
        Ok(files
            .filter(|file| {
                !is_placeholder(file) && (!is_private(file) || self.record.is_touched(file))
            })
            .collect())
    }
}
