//! Serving a turn's requests about its peers.

use onit_actors::model::{DelegationRequest, PeerMessage, PeerName, WorkError, WorkerCall};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PeerDirectory, attempt::Attempt};
use crate::{
    git,
    host::protocol::{Answer, PeerRequest, Refusal},
};

/// Enough to choose a peer by.
const MAX_DESCRIPTION_CHARS: usize = 1000;
const NO_HANDOVER: &str =
    "You work in a shared folder, so no commit or diff of yours has gone with this message.";

pub async fn perform(request: PeerRequest, attempt: &Attempt<'_>) -> Answer {
    let (link, peers) = (&attempt.link, &*attempt.runner.peers);
    let ask = |request| link.call(WorkerCall::Delegation(request));
    let mut note = None;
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
            let task = &link.assignment().task;
            let handover =
                attempt.runner.hand_over(task).await.map_err(|error| {
                    match git::classify(&error) {
                        WorkError::Refused(words) => Refusal::Conflict(words),
                        WorkError::Passing(_, detail) | WorkError::Failed(detail) => {
                            log::warn!(
                                "task {:?}: its work does not go to {peer}: {:?}",
                                task.id,
                                attempt.runner.clean(&detail)
                            );
                            Refusal::Conflict(
                            "your work cannot be passed to that peer. The operator has the cause"
                                .into(),
                        )
                        }
                    }
                })?;
            let shares = peers.shares_repository(&peer);
            note = (shares && handover.is_none()).then_some(NO_HANDOVER);
            let message = PeerMessage {
                id: Uuid::new_v4().to_string().into(),
                text: text.into(),
                handover: handover.filter(|_| shares).map(Box::new),
            };
            DelegationRequest::Send {
                peer,
                task: task_id,
                message,
            }
        }
        PeerRequest::Cancel { delegation } => DelegationRequest::Cancel(delegation),
    };
    let mut answer = json!(ask(request).await?.first());
    if let Some(note) = note {
        answer["note"] = note.into();
    }
    Ok(answer)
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
