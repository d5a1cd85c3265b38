//! Making and removing onit's own folders.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, openat};
use serde::de::DeserializeOwned;

pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Whatever is at this path, if anything is. Some tools make their folders read-only, as Go does.
pub fn remove_all(path: &Path) -> io::Result<()> {
    if !is_folder(path) {
        return unless_missing(fs::remove_file(path)).map(drop);
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    entries(path)
        .iter()
        .try_for_each(|entry| remove_all(entry))?;
    fs::remove_dir(path)
}

/// A link to one is none.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// None, if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.map(|entry| entry.path()).collect()
}

/// Every file and link at or below `path`, outside the folders that `is_skipped` names.
pub fn files_in(path: &Path, is_skipped: &impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    match fs::symlink_metadata(path) {
        Ok(found) if !found.is_dir() => vec![path.into()],
        Ok(_) if !is_skipped(path) => entries(path)
            .iter()
            .flat_map(|it| files_in(it, is_skipped))
            .collect(),
        _ => Vec::new(),
    }
}

/// Makes its folder too, and never writes through a link.
pub fn write(file: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    remove_all(file)?;
    fs::write(file, bytes)
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> anyhow::Result<Option<T>> {
    let bytes = unless_missing(fs::read(file))?;
    Ok(bytes
        .map(|bytes| serde_json::from_slice(&bytes))
        .transpose()?)
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Opens one name at a time, so that no link, even one made meanwhile, leads out of the folder.
pub fn open_below(folder: &Path, path: &Path, last: OFlags) -> io::Result<File> {
    let mut opened = File::open(folder)?;
    let mut steps = path
        .components()
        .filter(|it| *it != Component::CurDir)
        .peekable();
    while let Some(step) = steps.next() {
        let Component::Normal(name) = step else {
            return Err(rustix::io::Errno::LOOP.into());
        };
        let access = steps.peek().map_or(last, |_| OFlags::RDONLY);
        let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        opened = openat(&opened, name, flags, Mode::empty())?.into();
    }
    Ok(opened)
}

/// Those on the way from a folder, in which nothing is at work, to a path below it.
pub fn remove_links(folder: &Path, path: &Path) -> io::Result<()> {
    let mut way = folder.to_owned();
    for step in path.components() {
        way.push(step);
        if way.is_symlink() {
            return fs::remove_file(way);
        }
    }
    Ok(())
}
