//! Tasks in brief, a page at a time. Every filter but the words has an index, so a page costs the same in any journal.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, ToSql};
use serde::{Deserialize, Serialize};

use super::{Journal, JournalError, search, time};
use crate::model::{AgentName, ContextId, TaskId, TaskState};

const COLUMNS: &str = "key, id, context, caller, state, title, created_at, updated_at, agent";
/// A search reads this many tasks at a time, which takes milliseconds. So it ends once no one waits
/// for it, and never keeps the write-ahead log from being cut back.
const SLICE: usize = 2000;
const MAX_RELATED: usize = 10;

/// A task as a list shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRow {
    /// Newer tasks have higher ones.
    #[serde(skip)]
    pub key: i64,
    pub task_id: TaskId,
    pub agent: AgentName,
    pub context_id: ContextId,
    pub caller: String,
    pub state: TaskState,
    pub title: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// Which tasks to list. A field that is `None` matches all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub state: Option<TaskState>,
    pub caller: Option<String>,
    pub context: Option<ContextId>,
    pub agent: Option<AgentName>,
    /// Each must be in the task's id, context, caller or request, in any letter case.
    pub words: String,
    /// The key of the last task on the page before.
    pub before: Option<i64>,
}

impl TaskRow {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get("key")?,
            task_id: row.get("id")?,
            agent: row.get("agent")?,
            context_id: row.get("context")?,
            caller: row.get("caller")?,
            state: row.get("state")?,
            title: row.get("title")?,
            created_at: time(row, "created_at")?,
            updated_at: time(row, "updated_at")?,
        })
    }
}

impl Journal {
    /// Newest first.
    pub async fn list_tasks(
        &self,
        mut filter: Filter,
        limit: usize,
    ) -> Result<Vec<TaskRow>, JournalError> {
        let mut found = Vec::new();
        loop {
            let (slice, wanted) = (filter.clone(), limit - found.len());
            let (rows, goes_on_before) =
                self.scan(move |db| read_slice(db, &slice, wanted)).await?;
            found.extend(rows);
            filter.before = goes_on_before;
            if goes_on_before.is_none() {
                return Ok(found);
            }
        }
    }

    /// The latest others of its conversation, and those at the other end of its delegations.
    pub async fn related_tasks(&self, id: TaskId) -> Result<Vec<TaskRow>, JournalError> {
        self.scan(move |db| {
db.prepare_cached(&format!(
                "SELECT {COLUMNS} FROM tasks WHERE id != ?1 AND key IN (
                    SELECT other.key FROM tasks AS own JOIN tasks AS other INDEXED BY tasks_context USING (context, caller, agent) WHERE own.id = ?1
                    UNION SELECT task FROM delegations WHERE peer_task = ?1
                    UNION SELECT other.key FROM tasks AS own JOIN delegations ON task = own.key JOIN tasks AS other ON other.id = peer_task WHERE own.id = ?1)
                 ORDER BY key DESC LIMIT {MAX_RELATED}"
))?.query_map([id], TaskRow::read)?.collect()
}).await
    }

    /// How many tasks are in this state.
    pub async fn count_tasks(&self, state: TaskState) -> Result<u32, JournalError> {
        self.scan(move |db| {
            db.prepare_cached("SELECT count(*) FROM tasks WHERE state = ?")?
                .query_row([state], |row| row.get(0))
        })
        .await
    }

    /// The ids that begin or end with this text. It reads the whole index of ids.
    pub async fn ids_like(&self, part: &str, limit: usize) -> Result<Vec<TaskId>, JournalError> {
        let (mut found, mut last) = (Vec::new(), Some(TaskId::default()));
        while let Some(after) = last.filter(|_| found.len() < limit) {
            let read = self.scan(move |db| {
                db.prepare_cached("SELECT id FROM tasks WHERE id > ? ORDER BY id LIMIT ?")?
                    .query_map((after, SLICE as u32), |row| row.get(0))?
                    .collect()
            });
            let ids: Vec<TaskId> = read.await?;
            last = ids.last().cloned();
            found.extend(
                ids.into_iter()
                    .filter(|id| id.as_str().starts_with(part) || id.as_str().ends_with(part)),
            );
        }
        found.truncate(limit);
        Ok(found)
    }

    /// One task as a list shows it.
    pub async fn find_task(&self, id: TaskId) -> Result<Option<TaskRow>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(&format!("SELECT {COLUMNS} FROM tasks WHERE id = ?"))?
                .query_row([id], TaskRow::read)
                .optional()
        })
        .await
    }
}

/// Also gives the key at which the search must go on, unless it is over.
fn read_slice(
    db: &Connection,
    filter: &Filter,
    wanted: usize,
) -> rusqlite::Result<(Vec<TaskRow>, Option<i64>)> {
    let mut tests: Vec<(&str, &dyn ToSql)> = vec![("?", &true)];
    tests.extend(filter.state.as_ref().map(|it| ("state = ?", it as _)));
    tests.extend(filter.caller.as_ref().map(|it| ("caller = ?", it as _)));
    tests.extend(filter.context.as_ref().map(|it| ("context = ?", it as _)));
    // The plus keeps SQLite from this index, which tells fewer tasks apart than any other.
    let of_agent = if tests.len() > 1 {
        "+agent = ?"
    } else {
        "agent = ?"
    };
    tests.extend(filter.agent.as_ref().map(|it| (of_agent, it as _)));
    tests.extend(filter.before.as_ref().map(|it| ("key < ?", it as _)));
    let (tests, values): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
    let mut select = db.prepare_cached(&format!(
        "SELECT {COLUMNS}, coalesce(text, title) AS request
         FROM tasks LEFT JOIN requests ON task = key WHERE {} ORDER BY key DESC",
        tests.join(" AND ")
    ))?;

    let words: Vec<_> = filter
        .words
        .split_whitespace()
        .map(str::to_lowercase)
        .collect();
    let (mut rows, mut found, mut seen) = (select.query(&values[..])?, Vec::new(), 0);
    while found.len() < wanted
        && let Some(row) = rows.next()?
    {
        if search::matches(row, &words) {
            found.push(TaskRow::read(row)?);
        }
        seen += 1;
        if seen == SLICE {
            return Ok((found, Some(row.get("key")?)));
        }
    }
    Ok((found, None))
}
