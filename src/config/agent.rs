//! One agent's view of the configuration, whether it is `[worker]` or one of `[agents]`.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use onit_actors::{lifecycle::Policy, model::AgentName, supervisor::Settings};

use super::{Config, name_for};
use crate::{a2a::card, authority::AuthorityKind, base::Seconds, runner};

/// The keys that messages name. They are written for `[worker]`.
const KEYS_IN_MESSAGES: [&str; 15] = [
    "allow_tools",
    "approvals",
    "args",
    "command",
    "directory",
    "env",
    "git",
    "kind",
    "kubernetes",
    "launcher",
    "model",
    "permissions",
    "silence_seconds",
    "tool_seconds",
    "workspace",
];

#[derive(Clone)]
pub struct AgentConfig<'c> {
    pub name: AgentName,
    pub worker: &'c runner::Config,
    pub config: &'c Config,
}

impl Config {
    /// `[worker]` first, if there is one.
    pub fn agents(&self) -> impl Iterator<Item = AgentConfig<'_>> {
        let default = self.worker.iter().map(|it| (AgentName::default(), it));
        let named = self.agents.iter().map(|(name, it)| (name.clone(), it));
        default.chain(named).map(|(name, worker)| AgentConfig {
            name,
            worker,
            config: self,
        })
    }

    pub fn agent(&self, name: &AgentName) -> Option<AgentConfig<'_>> {
        self.agents().find(|it| it.name == *name)
    }

    pub fn has_named_agents(&self) -> bool {
        !self.agents.is_empty()
    }
}

impl AgentConfig<'_> {
    /// Its table, as the file spells it.
    pub fn table(&self) -> String {
        match self.name.is_default() {
            true => "worker".into(),
            false => format!("agents.{}", self.name),
        }
    }

    /// Has a message name this agent's keys.
    pub fn reword(&self, message: &str) -> String {
        in_table(&self.table(), message)
    }

    /// An error in setting it up, with the line that it is about.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        let (table, mut message) = (self.table(), self.reword(&format!("{error:#}")));
        if !self.name.is_default() && !message.contains(&table) {
            message = format!("{table}: {message}");
        }
        let key = self.config.source.key_named_in(&message, &table);
        self.config.fault(key, &message)
    }

    /// Only `[worker]` can be Inkbox's. The others always have the embedded inbox.
    pub fn is_at_inkbox(&self) -> bool {
        self.name.is_default() && self.config.authority.kind == AuthorityKind::Inkbox
    }

    pub fn card(&self) -> card::Config {
        if self.name.is_default() {
            return self.config.card.clone();
        }
        let mut card = self.worker.card.clone().unwrap_or_default();
        card.name = card.name.or_else(|| self.name.to_string().try_into().ok());
        card
    }

    /// The folder that it works in.
    pub fn served_folder(&self) -> PathBuf {
        self.config.folder_of(Some(self.worker))
    }

    /// For what it keeps between turns. It is apart from the journal, which a sandbox hides.
    pub fn data_folder(&self) -> anyhow::Result<PathBuf> {
        let data = dirs::data_local_dir().context("there is no home folder; set HOME")?;
        let folder = data.join("onit").join(name_for(&self.served_folder()));
        Ok(match self.name.is_default() {
            true => folder,
            false => folder.join("agents").join(self.name.as_str()),
        })
    }

    pub fn settings(&self) -> Settings {
        let Self { worker, config, .. } = self;
        Settings {
            policy: Policy {
                interval_seconds: config.progress.interval_seconds.as_secs_f64().ceil() as u64,
                retry: config.authority.retry_seconds.0,
                max_attempts: worker.max_attempts.get(),
                turn_timeout: worker.timeout_seconds.0,
                outage_limit: worker.outage_seconds.0,
                delegation_timeout: config.delegation.timeout_seconds.0,
                poll_interval: config.delegation.poll_seconds.0,
                max_hops: config.delegation.max_hops,
            },
            max_concurrent: worker.slots(),
            max_queued: worker.max_queued.get(),
            max_summaries: config.summary.max_concurrent.get(),
            summary_timeout: config.summary.timeout_seconds.0,
            sweep_interval: self.sweep_interval(),
            retention: config.retention(),
            grace: config.shutdown.grace_seconds,
        }
    }

    fn sweep_interval(&self) -> Duration {
        let Config {
            server, authority, ..
        } = self.config;
        let is_reachable = server.public_url.is_some() || !server.listen.ip().is_loopback();
        let gets_webhooks = is_reachable && authority.signing_key.is_some();
        let must_poll = self.is_at_inkbox() && !gets_webhooks;
        let default = Seconds::new(if must_poll { 10 } else { 60 });
        authority.sweep_seconds.unwrap_or(default).0
    }
}

/// Has a message about `[worker]` name the keys of this table.
pub fn in_table(table: &str, message: &str) -> String {
    let rename =
        |text: String, key| text.replace(&format!("worker.{key}"), &format!("{table}.{key}"));
    KEYS_IN_MESSAGES.iter().fold(message.into(), rename)
}
