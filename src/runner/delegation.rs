//! Serving a turn's requests about its peers.

use onit_actors::{
    TurnLink,
    model::{Errand, PeerName},
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::PeerDirectory;
use crate::host::protocol::{Answer, PeerRequest, Refusal};

/// Enough to choose a peer by.
const MAX_DESCRIPTION_CHARS: usize = 1000;

pub async fn perform(request: PeerRequest, link: &TurnLink, peers: &dyn PeerDirectory) -> Answer {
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
        } => Errand::Send {
            peer: find(peers, &peer)?,
            task: task_id,
            message: Uuid::new_v4().to_string().into(),
            text,
        },
        PeerRequest::Cancel { delegation } => Errand::Cancel(delegation),
    };
    Ok(json!(link.run_errand(errand).await?.first()))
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
