//! Hermes's usage, from its own database. Over ACP it leaves out sub-agents, compaction and a turn that is stopped.

use std::path::{Path, PathBuf};

use onit_actors::model::Usage;
use rusqlite::{Connection, OpenFlags, config::DbConfig};

pub struct Meter {
    file: PathBuf,
    /// Input, read from the cache, written to it, and output.
    start: [u64; 4],
}

impl Meter {
    /// It counts from now on.
    pub fn of(home: &Path) -> Self {
        let file = home.canonicalize().unwrap_or_default().join("state.db");
        Self {
            start: totals(&file).unwrap_or_default(),
            file,
        }
    }

    /// `None` while there is nothing to read.
    pub fn read(&self) -> Option<Usage> {
        let now = totals(&self.file)?;
        let [input, cached_tokens, cache_write_tokens, output_tokens] =
            std::array::from_fn(|index| now[index].saturating_sub(self.start[index]));
        let input_tokens = input
            .saturating_add(cached_tokens)
            .saturating_add(cache_write_tokens);
        Some(Usage {
            input_tokens,
            output_tokens,
            cached_tokens,
            cache_write_tokens,
            ..Usage::default()
        })
        .filter(|it| *it != Usage::default())
    }
}

/// The agent may have put a link, a pipe or an endless view there.
fn totals(file: &Path) -> Option<[u64; 4]> {
    file.symlink_metadata().ok().filter(|it| it.is_file())?;
    let db = Connection::open_with_flags(
        file,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW,
    )
    .ok()?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)
        .ok()?;
    let sums = "SELECT total(input_tokens), total(cache_read_tokens), total(cache_write_tokens), total(output_tokens) FROM session_model_usage";
    let sums: (f64, f64, f64, f64) = db.query_row(sums, [], |row| row.try_into()).ok()?;
    Some(<[f64; 4]>::from(sums).map(|it| it as u64))
}
