//! Noticing that the journal's files were deleted or replaced.
//!
//! SQLite would go on writing to the files that it has open, and all of that would be lost.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
};

const WAL_FORMAT: u8 = 2;

/// The journal's file and its write-ahead log, as they were opened.
pub(super) struct Files {
    path: PathBuf,
    /// Open for as long as SQLite has it: closing any descriptor of a file drops all of its locks.
    file: File,
    identity: Identity,
    log_identity: Identity,
    /// The highest change counter that the file's header has shown.
    changes: AtomicU32,
}

/// The device and the inode.
type Identity = (u64, u64);

#[derive(Debug, thiserror::Error)]
pub(super) enum Loss {
    #[error("its file was deleted or moved while in use; put it back, or restart onit")]
    Deleted,
    #[error("its file was replaced while in use; restart onit")]
    Replaced,
    #[error("its -wal file was deleted or replaced while in use; restart onit")]
    Log,
    #[error("its files cannot be examined: {0}")]
    Unknown(#[from] io::Error),
}

impl Files {
    /// SQLite must have opened both by now.
    pub fn new(path: &Path, file: File) -> io::Result<Self> {
        let files = Self {
            identity: identity(&file.metadata()?),
            log_identity: identity(&fs::metadata(beside(path, "-wal"))?),
            path: path.into(),
            file,
            changes: AtomicU32::new(0),
        };
        files.was_overwritten()?;
        Ok(files)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log_bytes(&self) -> u64 {
        fs::metadata(beside(&self.path, "-wal")).map_or(0, |log| log.len())
    }

    pub fn check(&self) -> Result<(), Loss> {
        match identity_at(&self.path)? {
            None => Err(Loss::Deleted),
            Some(found) if found != self.identity || self.was_overwritten()? => Err(Loss::Replaced),
            Some(_) if !self.has_its_log()? => Err(Loss::Log),
            Some(_) => Ok(()),
        }
    }

    /// The next start would apply the log to the file that has taken the journal's place.
    pub fn set_log_aside(&self) -> io::Result<()> {
        if self.has_its_log()? {
            let aside = beside(&self.path, "-wal.replaced");
            fs::rename(beside(&self.path, "-wal"), aside)?;
            fs::remove_file(beside(&self.path, "-shm"))?;
        }
        Ok(())
    }

    fn has_its_log(&self) -> io::Result<bool> {
        Ok(identity_at(&beside(&self.path, "-wal"))? == Some(self.log_identity))
    }

    /// `cp` keeps the inode. But a backup is not in WAL mode, and an older copy has seen fewer changes.
    fn was_overwritten(&self) -> io::Result<bool> {
        let mut header = [0; 28];
        match self.file.read_exact_at(&mut header, 0) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(true),
            read => read?,
        }
        let [.., format, _, _, _, _, a, b, c, d] = header;
        let changes = u32::from_be_bytes([a, b, c, d]);
        Ok(format != WAL_FORMAT || changes < self.changes.fetch_max(changes, Ordering::Relaxed))
    }
}

/// One of SQLite's own files.
pub(super) fn beside(journal: &Path, suffix: &str) -> PathBuf {
    let mut name = journal.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn identity(file: &fs::Metadata) -> Identity {
    (file.dev(), file.ino())
}

fn identity_at(path: &Path) -> io::Result<Option<Identity>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => Ok(Some(identity(&found?))),
    }
}
