//! Which conversation an agent holds in each caller's context.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Journal, JournalError, PRUNE_BATCH, time};
use crate::model::{AgentName, CallerId, ContextId, ConversationId};

/// Names the conversation of one caller's context.
#[derive(Clone, Debug)]
pub struct ConversationKey {
    pub caller: CallerId,
    pub context: ContextId,
    /// The kind of program, such as `claude`. One kind's id means nothing to another.
    pub agent: &'static str,
}

/// A conversation that an agent can resume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub id: ConversationId,
    pub started_at: Timestamp,
}

/// The conversations of one agent.
#[derive(Clone)]
pub struct Conversations {
    journal: Journal,
    agent: AgentName,
}

/// Selects the row of a key and an agent.
const OWN_ROW: &str = "caller = ?1 AND context = ?2 AND program = ?3 AND agent = ?4";

impl Conversations {
    /// The context's conversation, if it has had one.
    pub async fn find(&self, key: ConversationKey) -> Result<Option<Conversation>, JournalError> {
        let agent = self.agent.clone();
        let read = self.journal.read(move |db| {
            db.prepare_cached(&format!(
                "SELECT id, started_at FROM conversations WHERE {OWN_ROW}"
            ))?
            .query_row(params![key.caller, key.context, key.agent, agent], |row| {
                Ok(Conversation {
                    id: row.get("id")?,
                    started_at: time(row, "started_at")?,
                })
            })
            .optional()
        });
        read.await
    }

    /// Replaces the context's conversation, or marks it as still in use.
    pub fn save(
        &self,
        key: ConversationKey,
        id: ConversationId,
    ) -> impl Future<Output = Result<usize, JournalError>> + use<> {
        let agent = self.agent.clone();
        self.journal.write(move |db| {
            let now = Timestamp::now().as_millisecond();
            db.prepare_cached(
                "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, NULL)
                 ON CONFLICT DO UPDATE SET id = ?4, updated_at = ?5,
                    started_at = iif(id = ?4, started_at, ?5), cost_usd = iif(id = ?4, cost_usd, NULL)",
            )?
            .execute(params![key.caller, key.context, key.agent, id, now, agent])
        })
    }

    /// What the context's conversation has cost, as its agent last said.
    pub async fn cost(&self, key: ConversationKey) -> Result<f64, JournalError> {
        let agent = self.agent.clone();
        let read = self.journal.read(move |db| {
            db.prepare_cached(&format!(
                "SELECT total(cost_usd) FROM conversations WHERE {OWN_ROW}"
            ))?
            .query_row(params![key.caller, key.context, key.agent, agent], |row| {
                row.get(0)
            })
        });
        read.await
    }

    /// Replaces what the context's conversation has cost.
    pub fn save_cost(
        &self,
        key: ConversationKey,
        usd: f64,
    ) -> impl Future<Output = Result<usize, JournalError>> + use<> {
        let agent = self.agent.clone();
        self.journal.write(move |db| {
            db.prepare_cached(&format!(
                "UPDATE conversations SET cost_usd = ?5 WHERE {OWN_ROW}"
            ))?
            .execute(params![key.caller, key.context, key.agent, agent, usd])
        })
    }
}

impl Journal {
    /// The conversations of this agent.
    pub fn conversations(&self, agent: AgentName) -> Conversations {
        let journal = self.clone();
        Conversations { journal, agent }
    }

    /// [`Conversations::find`], for the default agent.
    pub async fn conversation(
        &self,
        key: ConversationKey,
    ) -> Result<Option<Conversation>, JournalError> {
        self.conversations(AgentName::default()).find(key).await
    }

    /// [`Conversations::save`], for the default agent.
    pub fn save_conversation(
        &self,
        key: ConversationKey,
        id: ConversationId,
    ) -> impl Future<Output = Result<usize, JournalError>> + use<> {
        self.conversations(AgentName::default()).save(key, id)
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
