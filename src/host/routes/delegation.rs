//! What a turn can do about its peers, whether it calls a route or a tool.

use onit_actors::model::{DelegationId, TaskId};
use serde::Deserialize;
use serde_json::Value;

use super::{RouteError, check_text, from_json};
use crate::host::{
    protocol::{Call, Event, PeerRequest},
    turn::Turn,
};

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
    pub async fn perform(self, turn: &Turn, arguments: Value) -> Result<Value, RouteError> {
        let request = match self {
            Self::ListPeers => PeerRequest::List,
            Self::Check => PeerRequest::Check,
            Self::Send => {
                let SendArguments {
                    peer,
                    text,
                    task_id,
                } = from_json(arguments)?;
                check_text(&text)?;
                turn.show_work().await;
                PeerRequest::Send {
                    peer,
                    text,
                    task_id: task_id.filter(|id| !id.as_str().is_empty()),
                }
            }
            Self::Cancel => PeerRequest::Cancel {
                delegation: from_json::<CancelArguments>(arguments)?.delegation,
            },
        };
        Ok(turn
            .job
            .outbox
            .call(Event::Call(Call::Peers(request)), "")
            .await?)
    }
}
