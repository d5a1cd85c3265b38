//! Serving a turn's requests about its peers.

use onit_actors::model::{DelegationRequest, Handover, PeerMessage, PeerName, WorkerCall};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PeerDirectory, attempt::Attempt};
use crate::host::protocol::{Answer, PeerRequest, Refusal};

/// Enough to choose a peer by.
const MAX_DESCRIPTION_CHARS: usize = 1000;

pub async fn perform(request: PeerRequest, attempt: &Attempt<'_>) -> Answer {
    let (link, peers) = (&attempt.link, &*attempt.runner.peers);
    let ask = |request| link.call(WorkerCall::Delegation(request));
    let request = match request {
        PeerRequest::List => return Ok(list(peers).await),
        PeerRequest::Check => {
            return Ok(json!({ "delegations": ask(DelegationRequest::Check).await? }));
        }
        PeerRequest::Send {
            peer,
            text,
            task_id,
        } => {
            let peer = find(peers, &peer)?;
            let handover = show_work(attempt, &peer).await.map_err(|error| {
                log::warn!(
                    "task {:?}: its work does not go to {peer}: {error:#}",
                    link.assignment().task.id
                );
                Refusal::Conflict(
                    "your work cannot be passed to that peer. The operator has the cause".into(),
                )
            })?;
            let message = PeerMessage {
                id: Uuid::new_v4().to_string().into(),
                text: text.into(),
                handover: handover.map(Box::new),
            };
            DelegationRequest::Send {
                peer,
                task: task_id,
                message,
            }
        }
        PeerRequest::Cancel { delegation } => DelegationRequest::Cancel(delegation),
    };
    Ok(json!(ask(request).await?.first()))
}

/// Commits the work so far. For a peer in the same repository, that commit goes with the message.
async fn show_work(attempt: &Attempt<'_>, peer: &PeerName) -> anyhow::Result<Option<Handover>> {
    let Some(checkout) = &attempt.guard else {
        return Ok(None);
    };
    checkout.save().await;
    match attempt.runner.peers.shares_repository(peer) {
        true => checkout.hand_over().await.map(Some),
        false => Ok(None),
    }
}

fn find(peers: &dyn PeerDirectory, name: &str) -> Result<PeerName, Refusal> {
    let spellings = [name, name.trim_start_matches('@')].map(PeerName::from);
    let found = spellings.into_iter().find(|it| peers.knows(it));
    found.ok_or_else(|| Refusal::NotFound("there is no such peer".into()))
}

async fn list(peers: &dyn PeerDirectory) -> Value {
    let entry = |(name, described): (_, Result<String, _>)| {
        let cut = |text: String| text.chars().take(MAX_DESCRIPTION_CHARS).collect::<String>();
        json!({ "peer": name, "reachable": described.is_ok(), "description": described.ok().map(cut) })
    };
    let named: Vec<_> = peers.describe().await.into_iter().map(entry).collect();
    json!({ "peers": named, "any_inkbox_handle": peers.has_inkbox() })
}
