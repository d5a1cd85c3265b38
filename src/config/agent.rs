//! One agent's view of the configuration, whether it is `[worker]` or one of `[agents]`.

use std::{mem, path::PathBuf, time::Duration};

use anyhow::Context;
use onit_actors::{lifecycle::Policy, model::AgentName, ports::Settings};

use super::{Config, name_for};
use crate::{
    a2a::card,
    authority::AuthorityKind,
    base::{ConfigError, Seconds, is_plain_name},
    runner,
};

#[derive(Clone, Copy)]
pub struct AgentConfig<'c> {
    pub name: &'c AgentName,
    pub worker: &'c runner::Config,
    pub config: &'c Config,
}

impl Config {
    /// `[worker]` first, if there is one.
    pub fn agents(&self) -> impl Iterator<Item = AgentConfig<'_>> {
        let named = self.agents.keys().filter(|name| !name.is_default());
        self.agent(&AgentName::default())
            .into_iter()
            .chain(named.filter_map(|name| self.agent(name)))
    }

    pub fn agent(&self, name: &AgentName) -> Option<AgentConfig<'_>> {
        let (name, worker) = self.agents.get_key_value(name)?;
        Some(AgentConfig {
            name,
            worker,
            config: self,
        })
    }

    /// Whether there is more than one agent, so that messages must say which they are about.
    pub fn is_team(&self) -> bool {
        self.agents.len() > 1
    }

    /// What no task may see, wherever it lies.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let folders = [dirs::state_dir(), dirs::data_local_dir()]
            .into_iter()
            .flatten();
        let own = folders
            .map(|it| it.join("onit"))
            .chain(self.file.clone())
            .chain(self.journal_path())
            .chain(self.agents.values().filter_map(|it| {
                Some(
                    self.folder
                        .join(it.forge.as_ref()?.private_key_file.as_ref()?),
                )
            }));
        let with_keys = self.agents().map(|it| it.served_folder().join(".env"));
        let own =
            own.chain(with_keys.filter(|file| crate::base::env_file::sets(file, "INKBOX_API_KEY")));
        own.flat_map(std::path::absolute).collect()
    }

    /// Makes `[worker]` an agent like any other, and gives each agent its name and its card.
    pub(super) fn resolve_agents(&mut self) -> Result<(), ConfigError> {
        for (name, agent) in &mut self.agents {
            let taken = Err("it is that of [worker]");
            if let Err(rule) = if name.is_default() {
                taken
            } else {
                is_plain_name(name.as_str())
            } {
                return Err(ConfigError::new(
                    format!("agents.{name}"),
                    format!("has a name that no agent can have: {rule}"),
                ));
            }
            agent.name = name.clone();
            agent.resolve();
            let card = agent.card.get_or_insert_default();
            card.name = card
                .name
                .take()
                .or_else(|| name.to_string().try_into().ok());
        }
        if let Some(mut worker) = self.worker.take() {
            worker.resolve();
            if worker.card.replace(mem::take(&mut self.card)).is_some() {
                return Err(
                    worker.error("card", "is not read: the worker's card is the [card] table")
                );
            }
            self.agents.insert(worker.name.clone(), worker);
        }
        Ok(())
    }
}

impl<'c> AgentConfig<'c> {
    /// An error in setting it up, with the line of the key that it names, or else of the table.
    pub fn with_config_line(&self, error: anyhow::Error) -> anyhow::Error {
        let names_no_key = error.downcast_ref::<ConfigError>().is_none();
        self.config
            .with_line(match names_no_key && !self.name.is_default() {
                true => error.context(ConfigError::new(self.name.table(), "cannot be used")),
                false => error,
            })
    }

    pub fn card(&self) -> card::Config {
        self.worker.card.clone().unwrap_or_default()
    }

    /// Only `[worker]` can be Inkbox's. The others always have the embedded inbox.
    pub fn is_at_inkbox(&self) -> bool {
        self.name.is_default() && self.config.authority.kind == AuthorityKind::Inkbox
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

    /// The commands that run outside its turns' second wall, each with the folder that its files are found from.
    pub fn scripts(self) -> [(&'c [String], PathBuf); 6] {
        let (worker, config) = (self.worker, self.config);
        let beside_config = |words| {
            (
                words,
                std::path::absolute(config.folder.join(".")).unwrap_or_default(),
            )
        };
        [
            beside_config(&config.notify.command[..]),
            beside_config(&config.summary.command[..]),
            beside_config(&worker.git.publish[..]),
            beside_config(&worker.launcher[..]),
            beside_config(&worker.command[..]),
            (&worker.command[..], self.served_folder()),
        ]
    }

    pub fn settings(&self) -> Settings {
        let Self { worker, config, .. } = self;
        let shared = Policy {
            interval_seconds: config.progress.interval_seconds.as_secs_f64().ceil() as u64,
            retry: config.authority.retry_seconds.0,
            delegation_timeout: config.delegation.timeout_seconds.0,
            poll_interval: config.delegation.poll_seconds.0,
            max_hops: config.delegation.max_hops,
            can_resume: !self.is_at_inkbox(),
            ..Policy::default()
        };
        Settings {
            policy: worker.policy(shared),
            program: worker.kind.name(),
            max_concurrent: worker.slots(),
            max_queued: worker.max_queued.get(),
            sweep_interval: self.sweep_interval(),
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
