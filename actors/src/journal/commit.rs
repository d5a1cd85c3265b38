//! Storing a task's steps: its record, its notes, and all that other tables repeat of them.

use std::mem;

use futures_util::FutureExt;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::task::spawn_blocking;

use super::{Entry, Journal, JournalError, contents, conversations, records, search, usage};
use crate::{
    content::{Contents, Text},
    lifecycle::{Note, Record},
    model::{Part, TaskId},
};

const TITLE_CHARS: usize = 120;
/// Hashing and writing less than this takes about as long as a commit does.
const LONG_TEXT_BYTES: usize = 256 << 10;

/// What a task's steps have led to.
pub struct Commit {
    pub id: TaskId,
    pub record: Record,
    pub entries: Vec<Entry>,
    /// The kind of program that the record's conversation is with.
    pub program: &'static str,
}

/// A commit, as its rows will hold it.
struct Rows {
    commit: Commit,
    record_json: String,
    notes_json: Vec<String>,
    title: String,
    contents: Contents,
}

impl Journal {
    /// Stores all of it or none. Long texts go first and in pieces, so as not to hold up other writes.
    pub fn commit(&self, commit: Commit) -> impl Future<Output = Result<(), JournalError>> + use<> {
        if !commit.is_large() {
            return self
                .write(move |db| Rows::encode(commit)?.write(db))
                .left_future();
        }
        let journal = self.clone();
        let save = async move {
            let encoded = spawn_blocking(move || Rows::encode(commit)).await;
            let mut rows = encoded.map_err(JournalError::unavailable)??;
            journal
                .store(&rows.commit.id, mem::take(&mut rows.contents))
                .await?;
            journal.write(move |db| rows.write(db)).await
        };
        Box::pin(save).right_future()
    }
}

impl Commit {
    pub(crate) fn is_large(&self) -> bool {
        let notes = self.entries.iter().map(|entry| entry.note.text_bytes());
        self.record.text_bytes() + notes.sum::<usize>() >= LONG_TEXT_BYTES
    }

    /// The parts of each message of the caller's.
    fn messages(&self) -> impl Iterator<Item = &[Part]> {
        self.entries.iter().filter_map(|entry| {
            let Note::MessageReceived { parts, .. } = &entry.note else {
                return None;
            };
            Some(&parts[..])
        })
    }
}

impl Rows {
    fn encode(commit: Commit) -> rusqlite::Result<Self> {
        let mut contents = Contents::default();
        let encode = |entry: &Entry| records::encode(&entry.note, &mut contents);
        let title = title_of(commit.messages().next().unwrap_or_default());
        Ok(Self {
            title,
            notes_json: commit
                .entries
                .iter()
                .map(encode)
                .collect::<Result<_, _>>()?,
            record_json: records::encode(&commit.record, &mut contents)?,
            commit,
            contents,
        })
    }

    fn write(&self, db: &Connection) -> rusqlite::Result<()> {
        let commit = &self.commit;
        contents::put_all(db, &commit.id, &self.contents)?;
        conversations::store(db, commit)?;
        usage::count_refusal(db, commit)?;
        let key = store_task(db, self)?;
        let mut append =
            db.prepare_cached("INSERT INTO timeline (task, at, note) VALUES (?, ?, ?)")?;
        for (Entry { at, note }, json) in commit.entries.iter().zip(&self.notes_json) {
            append.execute(params![key, at.as_millisecond(), json])?;
            if let Note::Asked { approval, .. } = note {
                db.prepare_cached("INSERT OR IGNORE INTO approvals (id, task) VALUES (?, ?)")?
                    .execute(params![approval, key])?;
            } else if let Note::Decided {
                approval,
                name,
                remembered: Some(request),
                ..
            } = note
            {
                db.prepare_cached(
                    "UPDATE approvals SET remembered = ?, approver = ? WHERE id = ?",
                )?
                .execute(params![request, name, approval])?;
            }
        }
        search::store(db, key, &search::text_in(commit.messages().flatten()))?;
        usage::store(db, key, commit)?;
        for peer_task in commit.record.peer_tasks() {
            db.prepare_cached("INSERT OR IGNORE INTO delegations VALUES (?, ?)")?
                .execute(params![key, peer_task])?;
        }
        Ok(())
    }
}

/// Returns the task's key. SQLite rewrites the index of every column that an `UPDATE` names, changed
/// or not, and most steps change only the record.
fn store_task(db: &Connection, rows: &Rows) -> rusqlite::Result<i64> {
    let (Commit { id, record, .. }, json, title) = (&rows.commit, &rows.record_json, &rows.title);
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
            .insert(params![id, context, caller, state, unfinished, now, ended_at, title, json, running, record.agent]);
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

/// The start of a message, on one line.
fn title_of(parts: &[Part]) -> String {
    let text = parts.iter().find_map(Part::text).map(Text::start);
    let words = text
        .or(parts.iter().find_map(Part::filename))
        .unwrap_or_default()
        .split_whitespace();
    let characters = words.flat_map(|word| " ".chars().chain(word.chars()));
    characters.skip(1).take(TITLE_CHARS).collect()
}
