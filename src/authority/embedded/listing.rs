//! A caller's tasks, a page at a time, the latest change first.

use jiff::Timestamp;
use onit_actors::model::{AgentName, CallerId, ContextId, TaskState};
use rusqlite::{Connection, Result, ToSql, params_from_iter};

use super::{InboxTask, events, rows};

/// A page ends early once its tasks take this much, apart from their content, which is streamed.
const PAGE_BYTES: usize = 2 << 20;

#[derive(Debug)]
pub struct Search {
    pub context: Option<ContextId>,
    pub state: Option<TaskState>,
    pub changed_since: Option<Timestamp>,
    pub after: Option<Cursor>,
    pub page_size: usize,
    /// Of each task.
    pub messages: Option<usize>,
}

/// Where a page ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub updated_at: i64,
    pub key: i64,
}

pub struct Page<T> {
    pub tasks: Vec<T>,
    pub next: Option<Cursor>,
    /// Of all pages.
    pub total: i64,
}

/// Each task is shown as soon as it is read, since a page of whole histories can be large.
pub fn page<T>(
    db: &Connection,
    agent: &AgentName,
    caller: &CallerId,
    search: &Search,
    show: impl Fn(&InboxTask) -> (T, usize),
) -> Result<Page<T>> {
    let since = search.changed_since.map(Timestamp::as_millisecond);
    let filters: [(&str, Option<&dyn ToSql>); 5] = [
        ("agent = ?", Some(agent)),
        ("caller = ?", Some(caller)),
        ("context = ?", search.context.as_ref().map(|it| it as _)),
        ("state = ?", search.state.as_ref().map(|it| it as _)),
        ("updated_at >= ?", since.as_ref().map(|it| it as _)),
    ];
    let (conditions, mut values): (Vec<&str>, Vec<&dyn ToSql>) = filters
        .into_iter()
        .filter_map(|(condition, value)| Some((condition, value?)))
        .unzip();
    let index = match search.context {
        Some(_) => "inbox_tasks_context",
        None => "inbox_tasks_caller",
    };
    let matching = format!(
        "FROM inbox_tasks INDEXED BY {index} WHERE NOT pruned AND {}",
        conditions.join(" AND ")
    );
    let total = db
        .prepare_cached(&format!("SELECT count(*) {matching}"))?
        .query_row(params_from_iter(&values), |row| row.get(0))?;

    let after = search.after.unwrap_or(Cursor {
        updated_at: i64::MAX,
        key: i64::MAX,
    });
    let one_more = search.page_size as i64 + 1;
    values.extend([&after.updated_at as &dyn ToSql, &after.key, &one_more]);
    let found: Vec<(_, i64)> = db
        .prepare_cached(&format!(
            "SELECT * {matching} AND (updated_at, key) < (?, ?) ORDER BY updated_at DESC, key DESC LIMIT ?"
        ))?
        .query_map(params_from_iter(&values), |row| {
            Ok((rows::read_header(row)?, row.get("updated_at")?))
        })?
        .collect::<Result<_>>()?;

    let (mut tasks, mut bytes, mut last) = (Vec::new(), 0, None);
    for (header, updated_at) in found {
        if tasks.len() == search.page_size || bytes >= PAGE_BYTES {
            return Ok(Page {
                tasks,
                next: last,
                total,
            });
        }
        last = Some(Cursor {
            updated_at,
            key: header.key,
        });
        let (task, size) = show(&events::snapshot(db, header, None, search.messages)?);
        tasks.push(task);
        bytes += size;
    }
    Ok(Page {
        tasks,
        next: None,
        total,
    })
}
