//! The inbox's SQL. Every statement goes by an index, so none slows down as tasks pile up.

use jiff::Timestamp;
use onit_actors::{
    journal::{Json, time},
    model::{CallerId, ContextId, MessageId, Role, TaskId, TaskState},
    ports::Listed,
};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::task::{Header, InboxEvent, InboxTask};

/// Small enough that a prune does not hold up the writes that share its commit.
const PRUNE_BATCH: i64 = 200;

/// What a retry of an event will be recognized by, besides its task and message id.
#[derive(Clone, Copy, Default)]
pub struct RetryKey<'a> {
    pub sender: Option<&'a CallerId>,
    pub serial: Option<u64>,
}

/// A caller's most recent message to a task.
pub struct Latest {
    pub id: MessageId,
    pub at: Timestamp,
    pub is_follow_up: bool,
}

pub fn header(db: &Connection, id: &TaskId) -> Result<Option<Header>> {
    db.prepare_cached("SELECT * FROM inbox_tasks WHERE id = ?")?
        .query_row([id], read_header)
        .optional()
}

/// The task with its events. A pruned one is as good as gone.
pub fn task(db: &Connection, id: &TaskId) -> Result<Option<InboxTask>> {
    let Some(header) = header(db, id)?.filter(|header| !header.pruned) else {
        return Ok(None);
    };
    let events = events(db, header.key, 0)?;
    Ok(Some(InboxTask { header, events }))
}

/// Another caller's task looks like a missing one.
pub fn own_header(db: &Connection, caller: &CallerId, id: &TaskId) -> Result<Option<Header>> {
    Ok(header(db, id)?.filter(|task| task.caller == *caller && !task.pruned))
}

/// A task's events, less the first `skipped`.
pub fn events(db: &Connection, task: i64, skipped: usize) -> Result<Vec<InboxEvent>> {
    db.prepare_cached("SELECT * FROM inbox_events WHERE task = ? ORDER BY key LIMIT -1 OFFSET ?")?
        .query_map([task, skipped as i64], read_event)?
        .collect()
}

pub fn event_count(db: &Connection, task: &Header) -> Result<usize> {
    db.prepare_cached("SELECT count(*) FROM inbox_events WHERE task = ?")?
        .query_row([task.key], |row| {
            row.get(0).map(|count: i64| count as usize)
        })
}

pub fn open_tasks(db: &Connection, caller: &CallerId) -> Result<u32> {
    db.prepare_cached(
        "SELECT count(*) FROM inbox_tasks INDEXED BY inbox_tasks_open
         WHERE caller = ? AND state IN ('submitted', 'working', 'input_required')",
    )?
    .query_row([caller], |row| row.get(0))
}

pub fn active(db: &Connection) -> Result<Vec<Listed>> {
    db.prepare_cached(
        "SELECT id, context, created_at FROM inbox_tasks
         WHERE state IN ('submitted', 'working') AND NOT pruned",
    )?
    .query_map([], |row| {
        Ok(Listed {
            created_at: time(row, "created_at")?,
            task: row.get("id")?,
            context: row.get("context")?,
        })
    })?
    .collect()
}

/// The task that took a message which its caller sent by A2A.
pub fn recipient(db: &Connection, sender: &CallerId, id: &MessageId) -> Result<Option<Header>> {
    db.prepare_cached(
        "SELECT * FROM inbox_tasks
         WHERE key = (SELECT task FROM inbox_events WHERE sender = ? AND message_id = ?)",
    )?
    .query_row(params![sender, id], read_header)
    .optional()
}

pub fn has_caller_message(db: &Connection, task: &Header, id: &MessageId) -> Result<bool> {
    db.prepare_cached(
        "SELECT 1 FROM inbox_events WHERE task = ? AND role = 'caller' AND message_id = ?",
    )?
    .exists(params![task.key, id])
}

pub fn has_reply(db: &Connection, task: &Header, serial: u64) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM inbox_events WHERE task = ? AND serial = ?")?
        .exists([task.key, serial.cast_signed()])
}

