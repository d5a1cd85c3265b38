//! The configuration: its keys, their defaults, and what follows from them.

mod drop_in;
mod exposure;
mod load;
mod origin;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use onit_actors::{lifecycle::Policy, model::PeerName, supervisor::Settings};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{
    agents::Kind,
    authority::{self, AuthorityKind, embedded::Rules},
    base::{Seconds, Secret, http_client, values},
    http::a2a,
    peers,
    process::Program,
    runner, summary,
};

/// Far more than one caller has use for, and a tenth of the default queue.
const OPEN_TASKS_AMONG_OTHERS: u32 = 1000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    pub admin: Admin,
    pub journal: Journal,
    pub authority: authority::Config,
    pub callers: BTreeMap<String, Secret>,
    pub card: a2a::CardConfig,
    pub push: a2a::PushConfig,
    pub worker: runner::Config,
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

#[derive(Debug, Deserialize)]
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Notify {
    command: Vec<String>,
}

impl Config {
    pub fn notify_program(&self) -> anyhow::Result<Option<Program>> {
        let command = Some(&self.notify.command).filter(|it| !it.is_empty());
        let found = command.map(|command| Program::find(command, &self.folder));
        found.transpose().context("cannot run notify.command")
    }

    pub fn settings(&self) -> Settings {
        Settings {
            policy: Policy {
                interval_seconds: self.progress.interval_seconds.as_secs_f64().ceil() as u64,
                retry: self.authority.retry_seconds.0,
                max_attempts: self.worker.max_attempts.get(),
                turn_timeout: self.worker.timeout_seconds.0,
                outage_limit: self.worker.outage_seconds.0,
                delegation_timeout: self.delegation.timeout_seconds.0,
                poll_interval: self.delegation.poll_seconds.0,
                max_hops: self.delegation.max_hops,
            },
            max_concurrent: self.worker.slots(),
            max_queued: self.worker.max_queued.get(),
            max_summaries: self.summary.max_concurrent.get(),
            summary_timeout: self.summary.timeout_seconds.0,
            sweep_interval: self.sweep_interval(),
            retention: Some(self.journal.retention).filter(|kept| !kept.is_zero()),
            grace: self.shutdown.grace_seconds,
        }
    }

    /// A lone caller can crowd out no one, so only the queue limits it.
    pub fn inbox_rules(&self) -> Rules {
        let default = (self.callers.len() > 1).then_some(OPEN_TASKS_AMONG_OTHERS);
        Rules {
            max_open_tasks: self.server.max_open_tasks.map(NonZeroU32::get).or(default),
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

    /// The folder that the worker works in.
    pub fn served_folder(&self) -> PathBuf {
        let folder = self
            .folder
            .join(self.worker.directory.clone().unwrap_or_default());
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
        Ok(state.join("onit").join(self.own_name()).join("journal.db"))
    }

    /// For what workers keep between turns. It is apart from the journal, which a sandbox hides.
    pub fn data_folder(&self) -> anyhow::Result<PathBuf> {
        let data = dirs::data_local_dir().context("there is no home folder; set HOME")?;
        Ok(data.join("onit").join(self.own_name()))
    }

    /// Readable, and different for each served folder.
    fn own_name(&self) -> String {
        let served = self.served_folder();
        let hash = Sha256::digest(served.as_os_str().as_encoded_bytes());
        let name = served.file_name().unwrap_or_default().to_string_lossy();
        format!("{name:.40}-{}", hex::encode(&hash[..6]))
    }

    /// Whether onit is only being tried out, so that a listener without tokens may stay without.
    pub fn is_open_mode(&self) -> bool {
        self.worker.kind == Kind::Command
            && self.server.listen.ip().is_loopback()
            && self.admin.listen.ip().is_loopback()
            && self.server.public_url.is_none()
    }

    /// Whether the public listener may do without tokens. A signing key shows that it should not.
    pub fn allows_anonymous_callers(&self) -> bool {
        self.is_open_mode() && self.authority.signing_key.is_none()
    }

    fn sweep_interval(&self) -> Duration {
        let is_reachable =
            self.server.public_url.is_some() || !self.server.listen.ip().is_loopback();
        let gets_webhooks = is_reachable && self.authority.signing_key.is_some();
        let must_poll = self.authority.kind == AuthorityKind::Inkbox && !gets_webhooks;
        let default = Seconds::new(if must_poll { 10 } else { 60 });
        self.authority.sweep_seconds.unwrap_or(default).0
    }
}
