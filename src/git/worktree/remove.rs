//! Removing a worktree whose work is saved. What no commit holds may be work too, so it is set aside.

use std::path::PathBuf;

use onit_actors::model::Omission;
use serde::{Deserialize, Serialize};

use super::{Opened, Worktree, is_placeholder};
use crate::git::{
    Oid, folders::files_in, helper::Step, ids::GitPath, leftovers, snapshot::Findings,
};

#[derive(Serialize, Deserialize)]
pub struct Remove {
    pub worktree: Worktree,
    /// The commit that has its work. Without one, nothing is removed.
    pub saved: Option<Oid>,
}

impl Step for Remove {
    /// Why it stays, if it does.
    type Output = Option<String>;

    fn take(self) -> anyhow::Result<Option<String>> {
        let worktree = &self.worktree;
        if worktree.is_ready() {
            let opened = worktree.clone().open()?;
            let findings = opened.scan()?.findings;
            let reason = opened.reason_to_keep(&findings)?;
            let Some(saved) = self.saved.as_ref().filter(|_| reason.is_none()) else {
                return Ok(reason);
            };
            leftovers::set_aside(&worktree.folder, &opened.unsaved_files(saved, &findings)?)?;
        } else if self.saved.is_none() {
            return Ok(None);
        } else if worktree.holds_work() {
            leftovers::set_aside_whole(&worktree.folder)?;
        }
        worktree.delete().map(|()| None)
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
