//! What the journal keeps of a forge: the requests, and the pull requests that onit has opened.

use jiff::Timestamp;
use onit_actors::{
    journal::{Journal, JournalError, Json},
    model::{AgentName, CallerId, ContextId, TaskId},
};
use rusqlite::{ToSql, params};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Forge,
    model::{Number, Post},
};
use crate::a2a::start::Asked;

type Result<T> = std::result::Result<T, JournalError>;

#[derive(Clone)]
pub struct Store {
    journal: Journal,
    forge: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub caller: CallerId,
    pub context: ContextId,
}

/// Something that has happened on a thread, and how far onit has got with it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The same however often it is read, as in `comment-7`.
    pub id: String,
    pub thread: Number,
    pub at: Timestamp,
    /// Whom its task is charged to.
    pub person: String,
    pub conversation: Conversation,
    /// `None` once that is done.
    pub action: Option<Action>,
    /// Where a reaction is still to go.
    pub receipt: Option<Post>,
    /// It counts toward its thread's runs for the hour.
    pub is_run: bool,
    /// A stranger's issue as it stood when it was last known to be what was asked about.
    pub subject: Option<String>,
    /// The issue that its work closes, or else the branch that its work goes back to.
    pub closes: Option<Number>,
    pub base: Option<String>,
    /// For a try at red CI, the last thing that a person had done on the pull request.
    pub round_of: Option<String>,
    /// While it has yet to be followed to its end.
    pub task: Option<TaskId>,
    /// The position of the task's last event that the thread has.
    pub told: u32,
    /// Its comments.
    pub progress: Option<u64>,
    pub question: Option<u64>,
    /// The name of a comment that may be on its way, and since when.
    pub posting: Option<(String, Timestamp)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Start {
        text: String,
        asked: Asked,
    },
    Answer {
        text: String,
        task: TaskId,
    },
    Cancel,
    /// Cancels, and then frees the checkout.
    End,
    Free,
    Say(String),
}

/// A pull request of onit's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub number: Number,
    pub url: String,
    pub agent: AgentName,
    pub conversation: Conversation,
    /// Who began the work.
    pub person: String,
    /// As it was last seen.
    pub head: String,
    /// The id of the last comment or review by a person, and the last commit that was another's.
    pub last_word: String,
    pub last_push: String,
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub ended_at: Timestamp,
    pub merged: bool,
    /// Of all its tasks, and those that they delegated here.
    pub tokens: u64,
    pub unpriced_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// How far the forge has been read, by its own clock.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Nothing before it is a request.
    pub began: Timestamp,
    pub latest: Timestamp,
}

impl Request {
    pub fn is_open(&self) -> bool {
        self.action.is_some() || self.receipt.is_some() || self.task.is_some()
    }
}

impl Store {
    pub fn new(journal: &Journal, forge: &Forge) -> Self {
        Self {
            journal: journal.clone(),
            forge: format!("{} {}", forge.agent, forge.config.git_url().to_lowercase()),
        }
    }

    pub async fn cursor(&self) -> Result<Option<Cursor>> {
        let json = self.journal.fact(format!("forge {}", self.forge)).await?;
        Ok(json.and_then(|it| serde_json::from_str(&it).ok()))
    }

    pub async fn save_cursor(&self, cursor: Cursor) -> Result<()> {
        self.journal
            .save_fact(
                format!("forge {}", self.forge),
                serde_json::json!(cursor).to_string(),
            )
            .await
    }

    /// Adds it, or replaces it in its place in the order.
    pub async fn save(&self, request: &Request) -> Result<()> {
        let (forge, it) = (self.forge.clone(), request.clone());
        let sql = "INSERT INTO forge_requests VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET is_open = ?5, request = ?7";
        self.journal
            .write(move |db| {
                db.prepare_cached(sql)?
                    .execute(params![
                        forge,
                        it.id,
                        it.thread,
                        it.conversation.context,
                        it.is_open(),
                        it.at.as_millisecond(),
                        Json(&it)
                    ])
                    .map(drop)
            })
            .await
    }

    pub async fn open_requests(&self) -> Result<Vec<Request>> {
        self.select(
            "SELECT request FROM forge_requests WHERE forge = ? AND is_open AND ? ORDER BY key",
            true,
        )
        .await
    }

    pub async fn requests_on(&self, thread: Number) -> Result<Vec<Request>> {
        self.select(
            "SELECT request FROM forge_requests WHERE forge = ? AND thread = ? ORDER BY key",
            thread,
        )
        .await
    }

