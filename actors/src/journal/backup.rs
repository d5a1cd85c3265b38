//! Copying a journal, even while it is being written.

use std::{
    fs::{self, File, OpenOptions},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use rusqlite::Connection;

use super::{
    inspect::open_to_read,
    open::{OpenError, sibling},
};

/// Writes the journal as it stands at one moment to a new private file.
pub fn back_up(journal: &Path, copy: &Path) -> Result<(), OpenError> {
    if copy.exists() {
        return Err(OpenError::Other(
            "that file exists, and is never replaced".into(),
        ));
    }
    write_copy(&open_to_read(journal)?, copy)
}

/// The copy gets its name only once it is whole.
pub(super) fn write_copy(journal: &Connection, copy: &Path) -> Result<(), OpenError> {
    // An absolute path cannot be taken for one of SQLite's URIs.
    let draft = std::path::absolute(sibling(copy, "partial"))?;
    // One that a crash left behind may have any mode, or be a link.
    let _ = fs::remove_file(&draft);
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    let name = draft.as_os_str().as_encoded_bytes();
    if let Err(error) = journal.execute("VACUUM INTO CAST(? AS TEXT)", [name]) {
        fs::remove_file(&draft)?;
        return Err(error.into());
    }
    file.sync_all()?;
    fs::rename(&draft, copy)?;
    Ok(File::open(draft.parent().unwrap_or(&draft))?.sync_all()?)
}
