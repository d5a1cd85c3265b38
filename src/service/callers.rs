//! The callers of the public listener: those in the config, those that `onit callers` has added, and
//! the one whose token onit makes for `onit send`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::bail;
use jiff::Timestamp;
use onit_actors::{
    journal::{Journal, JournalError},
    model::Budgets,
};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{
    Access, Listener, Problem,
    access::{ANONYMOUS, Admission, OPERATOR, SIGNED_SENDER},
};
use crate::base::{Secret, TokenHash, is_plain_name};

/// The holder of the token that onit makes.
const LOCAL: &str = "local";
/// The last is the budget of everyone else.
pub const RESERVED_NAMES: [&str; 5] = [LOCAL, ANONYMOUS, OPERATOR, SIGNED_SENDER, Budgets::DEFAULT];
/// The fact that keeps the listener closed once its last caller is gone.
const STAYS_CLOSED: &str = "needs_token";

const NO_SUCH_CALLER: Problem = Problem::NotFound("there is no such caller");
const IS_CONFIGURED: Problem = Problem::conflict(
    "that caller's token is in the config: change it there, and run `onit reload`",
);

pub struct Callers {
    journal: Journal,
    journal_path: PathBuf,
    pub access: Access,
    /// Held through each change, so that the journal and the listener agree.
    configured: Mutex<Configured>,
}

/// What the config says.
#[derive(Default)]
pub struct Configured {
    pub tokens: BTreeMap<String, TokenHash>,
    pub may_be_open: bool,
    /// Whether any agent takes tasks from the holders of tokens.
    pub has_inbox: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ListedCaller {
    pub name: String,
    pub source: Source,
    pub issued_at: Option<Timestamp>,
    #[serde(skip)]
    token: TokenHash,
}

/// Where a token is kept.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Config,
    Journal,
    TokenFile,
}

impl Callers {
    pub fn new(journal: Journal, journal_path: PathBuf) -> Self {
        Self {
            journal,
            journal_path,
            access: Access::default(),
            configured: Mutex::default(),
        }
    }

    /// Takes a config's callers, if they fit and `provided` succeeds.
    pub async fn configure(
        &self,
        new: Configured,
        provided: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let mut configured = self.configured.lock().await;
        let is_closed = self.access.needs_token() && configured.has_inbox;
        let callers = self.find(&new, is_closed).await?;
        provided.await?;
        let would_open = new.may_be_open && new.tokens.is_empty();
        *configured = new;
        self.admit(callers);
        if is_closed
            && would_open
            && let Err(error) = self.keep_closed().await
        {
            log::error!(
                "the next start will take tasks with no token, since the journal cannot be written: {error}"
            );
        }
        Ok(())
    }

    /// An open listener has none.
    pub async fn list(&self) -> Result<Vec<ListedCaller>, Problem> {
        let configured = self.configured.lock().await;
        Ok(self
            .find(&configured, false)
            .await
            .map_err(Problem::failed)?
            .unwrap_or_default())
    }

    pub async fn add(&self, name: &str) -> Result<Secret, Problem> {
        is_plain_name(name).map_err(|rule| Problem::Malformed(rule.into()))?;
        let configured = self.configured.lock().await;
        if !configured.has_inbox {
            return Err(Problem::conflict(
                "tasks come only from Inkbox, where authority.allowed_callers says who may call",
            ));
        }
        if RESERVED_NAMES.contains(&name) {
            return Err(Problem::conflict("onit has its own use for that name"));
        }
        if self.source_of(name, &configured).await?.is_some() {
            return Err(Problem::conflict(
                "there is such a caller already. `onit callers rotate` gives it a new token",
            ));
        }
        self.keep_closed().await?;
        let token = self.issue(name).await?;
        self.refresh(&configured).await.map(|()| token)
    }

    pub async fn rotate(&self, name: &str) -> Result<Secret, Problem> {
        let configured = self.configured.lock().await;
        let token = match self
            .source_of(name, &configured)
            .await?
            .ok_or(NO_SUCH_CALLER)?
        {
            Source::Config => return Err(IS_CONFIGURED),
            Source::Journal => self.issue(name).await?,
            Source::TokenFile => Listener::Public
                .renew_token(&self.journal_path)
                .map_err(Problem::failed)?,
        };
        self.refresh(&configured).await.map(|()| token)
    }

