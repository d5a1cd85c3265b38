//! The record of what the operator has done.

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::Serialize;

use super::{Journal, JournalError, time};
use crate::model::TaskId;

/// One thing that the operator did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    pub at: Timestamp,
    /// A word such as `pause`.
    pub action: String,
    pub task_id: Option<TaskId>,
    /// What else it concerned: a message, another task, an agent or a caller.
    pub subject: Option<String>,
}

impl Journal {
    /// Adds to the record.
    pub async fn record_action(
        &self,
        at: Timestamp,
        action: &'static str,
        task: Option<TaskId>,
        subject: Option<String>,
    ) -> Result<(), JournalError> {
        let insert = "INSERT INTO actions (at, action, task, subject) VALUES (?, ?, ?, ?)";
        let at = at.as_millisecond();
        self.write(move |db| {
            db.execute(insert, params![at, action, task, subject])
                .map(drop)
        })
        .await
    }

    /// The latest, newest first.
    pub async fn actions(&self, limit: u32) -> Result<Vec<Action>, JournalError> {
        self.read(move |db| {
            db.prepare_cached("SELECT * FROM actions ORDER BY key DESC LIMIT ?")?
                .query_map([limit], read)?
                .collect()
        })
        .await
    }

    /// Those that concerned a task, oldest first.
    pub async fn actions_on(&self, task: TaskId) -> Result<Vec<Action>, JournalError> {
        self.read(move |db| {
            db.prepare_cached("SELECT * FROM actions WHERE task = ? ORDER BY key")?
                .query_map([task], read)?
                .collect()
        })
        .await
    }

    /// Deletes those from before then, unless their task is still kept.
    pub(crate) async fn prune_actions(&self, before: Timestamp) -> Result<usize, JournalError> {
        let delete =
            "DELETE FROM actions WHERE at < ? AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = task)";
        self.write(move |db| db.execute(delete, [before.as_millisecond()]))
            .await
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<Action> {
    Ok(Action {
        at: time(row, "at")?,
        action: row.get("action")?,
        task_id: row.get("task")?,
        subject: row.get("subject")?,
    })
}
