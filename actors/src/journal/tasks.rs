//! Storing tasks and their timelines.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
};

use futures_util::FutureExt;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::task::spawn_blocking;

use super::{
    ContentReader, Journal, JournalError, Json, PRUNE_BATCH, Summary, columns::damaged, contents,
    records, search, time, usage,
};
use crate::{
    content::Contents,
    lifecycle::{AnyNote, AttemptNote, Kind, Note, Record},
    model::{AgentName, ApprovalId, Artifact, AttemptId, Caller, ContextId, Part, TaskId},
};

const TITLE_CHARS: usize = 120;
/// Hashing and writing less than this takes about as long as a commit does.
const LONG_TEXT_BYTES: usize = 256 << 10;

/// A task, and all that has happened to it.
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
        let notes: Vec<_> = notes.into_iter().map(|(at, it)| (at, it.into())).collect();
        self.write(move |db| Rows::encode(record, &notes)?.write(db, &id))
    }

    /// [`save_task`](Self::save_task), but a long answer goes first, so as not to hold up other writes.
    pub(crate) fn save_task_in_pieces(
        &self,
        id: TaskId,
        record: Record,
        notes: Vec<(Timestamp, AnyNote)>,
    ) -> impl Future<Output = Result<(), JournalError>> + use<> {
        if record.text_bytes() < LONG_TEXT_BYTES {
            let save = self.write(move |db| Rows::encode(record, &notes)?.write(db, &id));
            return save.left_future();
        }
        let journal = self.clone();
        let save = async move {
            let encoded = spawn_blocking(move || Rows::encode(record, &notes)).await;
            let mut rows = encoded
                .map_err(JournalError::new)?
                .map_err(JournalError::new)?;
            journal.store(&id, mem::take(&mut rows.contents)).await?;
            journal.write(move |db| rows.write(db, &id)).await
        };
        Box::pin(save).right_future()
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

    /// The task that made a request for approval.
    pub async fn requester_of(&self, id: ApprovalId) -> Result<Option<TaskId>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT tasks.id FROM approvals JOIN tasks ON key = task WHERE approvals.id = ?",
            )?
            .query_row([id], |row| row.get(0))
            .optional()
        })
        .await
    }

    /// The tasks that wait for their caller while work that they delegated is open.
    pub async fn asking_with_delegations(&self) -> Result<Vec<TaskId>, JournalError> {
        self.asking_tasks_of(AgentName::default()).await
    }

    pub(crate) async fn asking_tasks_of(
        &self,
        agent: AgentName,
    ) -> Result<Vec<TaskId>, JournalError> {
        self.read(|db| {
            let mut select = db.prepare_cached(
                "SELECT id, record FROM tasks WHERE state = 'input_required' AND agent = ?
                 AND EXISTS (SELECT 1 FROM delegations WHERE task = key)",
            )?;
            let open = select.query_map([agent], |row| {
                records::decode(db, row.get_ref(1)?)
                    .is_ok_and(|record: Record| record.has_open_delegations())
                    .then(|| row.get(0))
                    .transpose()
            })?;
            open.filter_map(Result::transpose).collect()
        })
        .await
    }

    /// How many tasks each agent has that have not ended, of those that have any.
    pub async fn open_tasks(&self) -> Result<BTreeMap<AgentName, u32>, JournalError> {
        self.read(|db| {
            db.prepare_cached(
                "SELECT agent, count(*) FROM (
                    SELECT agent, id FROM tasks WHERE unfinished
                    UNION SELECT agent, id FROM tasks WHERE state = 'input_required'
                    UNION SELECT agent, id FROM inbox_tasks WHERE state IN ('submitted', 'working', 'input_required')
                 ) GROUP BY agent",
            )?
            .query_map([], |row| row.try_into())?
            .collect()
        })
        .await
    }

    /// A task's record, which is blank if the task is new.
    pub async fn load_record(&self, id: TaskId) -> Result<Record, JournalError> {
        self.read(move |db| find_record(db, &id)?).await
    }

    /// In place of a damaged record, it gives one that fails the task.
    pub(crate) async fn load_or_rebuild_record(&self, id: TaskId) -> Result<Record, JournalError> {
        self.read(move |db| {
            find_record(db, &id)?.or_else(|error| {
                log::error!("task {id:?}: its record cannot be read, so it is failed: {error}");
                rebuild_record(db, &id)
            })
        })
        .await
    }

    /// Every task that is owed something. A record that cannot be read costs only its own task.
    pub async fn unfinished_tasks(&self) -> Result<Vec<(TaskId, Option<Record>)>, JournalError> {
        let mut tasks = Vec::new();
        for (id, record) in self.unfinished(usize::MAX).await? {
            let record = match record {
                Some(record) => Some(*record),
                None => self.load_record(id.clone()).await.ok(),
            };
            tasks.push((id, record));
        }
        Ok(tasks)
    }

    /// The same, oldest first, with no more than this many records, and none that is large.
    /// A task with an attempt always gets its record, since it may hold a slot.
    pub(crate) async fn unfinished(
        &self,
        mut records: usize,
    ) -> Result<Vec<(TaskId, Option<Box<Record>>)>, JournalError> {
        self.read(move |db| {
            db.prepare("SELECT id, record, running FROM tasks WHERE unfinished ORDER BY key")?
                .query_map([], |row| {
                    let record = row.get_ref(1)?;
                    let is_wanted =
                        row.get(2)? || records > 0 && !records::refers_to_content(record);
                    records = records.saturating_sub(1);
                    let record = is_wanted.then(|| records::decode(db, record).ok());
                    Ok((row.get(0)?, record.flatten()))
                })?
                .collect()
        })
        .await
    }

    /// The attempts that have not ended.
    pub async fn open_attempts(&self) -> Result<BTreeSet<AttemptId>, JournalError> {
        let select = "SELECT record ->> '$.attempt.id' AS attempt FROM tasks
            WHERE unfinished AND running AND json_valid(record) AND attempt IS NOT NULL";
        self.read(move |db| {
            db.prepare_cached(select)?
                .query_map([], |row| row.get(0))?
                .collect()
        })
        .await
    }

    /// Whether this is the task's attempt, and has not ended.
    pub async fn is_open_attempt(
        &self,
        task: TaskId,
        attempt: AttemptId,
    ) -> Result<bool, JournalError> {
        let select = "SELECT 1 FROM tasks WHERE id = ? AND json_valid(record) AND record ->> '$.attempt.id' = ?";
        self.read(move |db| db.prepare_cached(select)?.exists((task, attempt)))
            .await
    }

    /// A task with its whole timeline, content included.
    pub async fn inspect_task(&self, id: TaskId) -> Result<Option<StoredTask>, JournalError> {
        let Some(mut task) = self.outline_task(id).await? else {
            return Ok(None);
        };
        self.read(move |db| {
            for Entry { note, .. } in &mut task.timeline {
                // Another program's parts may hold what only looks like a reference.
                if let Ok(json) = ContentReader(db).json(&note.clone().into()) {
                    *note = serde_json::from_str(&json).map_err(damaged)?;
                }
            }
            Ok(Some(task))
        })
        .await
    }

    /// The texts of the receipts and updates that were written for a task.
    pub async fn progress_texts(&self, id: TaskId) -> Result<HashSet<String>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT note ->> 'text' FROM timeline JOIN tasks ON tasks.key = task
                 WHERE id = ? AND note ->> 'kind' IN (?, ?)",
            )?
            .query_map(
                params![id, Kind::Receipt.name(), Kind::Update.name()],
                |row| row.get(0),
            )?
            .collect()
        })
        .await
    }

    /// A task with its whole timeline, in which large content is a reference.
    pub async fn outline_task(&self, id: TaskId) -> Result<Option<StoredTask>, JournalError> {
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
            let pruned: Vec<(TaskId, Option<Record>)> = db
                .prepare_cached(
                    "DELETE FROM tasks WHERE key IN (SELECT key FROM tasks WHERE ended_at < ? LIMIT ?)
                     RETURNING id, record",
                )?
                .query_map(params![before.as_millisecond(), PRUNE_BATCH], |row| {
                    let record = row.get_ref(1)?;
                    let record = leaves_stubs.then(|| records::decode(db, record).ok());
                    Ok((row.get(0)?, record.flatten().map(Record::into_stub)))
                })?
                .collect::<Result<_, _>>()?;
            let count = pruned.len();
            for (id, record) in pruned {
                if let Some(stub) = record {
                    db.prepare_cached("INSERT OR REPLACE INTO stubs VALUES (?, ?)")?
                        .execute(params![id, Json(stub)])?;
                }
            }
            Ok(count)
        })
        .await
    }
}

