//! Which conversation an agent holds in each caller's context.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Journal, JournalError, PRUNE_BATCH, time};
use crate::model::{CallerId, ContextId, ConversationId};

/// Names the conversation of one caller's context.
#[derive(Clone, Debug)]
pub struct ConversationKey {
    pub caller: CallerId,
    pub context: ContextId,
    /// One agent's id means nothing to another.
    pub agent: &'static str,
}

/// A conversation that an agent can resume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub id: ConversationId,
    pub started_at: Timestamp,
}

impl Journal {
    /// The context's conversation, if it has had one.
    pub async fn conversation(
        &self,
        key: ConversationKey,
    ) -> Result<Option<Conversation>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT id, started_at FROM conversations WHERE caller = ? AND context = ? AND program = ?",
            )?
            .query_row(params![key.caller, key.context, key.agent], |row| {
                Ok(Conversation {
                    id: row.get("id")?,
                    started_at: time(row, "started_at")?,
                })
            })
            .optional()
        })
        .await
    }

    /// Replaces the context's conversation, or marks it as still in use.
    pub fn save_conversation(
        &self,
        key: ConversationKey,
        id: ConversationId,
    ) -> impl Future<Output = Result<usize, JournalError>> + use<> {
        self.write(move |db| {
            let now = Timestamp::now().as_millisecond();
            db.prepare_cached(
                "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4, ?5, ?5, '', NULL)
                 ON CONFLICT DO UPDATE SET id = ?4, updated_at = ?5,
                     started_at = iif(id = ?4, started_at, ?5), cost_usd = iif(id = ?4, cost_usd, NULL)",
            )?
            .execute(params![key.caller, key.context, key.agent, id, now])
        })
    }

    /// What the context's conversation has cost, as its agent last said.
    pub async fn conversation_cost(&self, key: ConversationKey) -> Result<f64, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT total(cost_usd) FROM conversations WHERE caller = ? AND context = ? AND program = ?",
            )?
            .query_row(params![key.caller, key.context, key.agent], |row| row.get(0))
        })
        .await
    }

    /// Replaces what the context's conversation has cost.
    pub fn save_conversation_cost(
        &self,
        key: ConversationKey,
        usd: f64,
    ) -> impl Future<Output = Result<usize, JournalError>> + use<> {
        self.write(move |db| {
            db.prepare_cached(
                "UPDATE conversations SET cost_usd = ? WHERE caller = ? AND context = ? AND program = ?",
            )?
            .execute(params![usd, key.caller, key.context, key.agent])
        })
    }

    /// Deletes a batch of the conversations unused since then whose context has no task left.
    pub async fn prune_conversations(&self, before: Timestamp) -> Result<usize, JournalError> {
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
