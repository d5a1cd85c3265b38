//! The files of removed worktrees that may be someone's work. Only what can be had again is ever deleted.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use jiff::Timestamp;

use super::{
    DataFolder, Place,
    folders::{create_private, entries, files_in, is_folder, remove_all},
};

/// Caches that do not say so with a `CACHEDIR.TAG`, as Cargo's and pytest's do.
const UNTAGGED_CACHES: [&str; 2] = ["node_modules", "__pycache__"];
/// The second marks a virtualenv, which works only where it was made.
const TAGS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub fn is_cache(folder: &Path) -> bool {
    TAGS.iter().any(|tag| folder.join(tag).is_file())
        || UNTAGGED_CACHES.iter().any(|name| folder.ends_with(name))
}

/// For a worktree that onit knows nothing of.
pub fn set_aside_whole(worktree: &Path) -> anyhow::Result<()> {
    relocate(worktree, &place_for(worktree))
}

pub fn set_aside(worktree: &Path, files: &[PathBuf]) -> anyhow::Result<()> {
    let place = place_for(worktree);
    files
        .iter()
        .try_for_each(|file| relocate(file, &place.join(file.strip_prefix(worktree)?)))
}

/// Deletes caches, exact copies of what `git.copy` brings, and folders with nothing in them.
pub fn tidy(place: &Place) -> io::Result<()> {
    let copied = place
        .config
        .copy
        .iter()
        .flat_map(|path| fs::canonicalize(place.served.join(path)));
    let copied = copied.flat_map(|path| files_in(&path, &is_cache));
    let copied: Vec<_> = copied
        .filter_map(|file| Some((size_of(&file)?, file)))
        .collect();
    let is_copy = |file: &Path| {
        let size = size_of(file);
        let mut same_size = copied.iter().filter(|(known, _)| Some(*known) == size);
        same_size.any(|(_, original)| {
            fs::read(original).is_ok_and(|bytes| fs::read(file).is_ok_and(|own| own == bytes))
        })
    };
    prune(&place.data.leftovers(), &is_copy)
}

fn prune(path: &Path, is_copy: &impl Fn(&Path) -> bool) -> io::Result<()> {
    let is_litter = match is_folder(path) {
        true if is_cache(path) => true,
        // An empty folder may mean something to a repository.
        true if path.ends_with(".git") => false,
        true => {
            entries(path)
                .iter()
                .try_for_each(|entry| prune(entry, is_copy))?;
            fs::read_dir(path)?.next().is_none()
        }
        false => is_copy(path),
    };
    if is_litter {
        make_writable(path.parent().unwrap_or(path))?;
        remove_all(path)?;
    }
    Ok(())
}

fn size_of(file: &Path) -> Option<u64> {
    Some(
        fs::symlink_metadata(file)
            .ok()
            .filter(fs::Metadata::is_file)?
            .len(),
    )
}

/// A new folder each time, so that nothing is overwritten.
fn place_for(worktree: &Path) -> PathBuf {
    let data = DataFolder(worktree.ancestors().nth(2).unwrap_or(worktree).into());
    let (name, time) = (
        worktree.file_name().unwrap_or_default(),
        Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ"),
    );
    data.leftovers().join(format!("{}-{time}", name.display()))
}

fn relocate(from: &Path, to: &Path) -> anyhow::Result<()> {
    make_writable(from.parent().unwrap_or(from))
        .and_then(|()| create_private(to.parent().unwrap_or(to)))
        .and_then(|()| fs::rename(from, to))
        .with_context(|| format!("cannot set {} aside", from.display()))
}

fn make_writable(folder: &Path) -> io::Result<()> {
    let mode = fs::metadata(folder)?.permissions().mode();
    fs::set_permissions(folder, Permissions::from_mode(mode | 0o700))
}
