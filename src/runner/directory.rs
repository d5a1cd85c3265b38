//! What a turn needs to know about peers.

use async_trait::async_trait;
use onit_actors::model::{AgentName, Caller, PeerName};

const AGENT_PREFIX: &str = "agent:";

/// The agents that a turn may delegate to.
#[async_trait]
pub trait PeerDirectory: Send + Sync {
    fn is_empty(&self) -> bool;

    /// Whether any Inkbox handle is a peer, besides those that the configuration names.
    fn has_inkbox(&self) -> bool;

    fn knows(&self, peer: &PeerName) -> bool;

    /// Whether it is an agent of this onit that works in the same repository.
    fn shares_repository(&self, peer: &PeerName) -> bool;

    /// What each named peer's card says of it, or why that cannot be read.
    async fn describe(&self) -> Vec<(&PeerName, Result<String, String>)>;
}

/// An agent of this onit as another's caller. It has the handle of whoever began the work, who pays for it.
pub fn delegating_agent(agent: &AgentName, on_behalf_of: &Caller) -> Caller {
    let handle = on_behalf_of.handle.clone();
    Caller {
        id: format!("{AGENT_PREFIX}{agent}/{handle}").into(),
        handle,
        organization: None,
    }
}

/// The holder of a token has its name for both id and handle, so no name can pass for an agent's.
pub fn is_delegating_agent(caller: &Caller) -> bool {
    caller.id.as_str().starts_with(AGENT_PREFIX) && caller.id.as_str() != caller.handle
}
