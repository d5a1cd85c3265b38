//! Large content: stored once by its hash, in pieces, for as long as a task uses it.

use std::{io, sync::Arc};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::{Journal, JournalError};
use crate::{
    content::{Contents, Document, Form, Hash, Reference, Segment, Text},
    model::TaskId,
};

/// Part of the format. It is a multiple of three, so each piece can become base64 by itself.
const PIECE_BYTES: usize = 192 << 10;
/// Other writes share the commit, and wait for no more than this.
const PIECES_A_COMMIT: usize = 4;
/// Lets the contents of a message with many parts share commits.
const STORED_AT_ONCE: usize = 8;
/// Content is stored before its message. If the task has not appeared by then, it was refused.
const TIME_TO_APPEAR: SignedDuration = SignedDuration::from_hours(1);

/// The rows of `content_uses` whose task was pruned, or has not appeared since `?1`.
const UNUSED: &str = "
    NOT EXISTS (SELECT 1 FROM tasks WHERE id = task) AND coalesce(
        (SELECT pruned FROM inbox_tasks WHERE id = task),
        at < ?1 OR EXISTS (SELECT 1 FROM stubs WHERE id = task))";

impl Journal {
    /// Stores contents for a task, over several commits. Only then may its rows refer to them.
    pub async fn store(&self, task: &TaskId, contents: Contents) -> Result<(), JournalError> {
        let store = |(hash, bytes)| self.store_one(task.clone(), hash, bytes);
        let all = stream::iter(contents.0).map(Ok);
        all.try_for_each_concurrent(STORED_AT_ONCE, store).await
    }

    /// Lets a task refer to all that another one does.
    pub async fn share_contents(&self, from: TaskId, to: TaskId) -> Result<(), JournalError> {
        let copy = "INSERT OR IGNORE INTO content_uses SELECT ?2, content, ?3 FROM content_uses WHERE task = ?1";
        let now = Timestamp::now().as_millisecond();
        self.write(move |db| db.execute(copy, params![from, to, now]).map(drop))
            .await
    }

    /// A document with its gaps filled. It reads one piece at a time, as the stream is polled.
    pub fn stream(
        &self,
        document: Document,
    ) -> impl Stream<Item = Result<Vec<u8>, JournalError>> + Send + use<> {
        let journal = self.clone();
        stream::iter(document.into_segments()).flat_map(move |segment| match segment {
            Segment::Text(text) => stream::iter([Ok(text)]).left_stream(),
            Segment::Content(reference) => journal.stream_one(reference).right_stream(),
        })
    }

    /// The bytes that a reference names. It reads one piece at a time, as the stream is polled.
    pub fn stream_bytes(
        &self,
        reference: Reference,
    ) -> impl Stream<Item = Result<Vec<u8>, JournalError>> + Send + use<> {
        // An object is a form that is passed on as it was stored.
        self.stream_one(Reference {
            form: Form::Object,
            ..reference
        })
    }

    /// Frees the content of tasks that have been pruned, a commit for each.
    pub async fn prune_contents(&self) -> Result<(), JournalError> {
        let long_ago = (Timestamp::now() - TIME_TO_APPEAR).as_millisecond();
        let unused = self.read(move |db| {
            db.prepare(&format!(
                "SELECT task, content FROM content_uses WHERE {UNUSED}"
            ))?
            .query_map([long_ago], |row| row.try_into())?
            .collect::<Result<Vec<(TaskId, i64)>, _>>()
        });
        for (task, content) in unused.await? {
            let release = self.write(move |db| {
                let sql = "DELETE FROM content_uses WHERE task = ?2 AND content = ?3 AND";
                db.prepare_cached(&format!("{sql} {UNUSED}"))?
                    .execute(params![long_ago, task, content])?;
                db.prepare_cached(
                    "DELETE FROM contents WHERE key = ?1
                     AND NOT EXISTS (SELECT 1 FROM content_uses WHERE content = ?1)",
                )?
                .execute([content])
            });
            release.await?;
        }
        Ok(())
    }

    async fn store_one(
        &self,
        task: TaskId,
        hash: Hash,
        bytes: Arc<Vec<u8>>,
    ) -> Result<(), JournalError> {
        loop {
            let (task, hash, bytes) = (task.clone(), hash.clone(), bytes.clone());
            let step = move |db: &Connection| put(db, &task, &hash, &bytes, PIECES_A_COMMIT);
            if self.write(step).await? {
                return Ok(());
            }
        }
    }

    fn stream_one(
        &self,
        reference: Reference,
    ) -> impl Stream<Item = Result<Vec<u8>, JournalError>> + Send + use<> {
        let journal = self.clone();
        stream::try_unfold(Some(0), move |number| {
            let (journal, hash, form) = (journal.clone(), reference.hash.clone(), reference.form);
            async move {
                let Some(number) = number else {
                    return Ok(None);
                };
                let read = journal.read(move |db| {
                    let mut json = Vec::new();
                    let next = piece(db, &hash, number, |it| form.encode(it, &mut json))?;
                    Ok(Some((json, next)))
                });
                read.await
            }
        })
    }
}

