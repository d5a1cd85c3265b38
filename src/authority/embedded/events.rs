//! Reading a task's events. Each reader takes only those that it shows, however many there are.

use onit_actors::{
    journal::{Json, time},
    model::{Kind, MessageId, Role, Window},
};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde_json::json;

use super::task::{Header, InboxEvent, InboxTask};

/// In this order, for [`read`].
const SELECT: &str = "SELECT position, at, state, role, message, artifacts FROM inbox_events";
/// The terms of the partial indexes.
const FOLLOW_UPS: &str = "role = 'caller' AND position > 1";

/// A task as it stood at one of its events, with all its artifacts and this many of its messages.
pub fn snapshot(
    db: &Connection,
    header: Header,
    position: Option<u32>,
    messages: Option<usize>,
) -> Result<InboxTask> {
    let last = position.unwrap_or(header.events);
    // The last event may be a cancellation, which has no message.
    let wanted = messages.and_then(|count| u32::try_from(count).ok()?.checked_add(1));
    let skipped = last.saturating_sub(wanted.unwrap_or(last));
    let mut events = match skipped {
        0 => Vec::new(),
        _ => select(
            db,
            "artifacts IS NOT NULL AND position <= ?",
            &header,
            skipped,
        )?,
    };
    events.extend(after(db, &header, skipped, last - skipped)?);
    Ok(ending_with(header, events))
}

/// A task as it stood at one of its events, with that event alone.
pub fn only(db: &Connection, header: Header, position: u32) -> Result<InboxTask> {
    let events = after(db, &header, position - 1, 1)?;
    Ok(ending_with(header, events))
}

/// Up to `limit` of the events that follow a position.
pub fn after(db: &Connection, task: &Header, position: u32, limit: u32) -> Result<Vec<InboxEvent>> {
    let sql = format!("{SELECT} WHERE task = ? AND position > ? ORDER BY position LIMIT ?");
    db.prepare_cached(&sql)?
        .query_map(params![task.key, position, limit], read)?
        .collect()
}

/// Every event but those in onit's own words.
pub fn dialogue(db: &Connection, task: &Header) -> Result<Vec<InboxEvent>> {
    let own = json!([Kind::Receipt, Kind::Update, Kind::ApprovalRequest]);
    let others = "coalesce(kind, '') NOT IN (SELECT value FROM json_each(?))";
    select(db, others, task, own)
}

/// What the lifecycle needs. A follow-up comes with the event before it, which it may be answering.
pub fn head(db: &Connection, task: &Header, window: &Window) -> Result<Vec<InboxEvent>> {
    let first = match &window.from {
        Some(message) if task.latest_caller > 1 => follow_up(db, task, message)?.unwrap_or(1),
        _ => 1,
    };
    let sql = format!("{SELECT} WHERE task = ? AND position >= ? ORDER BY position DESC");
    let mut statement = db.prepare_cached(&sql)?;
    let mut newest_first = statement.query_map(params![task.key, first], read)?;
    let (mut events, mut replies) = (Vec::new(), 0);
    while replies < window.replies
        && let Some(event) = newest_first.next().transpose()?
    {
        replies += usize::from(matches!(event.message, Some((Role::Worker, _))));
        events.push(event);
    }
    let oldest = events.last().map_or(task.events + 1, |it| it.position);
    if oldest > first {
        let older = format!(
            "WITH callers AS (
                 SELECT position AS at FROM inbox_events INDEXED BY inbox_events_follow_ups
                 WHERE task = ?1 AND {FOLLOW_UPS} AND position > ?2 AND position < ?3)
             {SELECT} WHERE task = ?1
             AND position IN (SELECT ?2 UNION SELECT at FROM callers UNION SELECT at - 1 FROM callers)
             ORDER BY position DESC"
        );
        let mut statement = db.prepare_cached(&older)?;
        for event in statement.query_map(params![task.key, first, oldest], read)? {
            events.push(event?);
        }
    }
    events.reverse();
    Ok(events)
}

/// The position of a caller's message that is not its first.
pub fn follow_up(db: &Connection, task: &Header, id: &MessageId) -> Result<Option<u32>> {
    db.prepare_cached(&format!(
        "SELECT position FROM inbox_events INDEXED BY inbox_events_follow_up_ids
         WHERE task = ? AND message_id = ? AND {FOLLOW_UPS}"
    ))?
    .query_row(params![task.key, id], |row| row.get(0))
    .optional()
}

fn ending_with(mut header: Header, events: Vec<InboxEvent>) -> InboxTask {
    if let Some(last) = events.last() {
        (header.state, header.events) = (last.state, last.position);
    }
    InboxTask { header, events }
}

fn select(
    db: &Connection,
    condition: &str,
    task: &Header,
    value: impl rusqlite::ToSql,
) -> Result<Vec<InboxEvent>> {
    db.prepare_cached(&format!(
        "{SELECT} WHERE task = ? AND {condition} ORDER BY position"
    ))?
    .query_map(params![task.key, value], read)?
    .collect()
}

fn read(row: &Row<'_>) -> Result<InboxEvent> {
    let role = match row.get_ref(3)?.as_str_or_null()? {
        Some("caller") => Role::Caller,
        _ => Role::Worker,
    };
    let (message, artifacts): (Option<Json<_>>, Option<Json<_>>) = (row.get(4)?, row.get(5)?);
    Ok(InboxEvent {
        position: row.get(0)?,
        at: time(row, "at")?,
        state: row.get(2)?,
        message: message.map(|Json(message)| (role, message)),
        artifacts: artifacts.map(|Json(all)| all).unwrap_or_default(),
    })
}
