//! One call to a peer, and what its failure means for the delegation.

use std::{sync::Arc, time::Duration};

use a2a_types::{Message, Part, Role, SendMessageResponse};
use onit_actors::model::{PeerCall, PeerError, PeerName, PortError};
use tokio::{task::spawn_blocking, time::sleep};

use super::{
    connection::Connection,
    view::{self, PeerReply},
};
use crate::{
    a2a::{
        client::{Client, Error},
        hops,
    },
    authority::inkbox::Inkbox,
};

/// Time for a lagging replica to catch up, before "not found" is asked about again.
const PAUSE_BEFORE_REPEAT: Duration = Duration::from_millis(500);
const MAX_CAUSE_BYTES: usize = 1000;

pub struct Callee<'a> {
    pub name: &'a PeerName,
    pub connection: Arc<Connection>,
    /// `None` for a peer that the configuration names.
    pub inkbox: Option<&'a Inkbox>,
}

impl Callee<'_> {
    pub async fn call(&self, call: &PeerCall) -> Result<PeerReply, PeerError> {
        let conceal = |text| self.connection.conceal(text);
        match self.try_until_sure(call).await {
            Ok(mut said) => {
                said.view.text = conceal(said.view.text);
                Ok(said)
            }
            Err(error) => Err(judge(call, &error, conceal(error.to_string()))),
        }
    }

    /// "Not found" can end a delegation, so it counts only if it repeats and Inkbox agrees.
    async fn try_until_sure(&self, call: &PeerCall) -> Result<PeerReply, Error> {
        match self.try_once(call).await {
            Err(error) if error.says_missing() => sleep(PAUSE_BEFORE_REPEAT).await,
            result => return result,
        }
        match self.try_once(&as_retry(call)).await {
            Err(error) if error.says_missing() && self.is_contradicted(call, &error).await? => {
                Err(Error::unavailable(error.to_string()))
            }
            result => result,
        }
    }

    async fn is_contradicted(&self, call: &PeerCall, error: &Error) -> Result<bool, Error> {
        let Some(inkbox) = self.inkbox else {
            return Ok(false);
        };
        let listed = inkbox.sent_tasks(self.name).await;
        let listed = listed.map_err(|error| Error::unavailable(error.cause))?;
        Ok(match call {
            PeerCall::Read(task)
            | PeerCall::Cancel(task)
            | PeerCall::Send {
                task: Some(task), ..
            } => listed.contains(task),
            PeerCall::Send {
                task: None,
                is_withdrawn,
                ..
            } => match error {
                Error::NoCard(_) => false,
                Error::NoSuchTask => !is_withdrawn,
                // Its card has just named the endpoint that was not found.
                _ => true,
            },
        })
    }

    async fn try_once(&self, call: &PeerCall) -> Result<PeerReply, Error> {
        let call = |client: Arc<Client>| async move {
            perform(&client, self.unless_arrived(call).await?).await
        };
        self.connection.call(call).await
    }

    /// Turns a retried send into a read, where Inkbox can show that the first try arrived.
    async fn unless_arrived(&self, call: &PeerCall) -> Result<PeerCall, Error> {
        if let Some(inkbox) = self.inkbox
            && let PeerCall::Send {
                message,
                is_retry: true,
                is_withdrawn,
                ..
            } = call
        {
            let found = inkbox.find_sent(self.name, &message.id).await;
            if let Some(task) = found.map_err(|error| Error::unavailable(error.cause))? {
                return Ok(PeerCall::Read(task));
            }
            if *is_withdrawn {
                return Err(Error::NoSuchTask);
            }
        }
        Ok(call.clone())
    }
}

fn as_retry(call: &PeerCall) -> PeerCall {
    let mut call = call.clone();
    if let PeerCall::Send { is_retry, .. } = &mut call {
        *is_retry = true;
    }
    call
}

async fn perform(client: &Client, call: PeerCall) -> Result<PeerReply, Error> {
    let answer = match call {
        PeerCall::Read(id) => SendMessageResponse::Task(client.get_task(id.as_str()).await?),
        PeerCall::Cancel(id) => SendMessageResponse::Task(client.cancel_task(id.as_str()).await?),
        PeerCall::Send {
            task,
            message,
            hops,
            ..
        } => {
            let message = Message {
                message_id: message.id.to_string(),
                task_id: task.map(|id| id.to_string()),
                metadata: Some([(hops::KEY.into(), hops.into())].into()),
                ..Message::new(Role::User, vec![Part::text(&*message.text)])
            };
            client.send_message(&message).await?
        }
    };
    // Its files are copied and hashed, and may be large.
    let reduce = || match answer {
        SendMessageResponse::Task(task) => view::of_task(task),
        SendMessageResponse::Message(answer) => view::of_bare_answer(&answer),
    };
    spawn_blocking(reduce)
        .await
        .map_err(|error| Error::unavailable(error.to_string()))
}

/// A task that the peer has taken is given up only if the peer itself refuses it.
fn judge(call: &PeerCall, error: &Error, mut cause: String) -> PeerError {
    cause.truncate(cause.floor_char_boundary(MAX_CAUSE_BYTES));
    let retry_after = match (error, call) {
        (Error::Unavailable { retry_after, .. }, _) => *retry_after,
        (Error::Broken(_), _) => None,
        (Error::NoSuchTask | Error::TooLarge, _)
        | (Error::Refused(_) | Error::NotFound(_), PeerCall::Cancel(_))
        | (_, PeerCall::Send { .. }) => return PeerError::Refused(cause),
        _ => None,
    };
    let again = PortError { cause, retry_after };
    match error {
        Error::Unavailable {
            never_arrived: true,
            ..
        } => PeerError::NotSent(again),
        _ => PeerError::Unknown(again),
    }
}
