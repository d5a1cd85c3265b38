//! Tasks in brief, a page at a time. Every filter but the words has an index, so a page costs the same in any journal.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, ToSql};
use serde::Serialize;

use super::{Journal, JournalError, search, time};
use crate::model::{AgentName, ContextId, TaskId, TaskState};

const COLUMNS: &str = "key, id, context, caller, state, title, created_at, updated_at, agent";

/// A task as a list shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Newer tasks have higher ones.
    #[serde(skip)]
    pub key: i64,
    pub task_id: TaskId,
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
    /// The key of the last task on the page before.
    pub before: Option<i64>,
}

/// A [`Summary`] with what that has no room for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskRow {
    #[serde(flatten)]
    pub summary: Summary,
    pub agent: AgentName,
}

/// A [`Filter`] with what that has no room for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Search {
    pub filter: Filter,
    pub agent: Option<AgentName>,
    /// Each must be in the task's id, context, caller or request, in any letter case.
    pub words: String,
}

impl TaskRow {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            summary: Summary::read(row)?,
            agent: row.get("agent")?,
        })
    }
}

impl Summary {
    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get("key")?,
            task_id: row.get("id")?,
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
        filter: Filter,
        limit: u32,
    ) -> Result<Vec<Summary>, JournalError> {
        let search = Search {
            filter,
            ..Search::default()
        };
        let rows = self.search_tasks(search, limit).await?;
        Ok(rows.into_iter().map(|it| it.summary).collect())
    }

    /// [`list_tasks`](Self::list_tasks), with each task's agent.
    pub async fn search_tasks(
        &self,
        search: Search,
        limit: u32,
    ) -> Result<Vec<TaskRow>, JournalError> {
        let Search {
            filter,
            agent,
            words,
        } = search;
        let words: Vec<_> = words.split_whitespace().map(str::to_lowercase).collect();
        self.read(move |db| {
            let mut tests: Vec<(&str, &dyn ToSql)> = vec![("?", &true)];
            tests.extend(filter.state.as_ref().map(|it| ("state = ?", it as _)));
            tests.extend(filter.caller.as_ref().map(|it| ("caller = ?", it as _)));
            tests.extend(filter.context.as_ref().map(|it| ("context = ?", it as _)));
            // The second is the term of a partial index.
            tests.extend(agent.as_ref().map(|it| match it.is_default() {
                true => ("agent = ?", it as _),
                false => ("agent = ? AND agent != 'worker'", it as _),
            }));
            tests.extend(filter.before.as_ref().map(|it| ("key < ?", it as _)));
            let (tests, values): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
            let tests = tests.join(" AND ");
            let mut select = db.prepare_cached(&format!(
                "SELECT {COLUMNS}, coalesce(text, title) AS request
                FROM tasks LEFT JOIN requests ON task = key WHERE {tests} ORDER BY key DESC"
            ))?;
            let read = |row: &Row<'_>| {
                search::matches(row, &words)
                    .then(|| TaskRow::read(row))
                    .transpose()
            };
            let found = select
                .query_map(&values[..], read)?
                .filter_map(Result::transpose);
            found.take(limit as usize).collect()
        })
        .await
    }

    /// How many tasks are in this state.
    pub async fn count_tasks(&self, state: TaskState) -> Result<u32, JournalError> {
        self.read(move |db| {
            db.prepare_cached("SELECT count(*) FROM tasks WHERE state = ?")?
                .query_row([state], |row| row.get(0))
        })
        .await
    }

    /// The ids that begin or end with this text. It reads the whole index of ids.
    pub async fn ids_like(&self, part: String, limit: u32) -> Result<Vec<TaskId>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT id FROM tasks WHERE ?1 IN (substr(id, 1, length(?1)), substr(id, -length(?1))) LIMIT ?2",
            )?
            .query_map((part, limit), |row| row.get(0))?
            .collect()
        })
        .await
    }

    /// One task as a list shows it.
    pub async fn summarize_task(&self, id: TaskId) -> Result<Option<Summary>, JournalError> {
        Ok(self.find_task(id).await?.map(|it| it.summary))
    }

    /// [`summarize_task`](Self::summarize_task), with the task's agent.
    pub async fn find_task(&self, id: TaskId) -> Result<Option<TaskRow>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(&format!("SELECT {COLUMNS} FROM tasks WHERE id = ?"))?
                .query_row([id], TaskRow::read)
                .optional()
        })
        .await
    }
}