/// One step of a task, as its rows will hold it.
struct Rows {
    record: Record,
    record_json: String,
    title: String,
    request: String,
    notes: Vec<(Timestamp, String)>,
    approvals: Vec<ApprovalId>,
    contents: Contents,
}

/// A note, with what [`Note::Wrote`] has no room for.
#[derive(Serialize)]
struct StoredNote<'a> {
    #[serde(flatten)]
    note: &'a AnyNote,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    artifacts: &'a [Artifact],
}

impl Rows {
    fn encode(record: Record, notes: &[(Timestamp, AnyNote)]) -> rusqlite::Result<Self> {
        let mut contents = Contents::default();
        let encode = |(at, note): &(_, _)| {
            let artifacts = match note {
                AnyNote::Task(Note::Wrote { serial, .. }) => record.artifacts_of(*serial),
                _ => &[],
            };
            Ok((
                *at,
                records::encode(&StoredNote { note, artifacts }, &mut contents)?,
            ))
        };
        Ok(Self {
            title: title_in(notes),
            request: search::text_in(notes),
            approvals: approvals_in(notes),
            notes: notes.iter().map(encode).collect::<rusqlite::Result<_>>()?,
            record_json: records::encode(&record, &mut contents)?,
            record,
            contents,
        })
    }

    fn write(&self, db: &Connection, id: &TaskId) -> rusqlite::Result<()> {
        contents::put_all(db, id, &self.contents)?;
        let key = store(db, id, self)?;
        let mut append =
            db.prepare_cached("INSERT INTO timeline (task, at, note) VALUES (?, ?, ?)")?;
        for (at, note) in &self.notes {
            append.execute(params![key, at.as_millisecond(), note])?;
        }
        for approval in &self.approvals {
            db.prepare_cached("INSERT OR IGNORE INTO approvals VALUES (?, ?)")?
                .execute(params![approval, key])?;
        }
        search::store(db, key, &self.request)?;
        usage::store(db, key, &self.record)?;
        for peer_task in self.record.peer_tasks() {
            db.prepare_cached("INSERT OR IGNORE INTO delegations VALUES (?, ?)")?
                .execute(params![key, peer_task])?;
        }
        Ok(())
    }
}

