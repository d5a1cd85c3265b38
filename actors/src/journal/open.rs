//! Taking ownership of a journal file, and bringing it to this version's format.

use std::{
    fs::{DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use rusqlite_migration::{M, Migrations};

use super::{
    READERS, SCANNERS,
    backup::write_copy,
    files::Files,
    lock,
    migrations::{self, FORMAT},
};

/// "onit" in ASCII. It tells a journal from any other SQLite file.
const APPLICATION_ID: i32 = 0x6f6e_6974;
/// Only a person with the `sqlite3` shell can hold a lock, so a long wait would not help.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const STATEMENTS_CACHED: usize = 96;
/// What 4,000 pages come to. SQLite cuts a longer log back to this when it starts it again.
pub(super) const USUAL_LOG_BYTES: u64 = 16 << 20;

/// Why a file cannot be used as the journal. The words are for the operator.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it is in use by another onit process")]
    InUse,
    #[error("it is locked by another program")]
    Locked,
    #[error("it is corrupt, or not an onit journal ({0}); restore a backup or move it aside")]
    Corrupt(String),
    #[error(
        "it was written by a newer version of onit (format {0}; this one reads up to {FORMAT})"
    )]
    TooNew(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl From<rusqlite::Error> for OpenError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                Self::Corrupt(error.to_string())
            }
            _ => Self::Other(error.to_string()),
        }
    }
}

pub(super) struct Opened {
    pub files: Files,
    pub lock_file: File,
    pub writer: Connection,
    pub readers: r2d2::Pool<SqliteConnectionManager>,
}

/// The file beside the journal whose name is the journal's, a dot and `suffix`.
pub fn sibling(journal: &Path, suffix: &str) -> PathBuf {
    journal.with_added_extension(suffix)
}

pub(super) fn open(path: &Path) -> Result<Opened, OpenError> {
    if let Some(folder) = path.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
    }
    // SQLite gives its other files the mode of this one.
    if !path.is_file() {
        lock::private_file(path)?;
    }
    let path = path.canonicalize()?;
    let (file, lock_file) = lock::acquire(&path)?;

    let mut writer = writer(&path)?;
    // Also proves that the file can be written.
    writer.pragma_update(None, "application_id", APPLICATION_ID)?;
    migrate(&mut writer, &path, &migrations::all())?;

    let manager = SqliteConnectionManager::file(&path)
        .with_flags(OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .with_init(prepare_reader);
    let readers = r2d2::Pool::builder()
        .max_size((READERS + SCANNERS) as u32)
        .test_on_check_out(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .build(manager)
        .map_err(|error| OpenError::Other(error.to_string()))?;
    Ok(Opened {
        files: Files::new(&path, file)?,
        lock_file,
        writer,
        readers,
    })
}

pub(super) fn writer(path: &Path) -> Result<Connection, OpenError> {
    let mut writer = Connection::open(path)?;
    prepare(&mut writer)?;
    check_format(&writer)?;
    writer.pragma_update(None, "journal_mode", "WAL")?;
    writer.pragma_update(None, "synchronous", "FULL")?;
    writer.pragma_update(None, "foreign_keys", true)?;
    // Or each large batch would spill its savepoints into a temporary file.
    writer.pragma_update(None, "temp_store", "MEMORY")?;
    // 8 MiB holds the upper levels of every index, even with millions of tasks.
    writer.pragma_update(None, "cache_size", -8192)?;
    // The same few pages change again and again, so rarer checkpoints write far less.
    writer.pragma_update(None, "wal_autocheckpoint", 4000)?;
    writer.pragma_update(None, "journal_size_limit", USUAL_LOG_BYTES as i64)?;
    Ok(writer)
}

/// Keeps a copy in the old format first, which is the way back to the older onit.
pub(super) fn migrate(
    writer: &mut Connection,
    path: &Path,
    migrations: &[M<'_>],
) -> Result<(), OpenError> {
    let format: u32 = writer.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format as usize == migrations.len() {
        return Ok(());
    }
    if format > 0 {
        let copy = sibling(path, &format!("format-{format}"));
        write_copy(writer, &copy).map_err(|error| {
            OpenError::Other(format!("it cannot be copied before its migration: {error}"))
        })?;
        log::info!(
            "migrating the journal; a copy of it is in {}",
            copy.display()
        );
    }
    // Rebuilding a table drops the old one, which must take no other rows with it.
    writer.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA temp_store = FILE")?;
    let migrated = Migrations::from_slice(migrations).to_latest(writer);
    writer.execute_batch("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")?;
    migrated.map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
        other => OpenError::Other(other.to_string()),
    })?;
    // The log is as large as all that was rewritten.
    Ok(writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
}

fn prepare(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(STATEMENTS_CACHED);
    // Or SQLite compiles some statements again for each new value of a parameter.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.busy_timeout(LOCK_TIMEOUT)
}

/// SQLite opens the write-ahead log at the first read, by when no descriptor may be left.
fn prepare_reader(connection: &mut Connection) -> rusqlite::Result<()> {
    prepare(connection)?;
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))
}

/// Refuses, before anything is written, a file that this version must not change.
pub(super) fn check_format(connection: &Connection) -> Result<(), OpenError> {
    let (application, format, tables): (i32, u32, u32) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    if format as usize > FORMAT {
        return Err(OpenError::TooNew(format));
    }
    if application != APPLICATION_ID && tables > 0 {
        return Err(OpenError::Corrupt(
            "it holds another program's tables".into(),
        ));
    }
    Ok(())
}
