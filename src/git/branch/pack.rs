//! All that a worktree borrows, as one archive for a pod.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Branch;
use crate::git::{Hooks, Place, Worktree, folders::files_in, helper::Step, lfs};

const COPIES: &str = "copies";
const HOOKS: &str = "hooks";
const BRANCH: &str = "branch";
const STORE: &str = "store";

/// It writes the place's exchange file.
#[derive(Serialize, Deserialize)]
pub struct Pack {
    pub place: Place,
    /// For a check.
    pub hooks: Hooks,
}

impl Pack {
    /// The root of its hooks.
    pub fn hooks(unpacked: &Path) -> PathBuf {
        unpacked.join(HOOKS)
    }

    /// A worktree at `folder` that borrows from the archive, unpacked at `unpacked`, and the folder to copy from.
    pub fn worktree(folder: &Path, unpacked: &Path) -> (Worktree, PathBuf) {
        let (branch, store) = (unpacked.join(BRANCH), unpacked.join(STORE));
        (
            Worktree {
                folder: folder.into(),
                control: unpacked.join("worktree"),
                branch,
                store,
            },
            unpacked.join(COPIES),
        )
    }
}

impl Step for Pack {
    type Output = ();

    fn take(self) -> anyhow::Result<()> {
        let Branch { at, state } = Branch::open(self.place)?;
        let mut archive = tar::Builder::new(File::create(at.place.exchange_file())?);
        let mut contents = lfs::contents_in(&at.folder);
        if !lfs::contents_in(&at.store.folder).is_empty() && lfs::is_installed() {
            contents.extend(
                [
                    lfs::contents_of(&at.git, &state.tip)?,
                    lfs::contents_of(&at.git, &state.base)?,
                ]
                .into_iter()
                .flatten(),
            );
        }
        let _untouched = at.store.lock()?;
        for (name, folder) in [(BRANCH, &at.folder), (STORE, &at.store.folder)] {
            archive.append_dir(Path::new(name).join("objects"), folder)?;
            let objects = files_in(&folder.join("objects"), &|it| it.ends_with("info")).into_iter();
            let others = contents
                .iter()
                .map(|it| lfs::file_of(folder, it))
                .chain([folder.join("shallow")]);
            for file in objects.chain(others) {
                // One that is not there is a fetch's draft, or the other repository's.
                if let Ok(mut open) = File::open(&file) {
                    archive
                        .append_file(Path::new(name).join(file.strip_prefix(folder)?), &mut open)?;
                }
            }
        }
        for file in self.hooks.files() {
            archive.append_path_with_name(
                self.hooks.root.join(&*file),
                Path::new(HOOKS).join(&*file),
            )?;
        }
        archive.follow_symlinks(false);
        for name in &at.place.config.copy {
            let inside = Path::new(COPIES).join(name);
            // As on this machine, a link is followed only if it is itself what is named.
            let added = match at.place.served.join(name).canonicalize() {
                Ok(folder) if folder.is_dir() => archive.append_dir_all(inside, folder),
                Ok(file) => archive.append_path_with_name(file, inside),
                Err(_) => Ok(()),
            };
            added.with_context(|| at.place.agent.key("git.copy") + " failed")?;
        }
        Ok(archive.finish()?)
    }
}
