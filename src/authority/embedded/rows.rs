//! The rows of the inbox's tasks, and the writing of their events. Every statement goes by an index, so none slows down as tasks pile up.

use jiff::Timestamp;
use onit_actors::{
    journal::{Json, time},
    model::{
        AgentName, Caller, CallerId, ContextId, Kind, Listed, MessageId, Role, TaskId, TaskState,
    },
};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{
    events,
    task::{Header, InboxEvent},
};

/// Small enough that a prune does not hold up the writes that share its commit.
const PRUNE_BATCH: i64 = 200;

/// What is kept of an event beside what callers see of it.
#[derive(Clone, Copy, Default)]
pub struct Labels<'a> {
    /// With the message's id, it marks a retry of an A2A message.
    pub sender: Option<&'a CallerId>,
    /// It marks a retry of a reply.
    pub serial: Option<u64>,
    pub kind: Option<Kind>,
    pub hops: u32,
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

/// A pruned task is as good as gone.
pub fn live_header(db: &Connection, id: &TaskId) -> Result<Option<Header>> {
    Ok(header(db, id)?.filter(|task| !task.pruned))
}

/// Another caller's task looks like a missing one, and so does one that was sent to another agent.
pub fn own_header(
    db: &Connection,
    agent: &AgentName,
    caller: &CallerId,
    id: &TaskId,
) -> Result<Option<Header>> {
    Ok(live_header(db, id)?.filter(|task| task.caller == *caller && task.agent == *agent))
}

/// Whether the actors know this id as another agent's, as they know the tasks at Inkbox.
pub fn is_held_elsewhere(db: &Connection, agent: &AgentName, id: &TaskId) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND agent != ?")?
        .exists(params![id, agent])
}

pub fn has_active_task(
    db: &Connection,
    agent: &AgentName,
    caller: &CallerId,
    context: &ContextId,
) -> Result<bool> {
    db.prepare_cached(
        "SELECT 1 FROM inbox_tasks INDEXED BY inbox_tasks_context
         WHERE context = ? AND caller = ? AND agent = ? AND state IN ('submitted', 'working')
           AND NOT pruned",
    )?
    .exists(params![context, caller, agent])
}

pub fn open_tasks(db: &Connection, agent: &AgentName, caller: &CallerId) -> Result<u32> {
    db.prepare_cached(
        "SELECT count(*) FROM inbox_tasks INDEXED BY inbox_tasks_open
         WHERE agent = ? AND caller = ? AND state IN ('submitted', 'working', 'input_required')",
    )?
    .query_row(params![agent, caller], |row| row.get(0))
}

pub fn active(db: &Connection, agent: &AgentName) -> Result<Vec<Listed>> {
    db.prepare_cached(
        "SELECT id, context, created_at FROM inbox_tasks INDEXED BY inbox_tasks_open
         WHERE agent = ? AND state IN ('submitted', 'working', 'input_required')
           AND state != 'input_required'",
    )?
    .query_map([agent], |row| {
        Ok(Listed {
            created_at: time(row, "created_at")?,
            task: row.get("id")?,
            context: row.get("context")?,
        })
    })?
    .collect()
}

/// The task that took a message which its caller sent by A2A.
pub fn recipient(
    db: &Connection,
    agent: &AgentName,
    sender: &CallerId,
    id: &MessageId,
) -> Result<Option<Header>> {
    db.prepare_cached(
        "SELECT * FROM inbox_tasks
         WHERE key = (
             SELECT task FROM inbox_events WHERE sender = ? AND message_id = ? AND agent = ?)",
    )?
    .query_row(params![sender, id, agent], read_header)
    .optional()
}

pub fn has_caller_message(db: &Connection, task: &Header, id: &MessageId) -> Result<bool> {
    let first = "SELECT 1 FROM inbox_events WHERE task = ? AND position = 1 AND message_id = ?";
    Ok(db.prepare_cached(first)?.exists(params![task.key, id])?
        || events::follow_up(db, task, id)?.is_some())
}

/// Replies are sent one at a time, so only the last one can be retried.
pub fn has_reply(db: &Connection, task: &Header, serial: u64) -> Result<bool> {
    db.prepare_cached(
        "SELECT 1 WHERE ?2 = (SELECT serial FROM inbox_events
         WHERE task = ?1 AND serial IS NOT NULL ORDER BY position DESC LIMIT 1)",
    )?
    .exists([task.key, serial.cast_signed()])
}

