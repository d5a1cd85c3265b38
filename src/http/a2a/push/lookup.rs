//! Looking up the names that callers give.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
};

use tokio::task::spawn_blocking;

use super::limit::Limit;

const FOR_A_NAME: usize = 4;
const IN_ALL: usize = 128;

/// A look-up cannot be canceled, and holds a thread of the pool that the journal's reads need too.
pub struct Lookups {
    names: Limit<String>,
    all: Limit<()>,
}

impl Default for Lookups {
    fn default() -> Self {
        Self {
            names: Limit::new(FOR_A_NAME),
            all: Limit::new(IN_ALL),
        }
    }
}

impl Lookups {
    pub async fn addresses_of(&self, name: &str) -> io::Result<Vec<SocketAddr>> {
        let permits = (
            self.names.acquire(name.into()).await,
            self.all.acquire(()).await,
        );
        let name = name.to_owned();
        spawn_blocking(move || {
            let _held_until_it_returns = permits;
            Ok((name, 0).to_socket_addrs()?.collect())
        })
        .await?
    }
}