/// Every task starts with a caller's message, so only a pruned one gives an error.
pub fn latest_caller_message(db: &Connection, task: &Header) -> Result<Latest> {
    db.prepare_cached(
        "SELECT message_id, at, key > (SELECT min(key) FROM inbox_events WHERE task = ?1) AS later
         FROM inbox_events WHERE task = ?1 AND role = 'caller' ORDER BY key DESC LIMIT 1",
    )?
    .query_row([task.key], |row| {
        Ok(Latest {
            id: row.get("message_id")?,
            at: time(row, "at")?,
            is_follow_up: row.get("later")?,
        })
    })
}

pub fn create(
    db: &Connection,
    id: &TaskId,
    caller: &CallerId,
    context: &ContextId,
    now: Timestamp,
) -> Result<Header> {
    let state = TaskState::Submitted;
    let key = db
        .prepare_cached(
            "INSERT INTO inbox_tasks (id, caller, context, state, created_at, updated_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
        )?
        .insert(params![id, caller, context, state, now.as_millisecond()])?;
    Ok(Header {
        key,
        id: id.clone(),
        caller: caller.clone(),
        context: context.clone(),
        state,
        pruned: false,
    })
}

/// Records an event, and moves the task to the event's state.
pub fn append(
    db: &Connection,
    task: &Header,
    event: &InboxEvent,
    retry: RetryKey<'_>,
) -> Result<()> {
    let at = event.at.as_millisecond();
    let message = event.message.as_ref();
    db.prepare_cached(
        "INSERT INTO inbox_events (task, at, state, role, message_id, sender, serial, message, artifacts)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![
        task.key,
        at,
        event.state,
        message.map(|(role, _)| role_name(*role)),
        message.map(|(_, stored)| &stored.id),
        retry.sender,
        retry.serial.map(u64::cast_signed),
        message.map(|(_, stored)| Json(stored)),
        (!event.artifacts.is_empty()).then_some(Json(&event.artifacts)),
    ])?;
    // A task's first event changes nothing, and an update that did so would still rewrite its indexes.
    db.prepare_cached("UPDATE inbox_tasks SET state = ?1, updated_at = ?2 WHERE key = ?3 AND (state, updated_at) != (?1, ?2)")?
        .execute(params![event.state, at, task.key])
        .map(drop)
}

/// Drops the events of a batch of the tasks that ended before then, and counts the tasks.
pub fn prune(db: &Connection, before: Timestamp) -> Result<usize> {
    let tasks: Vec<i64> = db
        .prepare_cached(
            "UPDATE inbox_tasks SET pruned = 1 WHERE key IN (
                 SELECT key FROM inbox_tasks
                 WHERE state IN ('completed', 'failed', 'canceled', 'rejected')
                     AND updated_at < ? AND NOT pruned
                 LIMIT ?
             ) RETURNING key",
        )?
        .query_map([before.as_millisecond(), PRUNE_BATCH], |row| row.get(0))?
        .collect::<Result<_>>()?;
    for sql in [
        "DELETE FROM inbox_pushes WHERE task = ?",
        "DELETE FROM inbox_events WHERE task = ? AND sender IS NULL",
        // An A2A message's id stays, or a late retry would run as a new task.
        "UPDATE inbox_events SET message = NULL WHERE task = ?",
    ] {
        let mut statement = db.prepare_cached(sql)?;
        tasks
            .iter()
            .try_for_each(|task| statement.execute([task]).map(drop))?;
    }
    Ok(tasks.len())
}

pub fn read_header(row: &Row<'_>) -> Result<Header> {
    Ok(Header {
        key: row.get("key")?,
        id: row.get("id")?,
        caller: row.get("caller")?,
        context: row.get("context")?,
        state: row.get("state")?,
        pruned: row.get("pruned")?,
    })
}

fn read_event(row: &Row<'_>) -> Result<InboxEvent> {
    let role = match row.get_ref("role")?.as_str_or_null()? {
        Some("caller") => Role::Caller,
        _ => Role::Worker,
    };
    let message: Option<Json<_>> = row.get("message")?;
    let artifacts: Option<Json<_>> = row.get("artifacts")?;
    Ok(InboxEvent {
        at: time(row, "at")?,
        state: row.get("state")?,
        message: message.map(|Json(stored)| (role, stored)),
        artifacts: artifacts.map(|Json(all)| all).unwrap_or_default(),
    })
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Caller => "caller",
        Role::Worker => "worker",
    }
}