    pub async fn remove(&self, name: &str) -> Result<(), Problem> {
        let configured = self.configured.lock().await;
        match self
            .source_of(name, &configured)
            .await?
            .ok_or(NO_SUCH_CALLER)?
        {
            Source::Config => return Err(IS_CONFIGURED),
            Source::TokenFile => {
                return Err(Problem::conflict(
                    "that is the token of `onit send` on this machine, which can only be rotated",
                ));
            }
            Source::Journal => {}
        }
        let name = name.to_owned();
        self.journal
            .write(|db| db.execute("DELETE FROM callers WHERE name = ?", [name]))
            .await?;
        self.refresh(&configured).await
    }

    /// `None` if the listener is open.
    async fn find(
        &self,
        configured: &Configured,
        is_closed: bool,
    ) -> anyhow::Result<Option<Vec<ListedCaller>>> {
        if !configured.has_inbox {
            return Ok(Some(Vec::new()));
        }
        let mut callers = self.stored().await?;
        let listed = |name: &str, source, token| ListedCaller {
            name: name.into(),
            source,
            issued_at: None,
            token,
        };
        for (name, token) in &configured.tokens {
            if let Some(twin) = callers
                .iter()
                .find(|it| it.name == *name || it.token == *token)
            {
                bail!(
                    "callers.{name} repeats the name or token of {}, whom `onit callers` has added. Take it out of the file",
                    twin.name
                );
            }
            callers.push(listed(name, Source::Config, *token));
        }
        if configured.tokens.is_empty() {
            let is_closed = is_closed || self.journal.fact(STAYS_CLOSED.into()).await?.is_some();
            if configured.may_be_open && !is_closed {
                return Ok(None);
            }
            let token = Listener::Public.own_token(&self.journal_path)?;
            callers.push(listed(LOCAL, Source::TokenFile, token.hash()));
        }
        callers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(callers))
    }

    async fn source_of(
        &self,
        name: &str,
        configured: &Configured,
    ) -> Result<Option<Source>, Problem> {
        let callers = self
            .find(configured, false)
            .await
            .map_err(Problem::failed)?;
        Ok(callers
            .into_iter()
            .flatten()
            .find(|it| it.name == name)
            .map(|it| it.source))
    }

    async fn refresh(&self, configured: &Configured) -> Result<(), Problem> {
        self.admit(self.find(configured, true).await.map_err(Problem::failed)?);
        Ok(())
    }

    fn admit(&self, callers: Option<Vec<ListedCaller>>) {
        let tokens =
            |all: Vec<ListedCaller>| all.into_iter().map(|it| (it.name, it.token)).collect();
        self.access.admit(
            callers
                .map(tokens)
                .map_or(Admission::Open, Admission::Tokens),
        );
    }

    async fn keep_closed(&self) -> Result<(), JournalError> {
        self.journal
            .save_fact(STAYS_CLOSED.into(), "true".into())
            .await
    }

    /// A token is too long to guess, so a plain hash hides it.
    async fn issue(&self, name: &str) -> Result<Secret, JournalError> {
        let (token, name, now) = (Secret::random(), name.to_owned(), Timestamp::now());
        let (hash, replace) = (
            token.hash().0,
            "INSERT OR REPLACE INTO callers VALUES (?, ?, ?)",
        );
        self.journal
            .write(move |db| db.execute(replace, params![name, hash, now.as_millisecond()]))
            .await?;
        Ok(token)
    }

    async fn stored(&self) -> Result<Vec<ListedCaller>, JournalError> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok(ListedCaller {
                name: row.get("name")?,
                source: Source::Journal,
                issued_at: Timestamp::from_millisecond(row.get("issued_at")?).ok(),
                token: TokenHash(row.get("hash")?),
            })
        };
        self.journal
            .read(move |db| {
                db.prepare("SELECT * FROM callers")?
                    .query_map([], read)?
                    .collect()
            })
            .await
    }
}
