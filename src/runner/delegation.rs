//! Serving a turn's requests about its peers.

use onit_actors::model::{Errand, MessageId, PeerName};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PeerDirectory, attempt::Attempt, workspace::Handover};
use crate::host::protocol::{Answer, PeerRequest, Refusal};

/// Enough to choose a peer by.
const MAX_DESCRIPTION_CHARS: usize = 1000;

pub async fn perform(request: PeerRequest, attempt: &Attempt<'_>) -> Answer {
    let (link, peers) = (&attempt.link, &*attempt.runner.peers);
    let errand = match request {
        PeerRequest::List => return Ok(list(peers).await),
        PeerRequest::Check => {
            let all = link.run_errand(Errand::Check).await?;
            return Ok(json!({ "delegations": all }));
        }
        PeerRequest::Send {
            peer,
            text,
            task_id,
        } => {
            let (peer, message) = (find(peers, &peer)?, Uuid::new_v4().to_string().into());
            if let Err(error) = show_work(attempt, &peer, &message).await {
                log::warn!(
                    "task {:?}: its work does not go to {peer}: {error:#}",
                    link.assignment().task
                );
                return Err(Refusal::Conflict(
                    "your work cannot be passed to that peer. The operator has the cause".into(),
                ));
            }
            Errand::Send {
                peer,
                task: task_id,
                message,
                text,
            }
        }
        PeerRequest::Cancel { delegation } => Errand::Cancel(delegation),
    };
    Ok(json!(link.run_errand(errand).await?.first()))
}

/// Commits the work so far. For a peer in the same repository, that commit goes with the message.
async fn show_work(
    attempt: &Attempt<'_>,
    peer: &PeerName,
    message: &MessageId,
) -> anyhow::Result<()> {
    let Some(place) = &attempt.occupancy else {
        return Ok(());
    };
    place.save().await;
    if attempt.runner.peers.shares_repository(peer) {
        let (task, name) = (
            attempt.link.assignment().task.clone(),
            Handover::attachment_name(message),
        );
        attempt
            .runner
            .journal
            .attach(task, name, &place.hand_over().await?)
            .await?;
    }
    Ok(())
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
