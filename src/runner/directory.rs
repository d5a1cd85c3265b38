//! What a turn needs to know about peers.

use async_trait::async_trait;
use onit_actors::model::PeerName;

/// The agents that a turn may delegate to.
#[async_trait]
pub trait PeerDirectory: Send + Sync {
    fn is_empty(&self) -> bool;

    /// Whether any Inkbox handle is a peer, besides those that the configuration names.
    fn has_inkbox(&self) -> bool;

    fn knows(&self, peer: &PeerName) -> bool;

    /// What each named peer's card says of it, or why that cannot be read.
    async fn describe(&self) -> Vec<(&PeerName, Result<String, String>)>;
}
