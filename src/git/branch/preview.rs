//! A task's change so far. Looking at it changes nothing.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use onit_actors::model::MAX_PATCH_BYTES;
use serde::{Deserialize, Serialize};

use super::{Branch, patch::diff};
use crate::git::{Git, Oid, Place, folders::remove_all, helper::Step, snapshot::Snapshot, store};

#[derive(Serialize, Deserialize)]
pub enum Preview {
    /// With the snapshot in this file.
    OpenTurn(Place, #[serde(with = "crate::base::os_path")] PathBuf),
    /// From one commit to the other. It waits for no other step.
    Saved(Place, Oid, Oid),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Diff {
    /// In base64, since a file need not be UTF-8.
    pub patch: String,
    /// Why it may not be all of the change.
    pub note: Option<String>,
}

impl Step for Preview {
    type Output = Diff;

    fn take(self) -> anyhow::Result<Diff> {
        match self {
            Self::Saved(place, base, head) => {
                let folder = place.branch_folder();
                ensure!(
                    folder.exists(),
                    "its branch has been merged or deleted, and is cleaned up"
                );
                Diff::between(&Git::at(&folder).with("GIT_DIR", &folder), &base, &head)
            }
            Self::OpenTurn(place, file) => {
                let (mut branch, snapshot) = (Branch::open(place)?, Snapshot::open(&file)?);
                remove_all(&branch.at.place.worktree().preview_file())?;
                if let Some(snapshot) = snapshot {
                    branch.try_on(snapshot)?;
                }
                Diff::between(&branch.at.git, &branch.state.patch_base, &branch.state.tip)
            }
        }
    }
}

impl Branch {
    /// Moves the tip and the patch's base as saving would, but only for this step.
    fn try_on(&mut self, snapshot: Snapshot) -> anyhow::Result<()> {
        if self.state.turn.as_ref().map(|it| it.id) != snapshot.header.turn {
            return Ok(());
        }
        let quarantine = self.at.bench.temporary.join("quarantine");
        store::borrow(&quarantine, &[&self.at.folder])?;
        self.at.git = self
            .at
            .git
            .with("GIT_OBJECT_DIRECTORY", quarantine.join("objects"));

        let git = &self.at.git;
        let header = snapshot.import(git, &quarantine)?;
        let (tree, _) = self
            .guard(&header.findings)
            .clean(&git.tree_of(&header.commit)?)?;
        self.state.tip = git.scratch_commit(&tree, &[&header.commit])?;
        let incoming = self.state.conflict.take().and_then(|it| it.incoming);
        self.leave_out_others_work(incoming)
    }
}

impl Diff {
    fn between(git: &Git, base: &Oid, head: &Oid) -> anyhow::Result<Self> {
        let mut patch =
            diff(git, &[base, head], MAX_PATCH_BYTES).context("cannot compare its commits")?;
        let is_cut = patch.len() as u64 > MAX_PATCH_BYTES;
        if is_cut {
            patch.truncate(memchr::memrchr(b'\n', &patch).map_or(0, |end| end + 1));
        }
        Ok(Self {
            patch: BASE64_STANDARD.encode(patch),
            note: is_cut
                .then(|| format!("Only the first {} MiB are shown.", MAX_PATCH_BYTES >> 20)),
        })
    }
}
