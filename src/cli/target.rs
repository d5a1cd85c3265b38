//! How a command finds the gateway that it talks to.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{anyhow, ensure};
use onit_actors::journal::is_in_use;
use url::Url;

use crate::{base::Secret, config::Config, http::Listener};

#[derive(clap::Args)]
pub struct Target {
    /// The server's URL [default: the gateway of this folder, or else the usual port]
    #[arg(long, value_name = "URL")]
    to: Option<Url>,
    /// The token to show it [default: $ONIT_TOKEN for `send`, or else the local gateway's own]
    #[arg(long)]
    token: Option<Secret>,
    /// Take the address and token from this config file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub struct Endpoint {
    pub url: Url,
    pub token: Option<Secret>,
}

impl Target {
    pub fn find(&self, listener: Listener) -> anyhow::Result<Endpoint> {
        let config = Config::load(self.config.as_deref(), None)?;
        let (address, configured) = match listener {
            Listener::Public => (config.server.listen, config.callers.values().next()),
            Listener::Admin => (config.admin.listen, config.admin.token.as_ref()),
        };
        let journal = config.journal_path();
        // Once that onit has stopped, anyone may have its port.
        let served = journal.as_ref().ok().filter(|it| is_in_use(it));
        let stored = served.and_then(|it| listener.stored_address(it));
        let local = local_url(stored.unwrap_or(address))?;
        let url = self.to.clone().unwrap_or_else(|| local.clone());
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "--to must begin with http:// or https://"
        );
        // The local gateway's token goes to no other server, unless its config file is named.
        let is_local = url.origin() == local.origin() || self.config.is_some();
        let exported = env::var("ONIT_TOKEN")
            .ok()
            .filter(|it| listener == Listener::Public && !it.is_empty());
        let exported =
            exported.map(|it| it.parse().map_err(|cause| anyhow!("ONIT_TOKEN: {cause}")));
        let token = match (self.token.clone().or(exported.transpose()?), configured) {
            (Some(given), _) => Some(given),
            (None, _) if !is_local => None,
            (None, Some(configured)) => Some(configured.clone()),
            (None, None) => listener.stored_token(&journal?)?,
        };
        Ok(Endpoint { url, token })
    }
}

/// Where a listener is reached from this machine.
pub fn local_url(mut address: SocketAddr) -> anyhow::Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}").parse()?)
}
