//! Looking at a journal without owning or changing it.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{
    files::beside,
    is_in_use,
    open::{OpenError, check_format},
};

/// Whether the file is a sound journal that this version can use.
pub fn inspect(path: &Path) -> Result<(), OpenError> {
    let reader = open_to_read(path)?;
    let verdict: String = reader.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" {
        Ok(())
    } else {
        Err(OpenError::Corrupt(verdict))
    }
}

pub(super) fn open_to_read(path: &Path) -> Result<Connection, OpenError> {
    let path = path.canonicalize()?;
    // Even a reader would create the write-ahead log, unless it is told that there is no need.
    let is_at_rest = !beside(&path, "-wal").exists() && !is_in_use(&path);
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
    let reader = Connection::open_with_flags(
        format!("file:{escaped}?immutable={is_at_rest}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    check_format(&reader)?;
    Ok(reader)
}
