//! What onit has learned of its own set-up.

use rusqlite::OptionalExtension;

use super::{Journal, JournalError};

impl Journal {
    /// A value that [`save_fact`](Self::save_fact) has stored.
    pub async fn fact(&self, name: String) -> Result<Option<String>, JournalError> {
        self.read(move |db| {
            let select = "SELECT value FROM facts WHERE name = ?";
            db.query_row(select, [name], |row| row.get(0)).optional()
        })
        .await
    }

    /// Stores a value under a name, in place of any earlier one.
    pub async fn save_fact(&self, name: String, value: String) -> Result<(), JournalError> {
        let replace = "INSERT OR REPLACE INTO facts VALUES (?, ?)";
        self.write(move |db| db.execute(replace, [name, value]).map(drop))
            .await
    }
}