/// Whether the task's last event is a request for approval, whose turn is still at work.
pub fn shows_approval(db: &Connection, task: &Header) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM inbox_events WHERE task = ? AND position = ? AND kind = ?")?
        .exists(params![
            task.key,
            task.events,
            Kind::ApprovalRequest.to_string()
        ])
}

/// Every task starts with a caller's message, so only a pruned one gives an error.
pub fn latest_caller_message(db: &Connection, task: &Header) -> Result<Latest> {
    db.prepare_cached("SELECT message_id, at FROM inbox_events WHERE task = ? AND position = ?")?
        .query_row(params![task.key, task.latest_caller], |row| {
            Ok(Latest {
                id: row.get("message_id")?,
                at: time(row, "at")?,
                is_follow_up: task.latest_caller > 1,
            })
        })
}

/// The row is written as it will be once its first event is appended.
pub fn create(
    db: &Connection,
    id: &TaskId,
    agent: &AgentName,
    caller: &Caller,
    context: &ContextId,
    now: Timestamp,
) -> Result<Header> {
    let state = TaskState::Submitted;
    let handle = Some(caller.handle.clone()).filter(|it| it != caller.id.as_str());
    let key = db
        .prepare_cached(
            "INSERT INTO inbox_tasks (id, caller, context, state, created_at, updated_at, agent, handle)
             VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, ?7)",
        )?
        .insert(params![id, caller.id, context, state, now.as_millisecond(), agent, handle])?;
    Ok(Header {
        key,
        id: id.clone(),
        agent: agent.clone(),
        caller: caller.id.clone(),
        handle,
        context: context.clone(),
        state,
        pruned: false,
        events: 0,
        latest_caller: 0,
        hops: 0,
    })
}

/// Records an event, and moves the task to the event's state.
pub fn append(
    db: &Connection,
    task: &Header,
    event: &InboxEvent,
    labels: Labels<'_>,
) -> Result<()> {
    let at = event.at.as_millisecond();
    let message = event.message.as_ref();
    db.prepare_cached(
        "INSERT INTO inbox_events (task, at, state, role, message_id, sender, serial, message, artifacts, position, kind,
              agent)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![
        task.key,
        at,
        event.state,
        message.map(|(role, _)| role_name(*role)),
        message.map(|(_, stored)| &stored.id),
        labels.sender,
        labels.serial.map(u64::cast_signed),
        message.map(|(_, stored)| Json(stored)),
        (!event.artifacts.is_empty()).then_some(Json(&event.artifacts)),
        event.position,
        labels.kind.map(|kind| kind.to_string()), task.agent,
    ])?;
    if event.position == 1 && labels.hops == 0 {
        return Ok(());
    }
    let latest_caller = match message {
        Some((Role::Caller, _)) => event.position,
        _ => task.latest_caller,
    };
    let hops = task.hops.max(labels.hops);
    db.prepare_cached(
        "UPDATE inbox_tasks SET state = ?, updated_at = ?, events = ?, latest_caller = ?, hops = ? WHERE key = ?",
    )?
    .execute(params![event.state, at, event.position, latest_caller, hops, task.key])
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
        agent: row.get("agent")?,
        caller: row.get("caller")?,
        handle: row.get("handle")?,
        context: row.get("context")?,
        state: row.get("state")?,
        pruned: row.get("pruned")?,
        events: row.get("events")?,
        latest_caller: row.get("latest_caller")?,
        hops: row.get("hops")?,
    })
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Caller => "caller",
        Role::Worker => "worker",
    }
}

/// The delegated tasks that ask a question of a task which has ended. A delegator that is not known
/// has been deleted, or has yet to journal its call, so those count only if they asked before `long_ago`.
pub fn orphaned_questions(db: &Connection, long_ago: Timestamp) -> Result<Vec<Header>> {
    let ids: Vec<TaskId> = db.prepare_cached(
        "SELECT id FROM inbox_tasks AS asking
         WHERE state = 'input_required' AND NOT pruned AND caller GLOB 'agent:*' AND handle IS NOT NULL
           AND coalesce(
             (SELECT min(state IN ('completed', 'failed', 'canceled')) FROM delegations JOIN tasks ON tasks.key = task
              WHERE peer_task = asking.id),
             updated_at < ?)",
)?.query_map([long_ago.as_millisecond()], |row| row.get(0))?.collect::<Result<_>>()?;
    ids.iter()
        .filter_map(|id| header(db, id).transpose())
        .collect()
}
