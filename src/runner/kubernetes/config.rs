//! The `[worker.kubernetes]` table.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use onit_actors::model::AgentName;
use serde::Deserialize;

use crate::base::{ConfigError, Seconds, values};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(super) template: Option<PathBuf>,
    /// `None` means the kubeconfig's, or onit's own.
    pub(super) namespace: Option<String>,
    #[serde(deserialize_with = "values::address")]
    pub(super) listen: SocketAddr,
    advertise: Option<String>,
    pub(super) start_seconds: Seconds,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            template: None,
            namespace: None,
            listen: (Ipv4Addr::UNSPECIFIED, 8769).into(),
            advertise: None,
            start_seconds: Seconds::new(600),
        }
    }
}

impl Config {
    /// The listener's address, as pods know it.
    pub(super) fn address(&self, agent: &AgentName) -> Result<String, ConfigError> {
        let error = |key, what| ConfigError::new(agent.key(key), what);
        if self.listen.port() == 0 {
            return Err(error(
                "kubernetes.listen",
                "needs a fixed port, at which pods find onit after a restart",
            ));
        }
        let own = (!self.listen.ip().is_unspecified()).then(|| self.listen.to_string());
        let is_address = |address: &String| {
            address.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
            })
        };
        self.advertise.clone().or(own).filter(is_address).ok_or_else(|| {
            error("kubernetes.advertise", "must be the host and port at which pods reach onit, such as \"onit.agents:8769\"")
        })
    }
}
