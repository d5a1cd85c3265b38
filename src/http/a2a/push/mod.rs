//! Push notifications: a task's events, posted to where its caller asks.

mod configs;
mod guard;
mod limit;
mod lookup;
mod sender;
mod slots;

use serde::Deserialize;

pub use self::{configs::Configs, guard::Guard, sender::Sender};
use crate::base::Seconds;

/// The `[push]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Lets callers aim notifications at any private or loopback address.
    allow_private: bool,
    /// Hosts, as URLs name them, that are allowed whatever their address.
    allow_hosts: Vec<String>,
    retry_seconds: Seconds,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            allow_private: false,
            allow_hosts: Vec::new(),
            retry_seconds: Seconds::new(1),
        }
    }
}
