//! Storing tasks and their timelines.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Journal, JournalError, Json, PRUNE_BATCH, Summary, time};
use crate::{
    lifecycle::{Note, Record},
    model::{Part, TaskId},
};

const TITLE_CHARS: usize = 120;

pub struct StoredTask {
    pub summary: Summary,
    pub timeline: Vec<Entry>,
}

/// A stored [`Note`], kept as JSON so that notes of any version can be shown.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub note: Map<String, Value>,
}

impl Journal {
    /// Stores a record and the notes that describe it, both or neither.
    pub fn save_task(
        &self,
        id: TaskId,
        record: Record,
        notes: Vec<(Timestamp, Note)>,
    ) -> impl Future<Output = Result<(), JournalError>> + use<> {
        self.write(move |db| {
            let key = store(db, &id, &record, &title_in(&notes))?;
            let mut append =
                db.prepare_cached("INSERT INTO timeline (task, at, note) VALUES (?, ?, ?)")?;
            for (at, note) in &notes {
                append.execute(params![key, at.as_millisecond(), Json(note)])?;
            }
            for peer_task in record.peer_tasks() {
                db.prepare_cached("INSERT OR IGNORE INTO delegations VALUES (?, ?)")?
                    .execute(params![key, peer_task])?;
            }
            Ok(())
        })
    }

    /// The task that delegated a peer's task.
    pub async fn delegator_of(&self, peer_task: TaskId) -> Result<Option<TaskId>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT id FROM delegations JOIN tasks ON key = task WHERE peer_task = ?",
            )?
            .query_row([peer_task], |row| row.get(0))
            .optional()
        })
        .await
    }

    /// The tasks that wait for their caller while work that they delegated is open.
    pub async fn asking_with_delegations(&self) -> Result<Vec<TaskId>, JournalError> {
        self.read(|db| {
            let mut select = db.prepare_cached(
                "SELECT id, record FROM tasks WHERE state = 'input_required'
                 AND EXISTS (SELECT 1 FROM delegations WHERE task = key)",
            )?;
            let open = select.query_map([], |row| {
                let is_open = |Json(record): Json<Record>| record.has_open_delegations();
                row.get(1)
                    .is_ok_and(is_open)
                    .then(|| row.get(0))
                    .transpose()
            })?;
            open.filter_map(Result::transpose).collect()
        })
        .await
    }

    /// A task's record, which is blank if the task is new.
    pub async fn load_record(&self, id: TaskId) -> Result<Record, JournalError> {
        self.read(move |db| {
            let mut select = db.prepare_cached(
"SELECT record FROM tasks WHERE id = ?1 UNION ALL SELECT record FROM stubs WHERE id = ?1",
)?;
            let found = select.query_row([id], |row| row.get(0)).optional()?;
            Ok(found.map(|Json(record)| record).unwrap_or_default())
        })
        .await
    }

    /// Every task that is owed something. A record that cannot be read costs only its own task.
    pub async fn unfinished_tasks(&self) -> Result<Vec<(TaskId, Option<Record>)>, JournalError> {
        self.read(|db| {
            db.prepare("SELECT id, record FROM tasks WHERE unfinished ORDER BY key")?
                .query_map([], |row| {
                    Ok((row.get(0)?, row.get(1).ok().map(|Json(record)| record)))
                })?
                .collect()
        })
        .await
    }

    pub async fn inspect_task(&self, id: TaskId) -> Result<Option<StoredTask>, JournalError> {
        self.read(move |db| {
            let mut entries =
                db.prepare_cached("SELECT at, note FROM timeline WHERE task = ? ORDER BY key")?;
            let mut select = db.prepare_cached("SELECT * FROM tasks WHERE id = ?")?;
            let found = select.query_row([id], |row| {
                let timeline = entries.query_map([row.get::<_, i64>("key")?], |entry| {
                    let Json(note) = entry.get("note")?;
                    Ok(Entry {
                        at: time(entry, "at")?,
                        note,
                    })
                })?;
                Ok(StoredTask {
                    summary: Summary::read(row)?,
                    timeline: timeline.collect::<Result<_, _>>()?,
                })
            });
            found.optional()
        })
        .await
    }

    /// Deletes a batch of the tasks that reached a terminal state before then, and counts them.
    pub async fn prune_tasks(
        &self,
        before: Timestamp,
        leaves_stubs: bool,
    ) -> Result<usize, JournalError> {
        self.write(move |db| {
            let pruned: Vec<(TaskId, Option<Json<Record>>)> = db
                .prepare_cached(
                    "DELETE FROM tasks WHERE key IN (SELECT key FROM tasks WHERE ended_at < ? LIMIT ?)
                     RETURNING id, record",
                )?
                .query_map(params![before.as_millisecond(), PRUNE_BATCH], |row| {
                    Ok((row.get(0)?, leaves_stubs.then(|| row.get(1).ok()).flatten()))
                })?
                .collect::<Result<_, _>>()?;
            let count = pruned.len();
            for (id, record) in pruned {
                if let Some(Json(record)) = record {
                    db.prepare_cached("INSERT OR REPLACE INTO stubs VALUES (?, ?)")?
                        .execute(params![id, Json(record.into_stub())])?;
                }
            }
            Ok(count)
        })
        .await
    }
}

/// Returns the task's key. SQLite rewrites the index of every column that an `UPDATE` names, changed
/// or not, and most steps change only the record.
fn store(db: &Connection, id: &TaskId, record: &Record, title: &str) -> rusqlite::Result<i64> {
    let (now, unfinished) = (Timestamp::now().as_millisecond(), record.is_unfinished());
    let (context, caller, state) = (&record.context, &record.caller.handle, record.state);
    let ended_at = (!unfinished && state.is_terminal()).then_some(now);
    let known: Option<(i64, bool, bool)> = db
        .prepare_cached("SELECT key, (context, caller) = (?, ?), (state, unfinished) = (?, ?) FROM tasks WHERE id = ?")?
        .query_row(params![context, caller, state, unfinished, id], |row| row.try_into())
        .optional()?;
    let Some((key, has_its_caller, has_its_state)) = known else {
        return db
            .prepare_cached(
                "INSERT INTO tasks (id, context, caller, state, unfinished, created_at, updated_at, ended_at, title, record)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?9)",
            )?
            .insert(params![id, context, caller, state, unfinished, now, ended_at, title, Json(record)]);
    };
    db.prepare_cached("UPDATE tasks SET updated_at = ?, record = ? WHERE key = ?")?
        .execute(params![now, Json(record), key])?;
    if !has_its_state {
        db.prepare_cached(
            "UPDATE tasks SET state = ?, unfinished = ?, ended_at = ? WHERE key = ?",
        )?
        .execute(params![state, unfinished, ended_at, key])?;
    }
    // A cancellation that came first has left a row with no caller.
    if !has_its_caller {
        db.prepare_cached("UPDATE tasks SET context = ?, caller = ?, title = ? WHERE key = ?")?
            .execute(params![context, caller, title, key])?;
    }
    Ok(key)
}

/// The start of the first message among these notes, on one line.
fn title_in(notes: &[(Timestamp, Note)]) -> String {
    let heard = notes.iter().find_map(|(_, note)| match note {
        Note::Heard { parts, .. } => Some(parts),
        _ => None,
    });
    let parts = || heard.into_iter().flatten();
    let text = parts()
        .find_map(Part::text)
        .or_else(|| parts().find_map(|it| it.field("filename")));
    let words = text.unwrap_or_default().split_whitespace();
    let characters = words.flat_map(|word| " ".chars().chain(word.chars()));
    characters.skip(1).take(TITLE_CHARS).collect()
}
