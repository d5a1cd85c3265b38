//! Push subscriptions. A task's events are their outbox, and each keeps its own place in it.

use onit_actors::{
    journal::Json,
    model::{CallerId, TaskId},
};
use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{InboxTask, Refusal, changes::Decision, events, rows, task::Header};

pub const MAX_PER_TASK: i64 = 16;

/// Where a caller wants a task's events posted. It is not `Debug`, since most of it is secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct PushTarget {
    pub id: String,
    pub url: Url,
    pub token: Option<String>,
    pub scheme: Option<String>,
    pub credentials: Option<String>,
    /// It was set by a client of A2A 0.3, which expects whole tasks.
    pub is_legacy: bool,
}

/// Names a subscription's place in its task's events. A replaced one gets a new key.
#[derive(Clone)]
pub struct PushCursor {
    pub key: i64,
    pub task: TaskId,
    pub caller: CallerId,
    pub url: Url,
}

pub enum Backlog {
    Due(Box<Due>),
    CaughtUp,
    /// It has sent the task's end, or has been deleted.
    Over,
}

pub struct Due {
    pub target: PushTarget,
    /// The task up to the event that is to be sent.
    pub task: InboxTask,
    /// Whether the task is sent, and not the event alone. Only then does `task` have the earlier ones.
    pub is_whole: bool,
}

/// Adds or replaces a subscription, which starts with the task as it stands.
pub fn subscribe(db: &Connection, task: &Header, target: &PushTarget) -> Result<()> {
    unsubscribe(db, task, &target.id)?;
    db.prepare_cached(
        "INSERT INTO inbox_pushes (task, id, target, first, next) VALUES (?1, ?2, ?3, ?4, ?4)",
    )?
    .execute(params![task.key, target.id, Json(target), task.events])
    .map(drop)
}

pub fn check_room(db: &Connection, task: &Header, target: &PushTarget) -> Decision<()> {
    let others: i64 = db
        .prepare_cached("SELECT count(*) FROM inbox_pushes WHERE task = ? AND id != ?")?
        .query_row(params![task.key, target.id], |row| row.get(0))?;
    Ok((others < MAX_PER_TASK)
        .then_some(())
        .ok_or(Refusal::TooManyPushes))
}

pub fn unsubscribe(db: &Connection, task: &Header, id: &str) -> Result<()> {
    db.prepare_cached("DELETE FROM inbox_pushes WHERE task = ? AND id = ?")?
        .execute(params![task.key, id])
        .map(drop)
}

pub fn targets(db: &Connection, task: &Header) -> Result<Vec<PushTarget>> {
    db.prepare_cached("SELECT target FROM inbox_pushes WHERE task = ? ORDER BY id")?
        .query_map([task.key], |row| row.get(0).map(|Json(target)| target))?
        .collect()
}

/// The cursors that came after the one with this key, oldest first.
pub fn cursors_after(db: &Connection, key: i64) -> Result<Vec<PushCursor>> {
    db.prepare_cached(
        "SELECT push.key, task.id, task.caller, push.target
         FROM inbox_pushes AS push JOIN inbox_tasks AS task ON task.key = push.task
         WHERE push.key > ? AND next IS NOT NULL ORDER BY push.key",
    )?
    .query_map([key], |row| {
        Ok(PushCursor {
            key: row.get(0)?,
            task: row.get(1)?,
            caller: row.get(2)?,
            url: row.get(3).map(|Json::<PushTarget>(target)| target.url)?,
        })
    })?
    .collect()
}

pub fn backlog(db: &Connection, cursor: &PushCursor) -> Result<Backlog> {
    let found: Option<(Json<PushTarget>, u32, u32)> = db
        .prepare_cached(
            "SELECT target, first, next FROM inbox_pushes WHERE key = ? AND next IS NOT NULL",
        )?
        .query_row([cursor.key], |row| row.try_into())
        .optional()?;
    let (Some((Json(target), first, next)), Some(task)) =
        (found, rows::live_header(db, &cursor.task)?)
    else {
        return Ok(Backlog::Over);
    };
    if task.events < next {
        return Ok(Backlog::CaughtUp);
    }
    let is_whole = next == first || target.is_legacy;
    let task = match is_whole {
        true => events::snapshot(db, task, Some(next), None)?,
        false => events::only(db, task, next)?,
    };
    Ok(Backlog::Due(Box::new(Due {
        target,
        task,
        is_whole,
    })))
}

/// Moves a cursor past the event that was due.
pub fn advance(db: &Connection, cursor: i64, was_last: bool) -> Result<()> {
    db.prepare_cached("UPDATE inbox_pushes SET next = iif(?, NULL, next + 1) WHERE key = ?")?
        .execute(params![was_last, cursor])
        .map(drop)
}
