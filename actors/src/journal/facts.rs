//! What onit has learned of its own set-up.

use rusqlite::OptionalExtension;

use super::{Journal, JournalError};

impl Journal {
    pub async fn fact(&self, name: String) -> Result<Option<String>, JournalError> {
        self.read(move |db| {
            let select = "SELECT value FROM facts WHERE name = ?";
            db.query_row(select, [name], |row| row.get(0)).optional()
        })
        .await
    }

    pub async fn save_fact(&self, name: String, value: String) -> Result<(), JournalError> {
        let replace = "INSERT OR REPLACE INTO facts VALUES (?, ?)";
        self.write(move |db| db.execute(replace, [name, value]).map(drop))
            .await
    }
}
