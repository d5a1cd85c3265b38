//! The agents that a worker may delegate to. It names them, and only onit knows where they are.

mod call;
mod config;
mod connection;
mod local;
mod remote;
mod view;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use onit_actors::{
    journal::Journal,
    model::{PeerCall, PeerError, PeerName, PeerView, PortError, TaskRef},
    ports::Peers,
};

use self::view::PeerReply;
pub use self::{
    config::{Delegation, Peer},
    local::{Local, LocalPeer},
    remote::Remote,
};
use crate::{
    authority::embedded::Rules,
    runner::{PeerDirectory, PeerFiles},
};

/// One agent's peers.
pub struct Directory {
    pub remote: Arc<Remote>,
    /// Only the agent that has the Inkbox identity may speak as it.
    pub is_at_inkbox: bool,
    pub local: Local,
    /// What those hold each caller's delegations to.
    pub rules: Rules,
    pub local_peers: BTreeMap<PeerName, LocalPeer>,
    pub journal: Journal,
}

#[async_trait]
impl PeerDirectory for Directory {
    fn is_empty(&self) -> bool {
        self.local_peers.is_empty() && !self.remote.has_named() && !self.has_inkbox()
    }

    fn has_inkbox(&self) -> bool {
        self.is_at_inkbox && self.remote.has_inkbox()
    }

    fn knows(&self, peer: &PeerName) -> bool {
        self.local_peers.contains_key(peer)
            || self.remote.is_named(peer)
            || (self.is_at_inkbox && self.remote.knows(peer))
    }

    fn shares_repository(&self, peer: &PeerName) -> bool {
        self.local_peers
            .get(peer)
            .is_some_and(|it| it.shares_repository)
    }

    async fn describe(&self) -> Vec<(&PeerName, Result<String, String>)> {
        let local = self
            .local_peers
            .iter()
            .map(|(name, it)| (name, Ok(it.description.clone())));
        local.chain(self.remote.describe().await).collect()
    }
}

#[async_trait]
impl Peers for Directory {
    async fn call(
        &self,
        delegator: &TaskRef,
        peer: &PeerName,
        call: &PeerCall,
    ) -> Result<PeerView, PeerError> {
        let PeerReply {
            view,
            files,
            contents,
        } = match self.local_peers.contains_key(peer) {
            true => self.local.call(delegator, peer, call, self.rules).await?,
            false if self.knows(peer) => self.remote.call(peer, call).await?,
            false if matches!(call, PeerCall::Send { .. }) => return Err(no_longer_a_peer()),
            // A reload may have taken an agent off the list while it works for this task.
            false => match self.local.call(delegator, peer, call, self.rules).await {
                Err(PeerError::Refused(_)) => return Err(no_longer_a_peer()),
                said => said?,
            },
        };
        // An empty list replaces the files of an earlier question.
        if !view.state.is_active() {
            let place = PeerFiles::of(&delegator.id, peer, view.task.as_ref(), &view.text);
            self.journal
                .store(&delegator.id, contents)
                .await
                .map_err(unknown)?;
            place.save(&files, &self.journal).await.map_err(unknown)?;
        }
        Ok(view)
    }
}

fn no_longer_a_peer() -> PeerError {
    PeerError::Refused("it is no longer a peer".into())
}

fn unknown(cause: impl ToString) -> PeerError {
    PeerError::Unknown(PortError::new(cause))
}
