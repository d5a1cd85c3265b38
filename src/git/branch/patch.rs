//! The conversation's change since its last completed task, as a patch.

use std::fs::{self, File};

use onit_actors::model::{MAX_PATCH_BYTES, Omission};
use serde::{Deserialize, Serialize};

use super::Branch;
use crate::git::{
    Git, Oid, lfs,
    tree::{Changed, Entry},
};

/// Git holds a file in memory to compare it, and the patch of a larger one is seldom small.
const MAX_COMPARED_BYTES: u64 = 256 << 20;

/// The patch itself is in the place's exchange file, unless it is empty or too large.
#[derive(Default, Serialize, Deserialize)]
pub struct PatchFile {
    pub files: Vec<String>,
    pub is_too_large: bool,
    /// What is on the branch, and cannot be in a patch.
    pub left_out: Vec<(String, Omission)>,
}

impl Branch {
    pub(super) fn write_patch(&self, changes: Vec<Changed>) -> anyhow::Result<PatchFile> {
        let (submodules, files): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|it| it.old.is_submodule() || it.new.is_submodule());
        let bytes = match files.is_empty() {
            true => Some(Vec::new()),
            false => self.patch_of(&files)?,
        };
        fs::write(
            self.at.place.exchange_file(),
            bytes.as_deref().unwrap_or_default(),
        )?;
        Ok(PatchFile {
            files: files.iter().map(|it| it.path.to_string()).collect(),
            is_too_large: bytes.is_none(),
            left_out: submodules
                .iter()
                .map(|it| (it.path.to_string(), Omission::SubmoduleCommit))
                .collect(),
        })
    }

    /// `None` if it is too large.
    fn patch_of(&self, files: &[Changed]) -> anyhow::Result<Option<Vec<u8>>> {
        let sizes = self
            .at
            .git
            .sizes(files.iter().filter_map(|it| it.new.blob()))?;
        if sizes.values().any(|size| *size > MAX_COMPARED_BYTES) {
            return Ok(None);
        }
        let Some(tree) = self.with_lfs_contents(files)? else {
            return Ok(None);
        };
        let patch = diff(
            &self.at.git,
            &["--binary", "--full-index", &self.state.patch_base, &tree],
            MAX_PATCH_BYTES,
        )?;
        Ok(Some(patch).filter(|patch| patch.len() as u64 <= MAX_PATCH_BYTES))
    }

    /// The tip with each new LFS file's content in place of its pointer, since the caller could not
    /// get that. Git compares the caller's old file as a pointer, so that side stays.
    fn with_lfs_contents(&self, files: &[Changed]) -> anyhow::Result<Option<Oid>> {
        let (git, own) = (&self.at.git, lfs::contents_in(&self.at.folder));
        if own.is_empty() {
            return Ok(Some(self.state.tip.clone()));
        }
        let pointers = lfs::pointers(git, files.iter().filter_map(|it| it.new.blob()))?;
        let mut entries = Vec::new();
        for change in files {
            let Some(content) = pointers
                .get(&change.new.object)
                .filter(|it| own.contains(it))
            else {
                continue;
            };
            let file = File::open(lfs::file_of(&self.at.folder, content))?;
            if file.metadata()?.len() > MAX_COMPARED_BYTES {
                return Ok(None);
            }
            let object = git
                .call(&["hash-object", "-w", "--no-filters", "--stdin"])
                .reading(file)
                .oid()?;
            entries.push((
                &change.path,
                Entry {
                    object,
                    ..change.new.clone()
                },
            ));
        }
        git.edit_tree(
            &self.state.tip,
            entries.iter().map(|(path, entry)| (*path, entry)),
        )
        .map(Some)
    }
}

/// It is cut off one byte past the limit. Programs that settings name do not run.
pub(super) fn diff(git: &Git, arguments: &[&str], limit: u64) -> anyhow::Result<Vec<u8>> {
    let options = [
        "diff-tree",
        "-r",
        "--patch",
        "--find-renames",
        "--ignore-submodules=all",
        "--no-ext-diff",
        "--no-textconv",
    ];
    git.call(&[&options, arguments].concat()).bytes_up_to(limit)
}
