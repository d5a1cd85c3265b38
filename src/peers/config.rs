//! The `[peers.NAME]` and `[delegation]` tables.

use serde::Deserialize;

use crate::{
    a2a::client::{Address, card_url},
    base::{Seconds, Secret, WebUrl},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    card_url: WebUrl,
    pub token: Option<Secret>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delegation {
    pub timeout_seconds: Seconds,
    pub poll_seconds: Seconds,
    pub max_hops: u32,
}

impl Default for Delegation {
    fn default() -> Self {
        Self {
            timeout_seconds: Seconds::new(24 * 3600),
            poll_seconds: Seconds::new(10),
            max_hops: 4,
        }
    }
}

impl Peer {
    pub fn address(&self) -> Address {
        Address {
            card_url: card_url(&self.card_url.0),
            token: self.token.clone(),
            token_header: None,
            is_card_private: false,
            may_leave_origin: false,
        }
    }
}
