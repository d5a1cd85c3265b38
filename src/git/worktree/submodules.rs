//! Work inside a submodule, which no commit on the branch can hold.

use std::{fs, path::Path};

use onit_actors::model::Omission;

use super::{Opened, guarded, scan::parse_entry, share};
use crate::git::{
    Git, Oid,
    folders::entries,
    ids::{GitPath, fields},
    snapshot::Findings,
};

/// How a checked-out submodule stands.
struct Inside {
    has_edits: bool,
    /// Its `HEAD`, or the commit that the index names, is on none of its remotes.
    has_own_commits: bool,
    /// Its `HEAD` has moved on from the commit that the index names.
    is_ahead: bool,
}

impl Opened {
    /// Notes what would be lost. The answer is whether the index should name the submodule's `HEAD`.
    pub(super) fn look_into_submodule(
        &self,
        path: &GitPath,
        commit: &Oid,
        findings: &mut Findings,
    ) -> anyhow::Result<bool> {
        let inside = self.look(&self.at.folder.join(&**path), commit)?;
        if inside.has_edits || inside.has_own_commits {
            findings.left_out.push((path.clone(), Omission::Submodule));
        }
        findings
            .withheld
            .extend(inside.has_own_commits.then(|| path.clone()));
        Ok(inside.is_ahead && !inside.has_own_commits)
    }

    fn look(&self, folder: &Path, commit: &Oid) -> anyhow::Result<Inside> {
        let link = folder.join(".git").to_string_lossy().into_owned();
        let found = self
            .git
            .call(&["rev-parse", "--resolve-git-dir", &link])
            .output()?;
        if !found.status.success() {
            return Ok(Inside {
                has_edits: !entries(folder).is_empty(),
                has_own_commits: false,
                is_ahead: false,
            });
        }
        let (git_folder, common) = (
            GitPath::from_bytes(found.stdout.trim_ascii_end()),
            tempfile::tempdir()?,
        );
        share(&git_folder, common.path())?;
        fs::copy(self.at.control.join("config"), common.path().join("config"))?;
        let git = guarded(folder, &git_folder, common.path());
        let (head, named) = (git.commit("HEAD")?, git.commit(commit)?);
        let mut own = vec!["rev-list", "-1", "--branches"];
        own.extend(head.iter().chain(&named).map(|it| &**it));
        Ok(Inside {
            has_edits: head.is_none() || self.has_edits(&git, folder)?,
            has_own_commits: !git
                .run(&[&own[..], &["--not", "--remotes", "--tags"]].concat())?
                .is_empty(),
            is_ahead: match head.zip(named) {
                Some((head, named)) => head != named && git.is_ancestor(&named, &head)?,
                None => false,
            },
        })
    }

    fn has_edits(&self, git: &Git, folder: &Path) -> anyhow::Result<bool> {
        let unstaged = git
            .call(&["ls-files", "--modified", "--others", "--exclude-standard"])
            .bytes()?;
        let staged = git
            .call(&[
                "diff-index",
                "--cached",
                "--name-only",
                "--ignore-submodules=all",
                "HEAD",
            ])
            .bytes()?;
        if !unstaged.is_empty() || !staged.is_empty() {
            return Ok(true);
        }
        let listed = git.call(&["ls-files", "-z", "--stage"]).bytes()?;
        for (_, commit, path) in fields(&listed)
            .filter_map(parse_entry)
            .filter(|(mode, ..)| *mode == "160000")
        {
            let nested = folder.join(&*path);
            if !nested.is_symlink() && self.look(&nested, &commit)?.has_edits {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
