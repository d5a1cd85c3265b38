//! The peers that are reached over HTTP: those of `[peers]`, and Inkbox's handles.

use std::{
    collections::{BTreeMap, HashMap},
    future::ready,
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use onit_actors::model::{PeerCall, PeerError, PeerName};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Delegation, Peer, call::Callee, connection::Connection, view::PeerReply};
use crate::{a2a::client::Address, authority::inkbox::Inkbox};

/// A worker or a person waits for this.
const TIME_TO_DESCRIBE: Duration = Duration::from_secs(5);
/// A worker can name any number of Inkbox handles.
const MAX_CONNECTIONS: usize = 256;

pub struct Remote {
    named: BTreeMap<PeerName, Address>,
    inkbox: Option<Arc<Inkbox>>,
    connections: Mutex<HashMap<PeerName, Arc<Connection>>>,
}

impl Remote {
    pub fn new(
        peers: &BTreeMap<PeerName, Peer>,
        delegation: &Delegation,
        inkbox: Option<Arc<Inkbox>>,
    ) -> Self {
        let is_on = delegation.max_hops > 0;
        let named = peers.iter().filter(|_| is_on);
        Self {
            named: named
                .map(|(name, peer)| (name.clone(), peer.address()))
                .collect(),
            inkbox: inkbox.filter(|_| is_on),
            connections: Mutex::default(),
        }
    }

    fn address_of(&self, peer: &PeerName) -> Option<Address> {
        let named = self.named.get(peer).cloned();
        named.or_else(|| self.inkbox.as_ref()?.address_of(peer))
    }

    fn connection(&self, peer: &PeerName, address: Address) -> Arc<Connection> {
        let mut all = self.connections.lock();
        if all.len() >= MAX_CONNECTIONS && !all.contains_key(peer) {
            // One that is in use must stay, or its peer would get a second limit.
            all.retain(|_, connection| Arc::strong_count(connection) > 1);
        }
        let entry = all.entry(peer.clone());
        entry
            .or_insert_with(|| Connection::new(address).into())
            .clone()
    }

    pub fn has_named(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn has_inkbox(&self) -> bool {
        self.inkbox.is_some()
    }

    pub fn is_named(&self, peer: &PeerName) -> bool {
        self.named.contains_key(peer)
    }

    pub fn knows(&self, peer: &PeerName) -> bool {
        self.address_of(peer).is_some()
    }

    pub async fn describe(&self) -> Vec<(&PeerName, Result<String, String>)> {
        let describe = async |(name, address): (_, &Address)| {
            let connection = self.connection(name, address.clone());
            let call = connection.call(|client| ready(Ok(client.description.clone())));
            let described = match timeout(TIME_TO_DESCRIBE, call).await {
                Ok(Ok(description)) => Ok(connection.conceal(description)),
                Ok(Err(error)) => Err(connection.conceal(error.to_string())),
                Err(_) => Err("it is slow".into()),
            };
            (name, described)
        };
        join_all(self.named.iter().map(describe)).await
    }

    pub async fn call(&self, peer: &PeerName, call: &PeerCall) -> Result<PeerReply, PeerError> {
        let address = self.address_of(peer).ok_or_else(super::no_longer_a_peer)?;

        let callee = Callee {
            name: peer,
            connection: self.connection(peer, address),
            inkbox: self.inkbox.as_deref().filter(|_| !self.is_named(peer)),
        };
        callee.call(call).await
    }
}
