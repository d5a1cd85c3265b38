//! The callers of the public listener: those in the config, those that `onit callers` has added, and
//! the one whose token onit makes for `onit send`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use jiff::Timestamp;
use onit_actors::{journal::Journal, model::Budgets};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{
    Access, Listener, Problem,
    access::{ANONYMOUS, Admission, OPERATOR, SIGNED_SENDER},
    people::check_name,
    tokens::{Issued, TokenFolder},
};
use crate::base::{Secret, TokenHash};

/// The holder of the token that onit makes.
const LOCAL: &str = "local";
/// The last is the budget of everyone else.
pub const RESERVED_NAMES: [&str; 5] = [LOCAL, ANONYMOUS, OPERATOR, SIGNED_SENDER, Budgets::DEFAULT];
const FILE: &str = "callers.json";
const NO_SUCH_CALLER: Problem = Problem::NotFound("there is no such caller");
const IS_CONFIGURED: Problem = Problem::conflict(
    "that caller's token is in the config: change it there, and run `onit reload`",
);

pub struct Callers {
    journal_path: PathBuf,
    pub access: Access,
    /// Held through each change, so that the file and the listener agree.
    state: Mutex<State>,
}

struct State {
    configured: Configured,
    stored: Stored,
}

/// What the config says.
#[derive(Default)]
pub struct Configured {
    pub tokens: BTreeMap<String, TokenHash>,
    pub may_be_open: bool,
    /// Whether any agent takes tasks from the holders of tokens.
    pub has_inbox: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    added: BTreeMap<String, Issued>,
    /// Those of the config that was last served, if one is known.
    configured: Option<BTreeMap<String, TokenHash>>,
    /// Their tasks and checkouts go by the name. One of the config's may come back with the token that it had.
    removed: BTreeMap<String, Option<TokenHash>>,
    /// The listener needs a token even with no caller left.
    stays_closed: bool,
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
    pub(super) async fn open(journal: &Journal, journal_path: PathBuf) -> anyhow::Result<Self> {
        let (folder, earlier) = (
            TokenFolder::beside(&journal_path),
            Stored::in_format_2(journal).await?,
        );
        let has_rows = !earlier.added.is_empty();
        let stored = match folder.read(FILE)? {
            Some(stored) => stored,
            None => folder.write(FILE, &earlier).map(|()| earlier)?,
        };
        if has_rows {
            journal
                .write(|db| db.execute("DELETE FROM callers", []))
                .await?;
        }
        Ok(Self {
            journal_path,
            access: Access::default(),
            state: Mutex::new(State {
                configured: Configured::default(),
                stored,
            }),
        })
    }

    /// The names that `onit callers` has added, read with no onit.
    pub fn added_beside(journal: &Path) -> anyhow::Result<Vec<String>> {
        let stored: Stored = TokenFolder::beside(journal).read(FILE)?.unwrap_or_default();
        Ok(stored.added.into_keys().collect())
    }

    /// Takes a config's callers, if they fit and `provided` succeeds.
    pub async fn configure(
        &self,
        configured: Configured,
        provided: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let mut state = self.state.lock().await;
        let mut stored = state.stored.with_configured(&configured.tokens)?;
        let was_closed = self.access.needs_token() && state.configured.has_inbox;
        stored.stays_closed |= was_closed && configured.may_be_open && configured.tokens.is_empty();
        let callers = self.find(&configured, &stored)?;
        provided.await?;
        if stored != state.stored
            && let Err(error) = self.save(&stored)
        {
            log::error!("the next start will not know who has been removed: {error:#}");
        }
        *state = State { configured, stored };
        self.admit(callers);
        Ok(())
    }

    /// An open listener has none.
    pub async fn list(&self) -> Result<Vec<ListedCaller>, Problem> {
        let state = self.state.lock().await;
        Ok(self
            .find(&state.configured, &state.stored)
            .map_err(Problem::failed)?
            .unwrap_or_default())
    }

    pub(super) async fn add(&self, name: &str) -> Result<Secret, Problem> {
        check_name(name)?;
        self.change(name, |source, configured, stored| {
            if !configured.has_inbox {
                return Err(Problem::conflict("tasks come only from Inkbox, where authority.allowed_callers says who may call"));
            } else if source.is_some() {
                return Err(Problem::conflict("there is such a caller already. `onit callers rotate` gives it a new token"));
            } else if stored.removed.contains_key(name) {
                return Err(Problem::Conflict(was_removed(name).into()));
            }
            stored.stays_closed = true;
            Ok(stored.issue(name))
        }).await
    }

    pub(super) async fn rotate(&self, name: &str) -> Result<Secret, Problem> {
        self.change(name, |source, _, stored| {
            match source.ok_or(NO_SUCH_CALLER)? {
                Source::Config => Err(IS_CONFIGURED),
                Source::Journal => Ok(stored.issue(name)),
                Source::TokenFile => Listener::Public
                    .renew_token(&self.journal_path)
                    .map_err(Problem::failed),
            }
        })
        .await
    }