/// Reads stored content whole, within one [`Journal::read`].
#[derive(Clone, Copy)]
pub struct ContentReader<'a>(pub &'a Connection);

impl ContentReader<'_> {
    /// How many bytes a reference names.
    pub fn size(self, reference: &Reference) -> rusqlite::Result<u64> {
        let mut select = self
            .0
            .prepare_cached("SELECT bytes FROM contents WHERE hash = ?")?;
        select.query_row([reference.hash.as_str()], |row| {
            row.get(0).map(i64::cast_unsigned)
        })
    }

    /// Copies the bytes that a reference names.
    pub fn copy(self, reference: &Reference, to: &mut impl io::Write) -> rusqlite::Result<()> {
        self.each_piece(&reference.hash, |piece| to.write_all(piece))
    }

    /// The whole of a text.
    pub fn text(self, text: &Text) -> rusqlite::Result<String> {
        match text {
            Text::Inline(text) => Ok(text.clone()),
            Text::Stored(reference) => {
                let mut bytes = Vec::new();
                self.copy(reference, &mut bytes)?;
                utf8(bytes)
            }
        }
    }

    /// The JSON of `value`, with its content in place of every reference.
    pub fn json(self, value: &Value) -> rusqlite::Result<String> {
        let mut json = Vec::new();
        for segment in Document::new(value).into_segments() {
            match segment {
                Segment::Text(text) => json.extend(text),
                Segment::Content(it) => {
                    self.each_piece(&it.hash, |piece| it.form.encode(piece, &mut json))?;
                }
            }
        }
        utf8(json)
    }

    fn each_piece(
        self,
        hash: &Hash,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> rusqlite::Result<()> {
        let mut next = Some(0);
        while let Some(number) = next {
            next = piece(self.0, hash, number, &mut take)?;
        }
        Ok(())
    }
}

/// Stores contents within the caller's own transaction.
pub(super) fn put_all(db: &Connection, task: &TaskId, contents: &Contents) -> rusqlite::Result<()> {
    let put_whole = |(hash, bytes): (_, &Arc<Vec<u8>>)| put(db, task, hash, bytes, usize::MAX);
    contents.0.iter().try_for_each(|it| put_whole(it).map(drop))
}

/// Adds up to `limit` of the pieces that are missing, and says whether the content is whole.
fn put(
    db: &Connection,
    task: &TaskId,
    hash: &Hash,
    bytes: &[u8],
    limit: usize,
) -> rusqlite::Result<bool> {
    let pieces = bytes.len().div_ceil(PIECE_BYTES);
    let known = db
        .prepare_cached(
            "SELECT key, (SELECT count(*) FROM content_pieces WHERE content = key)
             FROM contents WHERE hash = ?",
        )?
        .query_row([hash.as_str()], |row| row.try_into())
        .optional()?;
    let (key, stored): (i64, u32) = match known {
        Some(known) => known,
        None => {
            let mut insert =
                db.prepare_cached("INSERT INTO contents (hash, bytes) VALUES (?, ?)")?;
            (
                insert.insert(params![hash.as_str(), bytes.len() as i64])?,
                0,
            )
        }
    };
    db.prepare_cached("INSERT OR REPLACE INTO content_uses VALUES (?, ?, ?)")?
        .execute(params![task, key, Timestamp::now().as_millisecond()])?;
    let missing = (0u32..)
        .zip(bytes.chunks(PIECE_BYTES))
        .skip(stored as usize);
    for (number, piece) in missing.take(limit) {
        db.prepare_cached("INSERT INTO content_pieces VALUES (?, ?, ?)")?
            .execute(params![key, number, piece])?;
    }
    Ok(limit.saturating_add(stored as usize) >= pieces)
}

/// Hands one piece to `take`, and gives the number of the next if there is one.
fn piece(
    db: &Connection,
    hash: &Hash,
    number: u32,
    take: impl FnOnce(&[u8]) -> io::Result<()>,
) -> rusqlite::Result<Option<u32>> {
    let mut select = db.prepare_cached(
        "SELECT contents.bytes, piece FROM contents
         LEFT JOIN content_pieces ON content = key AND number = ?2
         WHERE hash = ?1 AND (piece NOT NULL OR contents.bytes = 0)",
    )?;
    select.query_row(params![hash.as_str(), number], |row| {
        let piece = row.get_ref(1)?.as_blob_or_null()?.unwrap_or_default();
        take(piece).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let next = number + 1;
        Ok((i64::from(next) * (PIECE_BYTES as i64) < row.get(0)?).then_some(next))
    })
}

fn utf8(bytes: Vec<u8>) -> rusqlite::Result<String> {
    String::from_utf8(bytes).map_err(|error| error.utf8_error().into())
}
