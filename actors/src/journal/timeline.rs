//! Reading what has happened to a task.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::params;

use super::{Journal, JournalError, records, time};
use crate::{
    lifecycle::Note,
    model::{Kind, TaskId},
};

/// A note, and when it was made.
#[derive(Clone, Debug)]
pub struct Entry {
    pub at: Timestamp,
    pub note: Note,
}

impl Journal {
    /// A task's whole timeline, in which long texts and files are references.
    pub async fn timeline(&self, id: TaskId) -> Result<Vec<Entry>, JournalError> {
        self.scan(move |db| {
            db.prepare_cached("SELECT at, note FROM timeline JOIN tasks ON tasks.key = task WHERE id = ? ORDER BY timeline.key")?
                .query_map([id], |row| Ok(Entry { at: time(row, "at")?, note: records::decode_note(db, row.get_ref("note")?)? }))?
                .collect()
        })
        .await
    }

    /// The texts of the receipts and updates that were written for a task.
    pub async fn progress_texts(&self, id: TaskId) -> Result<HashSet<String>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT note ->> 'text' FROM timeline JOIN tasks ON tasks.key = task
                 WHERE id = ? AND note ->> 'kind' IN (?, ?)",
            )?
            .query_map(
                params![id, Kind::Receipt.to_string(), Kind::Update.to_string()],
                |row| row.get(0),
            )?
            .collect()
        })
        .await
    }
}
