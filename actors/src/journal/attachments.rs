//! JSON that a task keeps outside its record, under names of the binary's choosing.

use rusqlite::{OptionalExtension, params};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Journal, JournalError, Json};
use crate::model::TaskId;

impl Journal {
    /// Stores a value for as long as a task that is in the journal is kept.
    pub async fn attach(
        &self,
        task: TaskId,
        name: String,
        value: &impl Serialize,
    ) -> Result<(), JournalError> {
        let value = Json(json!(value));
        let replace =
            "INSERT OR REPLACE INTO attachments SELECT key, ?2, ?3 FROM tasks WHERE id = ?1";
        self.write(move |db| db.execute(replace, params![task, name, value]).map(drop))
            .await
    }

    /// A value that [`attach`](Self::attach) has stored.
    pub async fn attachment<T>(&self, task: TaskId, name: String) -> Result<Option<T>, JournalError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT value FROM attachments JOIN tasks ON key = task WHERE id = ? AND name = ?",
            )?
            .query_row(params![task, name], |row| {
                row.get(0).map(|Json(value)| value)
            })
            .optional()
        })
        .await
    }
}