    pub async fn requests_in(&self, conversation: &Conversation) -> Result<Vec<Request>> {
        let sql = "SELECT request FROM forge_requests WHERE forge = ? AND context = ? ORDER BY key";
        let mut requests: Vec<Request> = self.select(sql, conversation.context.clone()).await?;
        requests.retain(|it| it.conversation == *conversation);
        Ok(requests)
    }

    /// Drops the requests from before then that are done with.
    pub async fn prune(&self, before: Timestamp) -> Result<()> {
        let (forge, sql) = (
            self.forge.clone(),
            "DELETE FROM forge_requests WHERE forge = ? AND NOT is_open AND at < ?",
        );
        self.journal
            .write(move |db| {
                db.execute(sql, params![forge, before.as_millisecond()])
                    .map(drop)
            })
            .await
    }

    pub async fn save_pull(&self, pull: &Pull) -> Result<()> {
        let (forge, it, sql) = (
            self.forge.clone(),
            pull.clone(),
            "INSERT OR REPLACE INTO pull_requests VALUES (?, ?, ?, ?)",
        );
        self.journal
            .write(move |db| {
                db.execute(
                    sql,
                    params![
                        forge,
                        it.number,
                        it.ending.map(|it| it.ended_at.as_millisecond()),
                        Json(&it)
                    ],
                )
                .map(drop)
            })
            .await
    }

    pub async fn pull(&self, number: Number) -> Result<Option<Pull>> {
        Ok(self
            .select(
                "SELECT pull FROM pull_requests WHERE forge = ? AND number = ?",
                number,
            )
            .await?
            .pop())
    }

    pub async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.select(
            "SELECT pull FROM pull_requests WHERE forge = ? AND ended_at IS NULL AND ?",
            true,
        )
        .await
    }

    /// What the conversation's tasks have used since its last pull request ended.
    pub async fn ending_of(
        &self,
        pull: &Pull,
        ended_at: Timestamp,
        merged: bool,
    ) -> Result<Ending> {
        let sql = "WITH own AS (
                 SELECT tasks.key FROM inbox_tasks AS sent JOIN tasks USING (id)
                 WHERE (sent.context, sent.caller, sent.agent) = (?1, ?2, ?3) AND sent.created_at > (
                     SELECT coalesce(max(ended_at), 0) FROM pull_requests
                     WHERE forge = ?4 AND pull ->> '$.conversation.context' = ?1 AND pull ->> '$.conversation.caller' = ?2))
             SELECT total(input_tokens + output_tokens), total(iif(cost_usd IS NULL, input_tokens + output_tokens, unpriced_tokens)), sum(cost_usd)
             FROM usage WHERE task IN (
                 SELECT key FROM own UNION SELECT tasks.key FROM delegations JOIN tasks ON id = peer_task WHERE task IN own)";
        let (forge, it) = (self.forge.clone(), pull.clone());
        let sums = self.journal.read(move |db| {
            db.query_row(
                sql,
                params![
                    it.conversation.context,
                    it.conversation.caller,
                    it.agent,
                    forge
                ],
                |row| row.try_into(),
            )
        });
        let (tokens, unpriced, cost_usd): (f64, f64, _) = sums.await?;
        Ok(Ending {
            ended_at,
            merged,
            tokens: tokens as u64,
            unpriced_tokens: unpriced as u64,
            cost_usd,
        })
    }

    async fn select<T: DeserializeOwned + Send + 'static>(
        &self,
        sql: &'static str,
        value: impl ToSql + Send + 'static,
    ) -> Result<Vec<T>> {
        let forge = self.forge.clone();
        self.journal
            .read(move |db| {
                db.prepare_cached(sql)?
                    .query_map(params![forge, value], |row| row.get(0).map(|Json(it)| it))?
                    .collect()
            })
            .await
    }
}

/// Those of all forges, in the order of their ends.
pub async fn pulls_ended_since(journal: &Journal, since: Timestamp) -> Result<Vec<Pull>> {
    let sql = "SELECT pull FROM pull_requests WHERE ended_at >= ? ORDER BY ended_at";
    journal
        .scan(move |db| {
            db.prepare_cached(sql)?
                .query_map([since.as_millisecond()], |row| {
                    row.get(0).map(|Json(it)| it)
                })?
                .collect()
        })
        .await
}