    pub(super) async fn remove(&self, name: &str) -> Result<(), Problem> {
        self.change(name, |source, _, stored| {
            match source.ok_or(NO_SUCH_CALLER)? {
                Source::Config => Err(IS_CONFIGURED),
                Source::TokenFile => Err(Problem::conflict(
                    "that is the token of `onit send` on this machine, which can only be rotated",
                )),
                Source::Journal => {
                    stored.added.remove(name);
                    stored.removed.insert(name.into(), None);
                    Ok(())
                }
            }
        })
        .await
    }

    pub(super) async fn reuse(&self, name: &str) -> Result<(), Problem> {
        let missing = Problem::NotFound("no removed caller has that name");
        self.change(name, |_, _, stored| {
            stored.removed.remove(name).map(drop).ok_or(missing)
        })
        .await
    }

    /// `change` is told where the caller with that name is kept, if there is one.
    async fn change<T>(
        &self,
        name: &str,
        change: impl FnOnce(Option<Source>, &Configured, &mut Stored) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let State { configured, stored } = &mut *self.state.lock().await;
        let find = |stored: &Stored| self.find(configured, stored).map_err(Problem::failed);
        let source = find(stored)?
            .into_iter()
            .flatten()
            .find(|it| it.name == name)
            .map(|it| it.source);
        let mut changed = stored.clone();
        let result = change(source, configured, &mut changed)?;
        let callers = find(&changed)?;
        if changed != *stored {
            self.save(&changed).map_err(Problem::failed)?;
        }
        *stored = changed;
        self.admit(callers);
        Ok(result)
    }

    /// `None` if the listener is open.
    fn find(
        &self,
        configured: &Configured,
        stored: &Stored,
    ) -> anyhow::Result<Option<Vec<ListedCaller>>> {
        if !configured.has_inbox {
            return Ok(Some(Vec::new()));
        }
        let listed = |name: &str, source, token, issued_at| ListedCaller {
            name: name.into(),
            source,
            issued_at,
            token,
        };
        let mut callers: Vec<_> = stored
            .added
            .iter()
            .map(|(name, it)| listed(name, Source::Journal, it.hash, Some(it.at)))
            .collect();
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
            callers.push(listed(name, Source::Config, *token, None));
        }
        if configured.tokens.is_empty() {
            if configured.may_be_open && !stored.stays_closed {
                return Ok(None);
            }
            let token = Listener::Public.own_token(&self.journal_path)?;
            callers.push(listed(LOCAL, Source::TokenFile, token.hash(), None));
        }
        callers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(callers))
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

    fn save(&self, stored: &Stored) -> anyhow::Result<()> {
        TokenFolder::beside(&self.journal_path).write(FILE, stored)
    }
}

impl Stored {
    /// That format has them in the journal.
    async fn in_format_2(journal: &Journal) -> anyhow::Result<Self> {
        let read = |row: &rusqlite::Row<'_>| {
            let at = Timestamp::from_millisecond(row.get("issued_at")?).unwrap_or_default();
            Ok((
                row.get("name")?,
                Issued {
                    hash: TokenHash(row.get("hash")?),
                    at,
                },
            ))
        };
        let added = journal
            .read(move |db| {
                db.prepare("SELECT * FROM callers")?
                    .query_map([], read)?
                    .collect()
            })
            .await?;
        let select = "SELECT subject FROM actions WHERE action = 'remove_caller' AND subject NOT IN (SELECT name FROM callers)";
        let removed = journal
            .read(|db| {
                db.prepare(select)?
                    .query_map([], |row| Ok((row.get(0)?, None)))?
                    .collect()
            })
            .await?;
        let stays_closed = journal.fact("needs_token".into()).await?.is_some();
        Ok(Self {
            added,
            removed,
            stays_closed,
            configured: None,
        })
    }

    fn with_configured(&self, tokens: &BTreeMap<String, TokenHash>) -> anyhow::Result<Self> {
        let mut next = Self {
            configured: Some(tokens.clone()),
            ..self.clone()
        };
        for (name, token) in tokens {
            let earlier = next
                .removed
                .remove(name)
                .filter(|_| self.configured.is_some());
            ensure!(
                earlier.is_none_or(|it| it == Some(*token)),
                "callers.{name}: {}",
                was_removed(name)
            );
        }
        let gone = self
            .configured
            .iter()
            .flatten()
            .filter(|(name, _)| !tokens.contains_key(*name));
        next.removed
            .extend(gone.map(|(name, token)| (name.clone(), Some(*token))));
        Ok(next)
    }

    fn issue(&mut self, name: &str) -> Secret {
        let (token, issued) = Issued::random();
        self.added.insert(name.into(), issued);
        token
    }
}

fn was_removed(name: &str) -> String {
    format!(
        "a removed caller had that name, and its next holder would get that one's tasks and checkouts. Choose another, or if you mean that, first run `onit callers reuse {name}`"
    )
}
