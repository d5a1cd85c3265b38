//! What a turn can do about its peers, whether it calls a route or a tool.

use onit_actors::model::{DelegationId, Errand, PeerName, TaskId};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PeerDirectory, RouteError, TurnHandle, check_text, from_json};

/// Enough to choose a peer by.
const MAX_DESCRIPTION_CHARS: usize = 1000;

#[derive(Clone, Copy)]
pub enum Action {
    ListPeers,
    /// Starts a task, or with a `task_id` answers its question.
    Send,
    Check,
    Cancel,
}

#[derive(Deserialize)]
struct SendArguments {
    peer: String,
    text: String,
    task_id: Option<TaskId>,
}

#[derive(Deserialize)]
struct CancelArguments {
    delegation: DelegationId,
}

impl Action {
    pub async fn perform(
        self,
        handle: &TurnHandle,
        peers: &dyn PeerDirectory,
        arguments: Value,
    ) -> Result<Value, RouteError> {
        let errand = match self {
            Self::ListPeers => return Ok(list(peers).await),
            Self::Check => {
                let all = handle.link.run_errand(Errand::Check).await?;
                return Ok(json!({ "delegations": all }));
            }
            Self::Send => send(peers, from_json(arguments)?)?,
            Self::Cancel => Errand::Cancel(from_json::<CancelArguments>(arguments)?.delegation),
        };
        Ok(json!(handle.link.run_errand(errand).await?.first()))
    }
}

fn send(peers: &dyn PeerDirectory, sending: SendArguments) -> Result<Errand, RouteError> {
    let named = PeerName::from(sending.peer.as_str());
    let as_handle = PeerName::from(sending.peer.trim_start_matches('@'));
    let peer = [named, as_handle].into_iter().find(|it| peers.knows(it));
    check_text(&sending.text)?;
    Ok(Errand::Send {
        peer: peer.ok_or(RouteError::NoSuchPeer)?,
        task: sending.task_id.filter(|id| !id.as_str().is_empty()),
        message: Uuid::new_v4().to_string().into(),
        text: sending.text,
    })
}

async fn list(peers: &dyn PeerDirectory) -> Value {
    let entry = |(name, described): (_, Result<String, _>)| {
        let cut = |text: String| text.chars().take(MAX_DESCRIPTION_CHARS).collect::<String>();
        json!({ "peer": name, "reachable": described.is_ok(), "description": described.ok().map(cut) })
    };
    let named: Vec<_> = peers.describe().await.into_iter().map(entry).collect();
    json!({ "peers": named, "any_inkbox_handle": peers.has_inkbox() })
}
