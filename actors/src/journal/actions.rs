//! The record of what the operator has done.

use jiff::Timestamp;
use rusqlite::{Row, types::FromSqlError};
use serde::{
    Deserialize, Serialize,
    de::value::{Error, StrDeserializer},
};

use super::{Journal, JournalError, time};
use crate::model::TaskId;

/// One thing that the operator did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub at: Timestamp,
    pub action: ActionKind,
    pub task_id: Option<TaskId>,
    /// What else it concerned: a message, another task, an agent or a caller.
    pub subject: Option<String>,
    /// The operator's name. A signal has none.
    pub by: Option<String>,
}

/// The things that an operator can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Message,
    Cancel,
    Retry,
    Open,
    Pause,
    Resume,
    Reload,
    AddCaller,
    RotateCaller,
    RemoveCaller,
    ReuseCaller,
    AddOperator,
    RotateOperator,
    RemoveOperator,
}

display_as_serialized!(ActionKind);

impl Journal {
    /// Adds to the record. What it tells of is done whether or not this succeeds, so a failure is only logged.
    pub async fn record_action(
        &self,
        Action {
            at,
            action,
            task_id,
            subject,
            by,
        }: Action,
    ) {
        let insert =
            "INSERT INTO actions (at, action, task, subject, operator) VALUES (?, ?, ?, ?, ?)";
        let row = (
            at.as_millisecond(),
            action.to_string(),
            task_id,
            subject,
            by,
        );
        if let Err(error) = self.write(move |db| db.execute(insert, row)).await {
            log::error!("cannot record the operator's {action}: {error}");
        }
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
    let action = StrDeserializer::<Error>::new(row.get_ref("action")?.as_str()?);
    Ok(Action {
        at: time(row, "at")?,
        action: ActionKind::deserialize(action)
            .map_err(|error| FromSqlError::Other(error.into()))?,
        task_id: row.get("task")?,
        subject: row.get("subject")?,
        by: row.get("operator")?,
    })
}
