//! The journal's formats. A released one is never edited: a change is a new file at the end.

mod format_3;

use rusqlite::{Transaction, params};
use rusqlite_migration::{HookResult, M};

use super::contents;
use crate::{
    content::{INLINE_BYTES, MARKER, Outline, PARSER_KEYS},
    model::TaskId,
};

/// The format that this version writes.
pub const FORMAT: usize = 3;

pub fn all() -> [M<'static>; FORMAT] {
    [
        M::up(include_str!("001.sql")),
        M::up_with_hook(include_str!("002.sql"), move_content_out),
        M::up_with_hook(include_str!("003.sql"), format_3::reshape_records),
    ]
}

/// Format 1 has content within its rows. They are rewritten one at a time, to bound the memory.
fn move_content_out(db: &Transaction<'_>) -> HookResult {
    let of_inbox = "(SELECT id FROM inbox_tasks WHERE inbox_tasks.key = task)";
    for (table, column, task) in [
        ("tasks", "record", "id"),
        (
            "timeline",
            "note",
            "(SELECT id FROM tasks WHERE tasks.key = task)",
        ),
        ("inbox_events", "message", of_inbox),
        ("inbox_events", "artifacts", of_inbox),
    ] {
        // A caller may have written what would now be taken for a reference.
        let keys: Vec<i64> = db
            .prepare(&format!(
                "SELECT key FROM {table} WHERE octet_length({column}) > {INLINE_BYTES}
                 OR instr({column}, ?) OR instr({column}, ?)"
            ))?
            .query_map([MARKER, PARSER_KEYS], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut select = db.prepare(&format!(
            "SELECT {task}, {column} FROM {table} WHERE key = ?"
        ))?;
        let mut update = db.prepare(&format!("UPDATE {table} SET {column} = ? WHERE key = ?"))?;
        for key in keys {
            let (task, outline): (Option<TaskId>, _) = select.query_row([key], |row| {
                let json = row.get_ref(1)?.as_bytes()?;
                Ok((row.get(0)?, Outline::parse_up_to(json, usize::MAX)))
            })?;
            // A damaged row stays as it is, and costs only its own task.
            if let (Some(task), Ok(outline)) = (task, outline) {
                contents::put_all(db, &task, &outline.contents)?;
                update.execute(params![outline.value, key])?;
            }
        }
    }
    Ok(())
}
