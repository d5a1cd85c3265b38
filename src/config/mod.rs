//! The configuration: its keys, their defaults, and what follows from them.

mod agent;
mod budgets;
mod check;
mod drop_in;
mod exposure;
mod like;
mod load;
mod notify;
mod origin;
mod reload;
mod source;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use onit_actors::model::{AgentName, Budgets, PeerName};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

pub use self::agent::AgentConfig;
use self::notify::Notify;
pub use self::notify::{Notice, Notifier};
use self::source::Source;
use crate::{
    a2a::card,
    agents::Kind,
    authority::{self, embedded::Rules},
    base::{Seconds, Secret, http_client, values},
    http::a2a,
    peers, runner, summary,
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    pub admin: Admin,
    pub journal: Journal,
    pub authority: authority::Config,
    pub callers: BTreeMap<String, Secret>,
    card: card::Config,
    pub push: a2a::PushConfig,
    /// Once the config is loaded, this is among `agents`, and has `card` as its own.
    worker: Option<runner::Config>,
    agents: BTreeMap<AgentName, runner::Config>,
    pub budgets: Budgets,
    pub peers: BTreeMap<PeerName, peers::Peer>,
    pub delegation: peers::Delegation,
    pub progress: Progress,
    pub summary: summary::Config,
    pub shutdown: Shutdown,
    notify: Notify,
    /// Where relative paths start: the file's folder, or without a file the current one.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The config file, if it holds a key or a token.
    #[serde(skip)]
    pub file_with_secrets: Option<PathBuf>,
    #[serde(skip)]
    source: Source,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    #[serde(deserialize_with = "values::address")]
    pub listen: SocketAddr,
    #[serde(deserialize_with = "values::web_url")]
    pub public_url: Option<Url>,
    /// How long a client may leave what it was sent unread, or pause in the middle of a body.
    pub stall_seconds: Seconds,
    max_open_tasks: Option<NonZeroU32>,
    deduplicate: bool,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8767).into(),
            public_url: None,
            stall_seconds: Seconds::new(60),
            max_open_tasks: None,
            deduplicate: true,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {
    #[serde(deserialize_with = "values::address")]
    pub listen: SocketAddr,
    pub token: Option<Secret>,
}

impl Default for Admin {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8768).into(),
            token: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Journal {
    path: Option<PathBuf>,
    #[serde(rename = "retention_days", deserialize_with = "values::days")]
    retention: Duration,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            path: None,
            retention: Duration::from_hours(30 * 24),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Progress {
    #[serde(deserialize_with = "values::zero_or_more_seconds")]
    interval_seconds: Duration,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            interval_seconds: Duration::from_secs(180),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shutdown {
    #[serde(deserialize_with = "values::zero_or_more_seconds")]
    grace_seconds: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self {
            grace_seconds: Duration::from_secs(20),
        }
    }
}

impl Config {
    /// `None` keeps finished tasks for ever.
    pub fn retention(&self) -> Option<Duration> {
        Some(self.journal.retention).filter(|kept| !kept.is_zero())
    }

    pub fn grace(&self) -> Duration {
        self.shutdown.grace_seconds
    }

    pub fn has_updates(&self) -> bool {
        !self.progress.interval_seconds.is_zero()
    }

    pub fn inbox_rules(&self) -> Rules {
        Rules {
            max_open_tasks: self.server.max_open_tasks.map(NonZeroU32::get),
            deduplicate: self.server.deduplicate,
        }
    }

    /// Where Inkbox can reach onit.
    pub fn webhook_url(&self) -> Option<Url> {
        Some(http_client::below(
            self.server.public_url.as_ref()?,
            &["webhook"],
        ))
    }

    pub fn manages_subscription(&self) -> bool {
        self.authority.manage_subscription
    }

    /// The folder that `worker` works in, or with none the config's own.
    fn folder_of(&self, worker: Option<&runner::Config>) -> PathBuf {
        let directory = worker.and_then(|it| it.directory.clone());
        let folder = self.folder.join(directory.unwrap_or_default());
        folder.canonicalize().unwrap_or(folder)
    }

    /// By default each served folder has a journal of its own, out of the worker's way.
    pub fn journal_path(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.journal.path {
            return Ok(self.folder.join(path));
        }
        let state = dirs::state_dir().or_else(dirs::data_local_dir);
        let state =
            state.context("there is no home folder to keep the journal in; set journal.path")?;
        let name = name_for(&self.folder_of(self.agents.get(&AgentName::default())));
        Ok(state.join("onit").join(name).join("journal.db"))
    }

    /// Whether onit is only being tried out, so that a listener without tokens may stay without.
    pub fn is_open_mode(&self) -> bool {
        self.agents().all(|it| it.worker.kind == Kind::Command)
            && self.server.listen.ip().is_loopback()
            && self.admin.listen.ip().is_loopback()
            && self.server.public_url.is_none()
    }

    /// Whether the public listener may do without tokens. A signing key shows that it should not.
    pub fn allows_anonymous_callers(&self) -> bool {
        self.is_open_mode() && self.authority.signing_key.is_none()
    }
}

/// Readable, and different for each served folder.
fn name_for(served: &Path) -> String {
    let hash = Sha256::digest(served.as_os_str().as_encoded_bytes());
    let name = served.file_name().unwrap_or_default().to_string_lossy();
    format!("{name:.40}-{}", hex::encode(&hash[..6]))
}