/// The outer error is the journal's, and the inner one the record's.
fn find_record(db: &Connection, id: &TaskId) -> rusqlite::Result<rusqlite::Result<Record>> {
    let found = db
        .prepare_cached(
            "SELECT record FROM tasks WHERE id = ?1 UNION ALL SELECT record FROM stubs WHERE id = ?1",
        )?
        .query_row([id], |row| match records::decode(db, row.get_ref(0)?) {
            Err(error) if error.sqlite_error().is_some() => Err(error),
            decoded => Ok(decoded),
        });
    Ok(found.optional()?.unwrap_or_else(|| Ok(Record::default())))
}

/// As much of a record as the task's other columns and its timeline tell.
fn rebuild_record(db: &Connection, id: &TaskId) -> rusqlite::Result<Record> {
    // Each reply has a note, so none has a higher serial than there are notes.
    let found: Option<(AgentName, ContextId, String, u32)> = db
        .query_row(
            "SELECT agent, context, caller, (SELECT count(*) FROM timeline WHERE task = tasks.key)
             FROM tasks WHERE id = ?",
            [id],
            |row| row.try_into(),
        )
        .optional()?;
    let (agent, context, handle, notes) = found.unwrap_or_default();
    let caller = Caller {
        handle,
        ..Caller::default()
    };
    Ok(Record::rebuilt(agent, context, caller, notes.into()))
}

/// Returns the task's key. SQLite rewrites the index of every column that an `UPDATE` names, changed
/// or not, and most steps change only the record.
fn store(db: &Connection, id: &TaskId, rows: &Rows) -> rusqlite::Result<i64> {
    let (record, json, title) = (&rows.record, &rows.record_json, &rows.title);
    let (now, unfinished) = (Timestamp::now().as_millisecond(), record.is_unfinished());
    let (context, caller, state) = (&record.context, &record.caller.handle, record.state);
    let ended_at = (!unfinished && state.is_terminal()).then_some(now);
    let running = record.attempt_id().is_some() || record.owes_wrap_up();
    let known: Option<(i64, bool, bool)> = db
        .prepare_cached("SELECT key, (context, caller) = (?, ?), (state, unfinished) = (?, ?) FROM tasks WHERE id = ?")?
        .query_row(params![context, caller, state, unfinished, id], |row| row.try_into())
        .optional()?;
    if !caller.is_empty() && known.is_none_or(|(_, has_its_caller, _)| !has_its_caller) {
        usage::count_task(db, id, record)?;
    }
    let Some((key, has_its_caller, has_its_state)) = known else {
        return db
            .prepare_cached(
                "INSERT INTO tasks (id, context, caller, state, unfinished, created_at, updated_at, ended_at, title, record, running, agent)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?9, ?10, ?11)",
            )?
            .insert(params![id, context, caller, state, unfinished, now, ended_at, title, json, running, record.agent()]);
    };
    db.prepare_cached("UPDATE tasks SET updated_at = ?, record = ?, running = ? WHERE key = ?")?
        .execute(params![now, json, running, key])?;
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

fn approvals_in(notes: &[(Timestamp, AnyNote)]) -> Vec<ApprovalId> {
    let asked = notes.iter().filter_map(|(_, note)| match note {
        AnyNote::Attempt(AttemptNote::Asked { approval, .. }) => Some(approval.clone()),
        _ => None,
    });
    asked.collect()
}

/// The start of the first message among these notes, on one line.
fn title_in(notes: &[(Timestamp, AnyNote)]) -> String {
    let heard = notes.iter().find_map(|(_, note)| match note {
        AnyNote::Task(Note::Heard { parts, .. }) => Some(parts),
        _ => None,
    });
    let parts = || heard.into_iter().flatten();
    let text = parts()
        .find_map(Part::text_start)
        .or_else(|| parts().find_map(|it| it.field("filename").map(Into::into)));
    let words = text.as_deref().unwrap_or_default().split_whitespace();
    let characters = words.flat_map(|word| " ".chars().chain(word.chars()));
    characters.skip(1).take(TITLE_CHARS).collect()
}
