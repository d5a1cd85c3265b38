//! The log of a task's tool calls, which an operator can ask for. Nothing is decided from it.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Journal, JournalError, time};
use crate::model::{AttemptId, TaskId, ToolNote, ToolStatus};

/// The latest calls of each task.
const CALLS_KEPT: u32 = 1000;

/// One call, as far as it is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedCall {
    /// From 1 in each task.
    pub number: u32,
    /// It is higher than any other of the task's when the call is added or changed.
    pub revision: u32,
    pub at: Timestamp,
    pub tool: String,
    pub line: String,
    /// `None` while it runs, and if its agent never said how it ended.
    pub status: Option<ToolStatus>,
}

impl Journal {
    /// A note may come twice, and one that names no tool only adds to a call that is known.
    pub async fn log_tool(
        &self,
        task: TaskId,
        attempt: &AttemptId,
        note: ToolNote,
    ) -> Result<(), JournalError> {
        let id = format!("{attempt} {}", note.id);
        self.write(move |db| {
            let latest = "SELECT key, coalesce(max(number), 0), coalesce(max(revision), 0)
                FROM tasks LEFT JOIN tool_calls ON task = key WHERE tasks.id = ? GROUP BY key";
            let found = db.prepare_cached(latest)?.query_row([task], |row| <(i64, i64, i64)>::try_from(row));
            let Some((task, number, revision)) = found.optional()? else {
                return Ok(());
            };
            if let Some(tool) = note.tool {
                db.prepare_cached("INSERT OR IGNORE INTO tool_calls VALUES (?, ?, ?, 0, ?, ?, '', NULL)")?
                    .execute(params![task, id, number + 1, note.at.as_millisecond(), tool])?;
                db.prepare_cached("DELETE FROM tool_calls WHERE task = ?1 AND number <= (SELECT max(number) FROM tool_calls WHERE task = ?1) - ?2")?
                    .execute(params![task, CALLS_KEPT])?;
            }
            let update = "UPDATE tool_calls SET revision = ?, line = coalesce(?, line), failed = coalesce(?, failed)
                WHERE task = ? AND id = ?";
            let failed = note.status.map(|it| it == ToolStatus::Failed);
            db.prepare_cached(update)?.execute(params![revision + 1, note.line, failed, task, id]).map(drop)
        })
        .await
    }

    /// The calls that have changed since that revision, oldest first.
    pub async fn tool_log(
        &self,
        task: TaskId,
        after: u32,
    ) -> Result<Vec<LoggedCall>, JournalError> {
        let select = "SELECT tool_calls.* FROM tool_calls JOIN tasks ON key = task
            WHERE tasks.id = ? AND revision > ? ORDER BY number";
        self.read(move |db| {
            db.prepare_cached(select)?
                .query_map(params![task, after], |row| {
                    Ok(LoggedCall {
                        number: row.get("number")?,
                        revision: row.get("revision")?,
                        at: time(row, "at")?,
                        tool: row.get("tool")?,
                        line: row.get("line")?,
                        status: row.get::<_, Option<bool>>("failed")?.map(ToolStatus::of),
                    })
                })?
                .collect()
        })
        .await
    }
}
