//! One process owns a journal.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    thread,
    time::Duration,
};

use super::open::{OpenError, sibling};

/// The journal itself is locked too, since anyone may tidy away a lock file. Only Linux keeps
/// such a lock apart from SQLite's own.
const LOCKS_THE_JOURNAL: bool = cfg!(target_os = "linux");

/// Opens the journal and its lock file, which own it for as long as they stay open.
pub(super) fn acquire(path: &Path) -> Result<(File, File), OpenError> {
    let journal = File::open(path)?;
    if LOCKS_THE_JOURNAL {
        lock(&journal)?;
    }
    let lock_file = private_file(&sibling(path, "lock"))?;
    lock(&lock_file)?;
    Ok((journal, lock_file))
}

/// Whether an onit owns it at this moment.
pub fn is_in_use(path: &Path) -> bool {
    let is_locked = |path: &Path| {
        let file = File::open(path);
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    path.canonicalize().is_ok_and(|path| {
        is_locked(&sibling(&path, "lock")) || LOCKS_THE_JOURNAL && is_locked(&path)
    })
}

pub(super) fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600).open(path)
}

fn lock(file: &File) -> Result<(), OpenError> {
    // A command that only asks whether the journal is in use holds the lock for a moment too.
    let locked = file.try_lock().or_else(|_| {
        thread::sleep(Duration::from_millis(20));
        file.try_lock()
    });
    locked.map_err(|error| match error {
        TryLockError::WouldBlock => OpenError::InUse,
        TryLockError::Error(error) => error.into(),
    })
}
