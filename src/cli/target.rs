//! How a command finds the gateway that it talks to.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use onit_actors::{journal::is_in_use, model::AgentName};
use url::Url;

use crate::{
    a2a::AGENTS_PATH,
    base::{Secret, http_client, shell::for_a_shell, variables::OPERATOR_VARIABLE},
    config::Config,
    service::Listener,
};

const CALLER_VARIABLE: &str = "ONIT_TOKEN";

#[derive(clap::Args)]
pub struct Target {
    /// The server's URL [default: the gateway of this folder, or else the usual port]
    #[arg(long, value_name = "URL")]
    to: Option<Url>,
    /// The token to show it [default: $ONIT_TOKEN for a caller's command, $ONIT_OPERATOR_TOKEN for an operator's, or else the local gateway's own]
    #[arg(long)]
    token: Option<Secret>,
    /// Take the address and token from this config file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Act as this one of the config's [callers]
    #[arg(id = "as", long, value_name = "NAME", conflicts_with = "token")]
    caller: Option<String>,
    /// One of the gateway's [agents]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

pub struct Endpoint {
    pub url: Url,
    pub token: Option<Secret>,
    /// Whose token it is, if onit had to choose one of the config's callers.
    pub chosen_caller: Option<String>,
}

impl Target {
    pub fn find(&self, listener: Listener) -> anyhow::Result<Endpoint> {
        let config = nearest_config(self.config.as_deref())?;
        let caller = match &self.caller {
            Some(name) => {
                let found = config.callers.get_key_value(name);
                Some(found.with_context(|| {
                    format!("--as {name}: there is no such caller. Name their file with --config")
                })?)
            }
            None => config.callers.iter().next(),
        };
        let (address, configured) = match listener {
            Listener::Public => (config.server.listen, caller.map(|(_, token)| token)),
            Listener::Admin => (config.admin.listen, config.admin.token.as_ref()),
        };
        let journal = config.journal_path();
        // Once that onit has stopped, anyone may have its port.
        let served = journal.as_ref().ok().filter(|it| is_in_use(it));
        let stored = served.and_then(|it| listener.stored_address(it));
        let local = local_url(stored.unwrap_or(address))?;
        let mut url = self.to.clone().unwrap_or_else(|| local.clone());
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "--to must begin with http:// or https://"
        );
        // The local gateway's token goes to no other server, unless its config file is named.
        let is_local = url.origin() == local.origin() || self.config.is_some();
        let variable = match listener {
            Listener::Public => CALLER_VARIABLE,
            Listener::Admin => OPERATOR_VARIABLE,
        };
        let exported = exported_token(variable).filter(|_| self.caller.is_none());
        let exported =
            exported.map(|it| it.parse().map_err(|cause| anyhow!("{variable}: {cause}")));
        let given = self.token.clone().or(exported.transpose()?);
        let has_chosen = given.is_none() && is_local && self.caller.is_none();
        let chosen_caller = caller.filter(|_| has_chosen).map(|(name, _)| name.clone());
        let token = match (given, configured) {
            (Some(given), _) => Some(given),
            (None, _) if !is_local => None,
            (None, Some(configured)) => Some(configured.clone()),
            (None, None) => listener.stored_token(&journal?)?,
        };
        if listener == Listener::Public
            && let Some(agent) = self.agent_in(&config)?
        {
            url = http_client::below(&url, &[AGENTS_PATH.trim_start_matches('/'), &agent]);
        }
        Ok(Endpoint {
            url,
            token,
            chosen_caller,
        })
    }

    /// With no `[worker]`, a lone agent need not be named.
    fn agent_in(&self, config: &Config) -> anyhow::Result<Option<String>> {
        if self.agent.is_some()
            || self.to.is_some()
            || config.agent(&AgentName::default()).is_some()
        {
            return Ok(self.agent.clone());
        }
        let mut names: Vec<_> = config.agents().map(|it| it.name.to_string()).collect();
        ensure!(
            names.len() == 1,
            "name the agent with --agent: {}",
            names.join(", ")
        );
        Ok(names.pop())
    }

    /// The config that is named, if no address or token is and no onit has its journal.
    pub fn stopped_config(&self) -> anyhow::Result<Option<Config>> {
        let file = self
            .config
            .as_deref()
            .filter(|_| self.to.is_none() && self.token.is_none());
        let config = file.map(|it| Config::load(Some(it))).transpose()?;
        Ok(config.filter(|it| it.journal_path().is_ok_and(|journal| !is_in_use(&journal))))
    }

    /// Whether the flags or the environment may stand for a caller rather than the operator.
    pub fn may_be_caller(&self) -> bool {
        self.to.is_some() || self.token.is_some() || exported_token(CALLER_VARIABLE).is_some()
    }

    pub fn has_only_a_token(&self) -> bool {
        self.token.is_some() && self.to.is_none()
    }

    pub fn names_caller(&self) -> bool {
        self.caller.is_some()
    }

    /// The same flags, for a command that is there to be pasted. A token is never shown.
    pub fn flags(&self) -> String {
        let to = self.to.clone().map(|mut url| {
            let _ = url.set_password(None);
            url.as_str().trim_end_matches('/').to_owned()
        });
        let config = self.config.as_ref().map(|it| it.display().to_string());
        let token = self.token.as_ref().map(|_| "TOKEN".to_owned());
        let flags = [
            ("to", to),
            ("config", config),
            ("agent", self.agent.clone()),
            ("as", self.caller.clone()),
            ("token", token),
        ];
        let flag = |(name, value): (_, Option<String>)| {
            Some(format!(" --{name} {}", for_a_shell(&value?)))
        };
        flags.into_iter().filter_map(flag).collect()
    }
}

/// The named config, or else that of the nearest folder, from here upwards, that an onit serves.
pub fn nearest_config(file: Option<&Path>) -> anyhow::Result<Config> {
    let mut config = Config::load(file)?;
    if file.is_none() {
        let here = config.folder.clone();
        let is_served = |folder: &&Path| {
            config.folder = folder.into();
            config
                .journal_path()
                .is_ok_and(|journal| is_in_use(&journal))
        };
        config.folder = here.ancestors().find(is_served).unwrap_or(&here).into();
    }
    Ok(config)
}

fn exported_token(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|it| !it.is_empty())
}

/// Where a listener is reached from this machine.
pub fn local_url(mut address: SocketAddr) -> anyhow::Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}").parse()?)
}
