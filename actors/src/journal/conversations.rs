//! Which conversation an agent holds in each caller's context.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Commit, Journal, JournalError, Json, PRUNE_BATCH};
use crate::model::{ConversationId, TaskRef, Usage};

/// A conversation that an agent can resume.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    pub id: ConversationId,
    /// Its totals so far, as its agent last said.
    pub cost_usd: f64,
    pub tokens: Option<[u64; 2]>,
}

/// One kind of program's id means nothing to another.
const OWN_ROW: &str = "caller = ?1 AND context = ?2 AND program = ?3 AND agent = ?4";

impl Journal {
    /// The conversation that this program has had in a task's context.
    pub async fn conversation(
        &self,
        task: TaskRef,
        program: &'static str,
    ) -> Result<Option<Conversation>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(&format!(
                "SELECT id, coalesce(cost_usd, 0), tokens FROM conversations WHERE {OWN_ROW}"
            ))?
            .query_row(
                params![task.caller.id, task.context, program, task.agent],
                |row| {
                    Ok(Conversation {
                        id: row.get(0)?,
                        cost_usd: row.get(1)?,
                        tokens: row.get::<_, Option<Json<_>>>(2)?.map(|it| it.0),
                    })
                },
            )
            .optional()
        })
        .await
    }

    /// Deletes a batch of the conversations unused since then whose context has no task left.
    pub(crate) async fn prune_conversations(
        &self,
        before: Timestamp,
    ) -> Result<usize, JournalError> {
        self.write(move |db| {
            db.execute(
                "DELETE FROM conversations WHERE rowid IN (
                     SELECT rowid FROM conversations AS old WHERE updated_at < ?
                     AND NOT EXISTS (SELECT 1 FROM tasks WHERE context = old.context) LIMIT ?)",
                params![before.as_millisecond(), PRUNE_BATCH],
            )
        })
        .await
    }
}

/// Makes the task's conversation that of its context, if the stored record had another. Only then is it
/// news: a later task of the context may have replaced the one that this task has kept.
pub(super) fn store(
    db: &Connection,
    Commit {
        id,
        record,
        program,
        ..
    }: &Commit,
) -> rusqlite::Result<()> {
    let Some(conversation) = &record.work.conversation else {
        return Ok(());
    };
    let is_known = db
        .prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND json_valid(record) AND record ->> '$.work.conversation' = ?")?
        .exists((id, conversation))?;
    if !is_known {
        let now = Timestamp::now().as_millisecond();
        db.prepare_cached(
            "INSERT INTO conversations VALUES (?1, ?2, ?3, ?5, ?6, ?6, ?4, NULL, NULL)
             ON CONFLICT DO UPDATE SET id = ?5, updated_at = ?6,
                started_at = iif(id = ?5, started_at, ?6), cost_usd = iif(id = ?5, cost_usd, NULL), tokens = iif(id = ?5, tokens, NULL)",
        )?
        .execute(params![
            record.caller.id,
            record.context,
            program,
            record.agent,
            conversation,
            now
        ])?;
    }
    Ok(())
}

pub(super) fn store_totals(
    db: &Connection,
    Commit {
        record, program, ..
    }: &Commit,
    usage: &Usage,
) -> rusqlite::Result<()> {
    db.prepare_cached(&format!(
        "UPDATE conversations SET cost_usd = ?5, tokens = ?6 WHERE {OWN_ROW}"
    ))?
    .execute(params![
        record.caller.id,
        record.context,
        program,
        record.agent,
        usage.conversation_cost_usd,
        usage.conversation_tokens.map(|it| serde_json::json!(it))
    ])
    .map(drop)
}
