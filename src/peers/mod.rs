//! The agents that the worker may delegate to. It names them, and only onit knows where they are.

mod config;
mod view;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use a2a_types::{Message, Part, Role, SendMessageResponse};
use async_trait::async_trait;
use futures_util::future::join_all;
use onit_actors::{
    model::PeerName,
    ports::{AuthorityError, PeerCall, PeerError, PeerView, Peers},
};
use tokio::{sync::Semaphore, time::timeout};

pub use self::config::{Delegation, Peer};
use crate::{
    a2a::{
        client::{Address, Client, Error},
        hops,
    },
    authority::inkbox::Inkbox,
    config::Config,
};

/// A worker or a person waits for this.
const TIME_TO_DESCRIBE: Duration = Duration::from_secs(5);
/// To each peer, so that thousands of parked tasks use up neither its patience nor onit's sockets.
const CALLS_AT_ONCE: usize = 32;
/// A worker can name any number of Inkbox handles.
const MAX_CLIENTS: usize = 256;

pub struct Directory {
    named: BTreeMap<PeerName, Address>,
    inkbox: Option<Arc<Inkbox>>,
    connected: Mutex<HashMap<PeerName, Arc<Connection>>>,
}

struct Connection {
    client: Client,
    free_calls: Semaphore,
}

impl Directory {
    pub fn new(config: &Config, inkbox: Option<Arc<Inkbox>>) -> Self {
        let is_on = config.delegation.max_hops > 0;
        let named = config.peers.iter().filter(|_| is_on);
        Self {
            named: named
                .map(|(name, peer)| (name.clone(), peer.address()))
                .collect(),
            inkbox: inkbox.filter(|_| is_on),
            connected: Mutex::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && !self.has_inkbox()
    }

    pub fn has_inkbox(&self) -> bool {
        self.inkbox.is_some()
    }

    pub fn knows(&self, peer: &PeerName) -> bool {
        self.address_of(peer).is_some()
    }

    /// What each named peer's card says of it, or why that cannot be read.
    pub async fn describe(&self) -> Vec<(&PeerName, Result<String, String>)> {
        let describe = async |(name, address): (_, &Address)| {
            let connected = timeout(TIME_TO_DESCRIBE, self.connect(name, address)).await;
            let connected = connected.unwrap_or_else(|_| Err(Error::unavailable("it is slow")));
            let described = connected.map(|it| it.client.description.clone());
            (name, described.map_err(|error| error.to_string()))
        };
        join_all(self.named.iter().map(describe)).await
    }

    fn address_of(&self, peer: &PeerName) -> Option<Address> {
        let named = self.named.get(peer).cloned();
        named.or_else(|| self.inkbox.as_ref()?.address_of(peer))
    }

    async fn connect(&self, peer: &PeerName, address: &Address) -> Result<Arc<Connection>, Error> {
        if let Some(known) = self.connected().get(peer) {
            return Ok(known.clone());
        }
        let fresh = Arc::new(Connection {
            client: Client::connect(address).await?,
            free_calls: Semaphore::new(CALLS_AT_ONCE),
        });
        let mut connected = self.connected();
        if connected.len() >= MAX_CLIENTS {
            connected.clear();
        }
        Ok(connected.entry(peer.clone()).or_insert(fresh).clone())
    }

    async fn try_call(
        &self,
        peer: &PeerName,
        address: &Address,
        call: &PeerCall,
    ) -> Result<PeerView, Error> {
        let connection = self
            .connect(peer, address)
            .await
            .map_err(|error| match error {
                // Only the card was asked for.
                Error::Unavailable { cause, .. } | Error::Broken(cause) => Error::Unavailable {
                    cause,
                    retry_after: None,
                    never_arrived: true,
                },
                error => error,
            })?;
        let (client, _permit) = (&connection.client, connection.free_calls.acquire().await);
        let (task, message, text, hops) = match self.unless_arrived(peer, call).await? {
            PeerCall::Read(id) => return client.get_task(id.as_str()).await.map(view::of_task),
            PeerCall::Cancel(id) => {
                return client.cancel_task(id.as_str()).await.map(view::of_task);
            }
            PeerCall::Send {
                task,
                message,
                text,
                hops,
                ..
            } => (task, message, text, hops),
        };
        let message = Message {
            message_id: message.to_string(),
            task_id: task.map(|id| id.to_string()),
            metadata: Some([(hops::KEY.into(), hops.into())].into()),
            ..Message::new(Role::User, vec![Part::text(text)])
        };
        Ok(match client.send_message(&message).await? {
            SendMessageResponse::Task(task) => view::of_task(task),
            SendMessageResponse::Message(answer) => view::of_bare_answer(&answer),
        })
    }

    /// Turns a retried send into a read, where Inkbox can show that the first try arrived.
    async fn unless_arrived(&self, peer: &PeerName, call: &PeerCall) -> Result<PeerCall, Error> {
        let inkbox = self
            .inkbox
            .as_ref()
            .filter(|_| !self.named.contains_key(peer));
        if let (
            Some(inkbox),
            PeerCall::Send {
                message,
                is_retry: true,
                is_withdrawn,
                ..
            },
        ) = (inkbox, call)
        {
            let found = inkbox.find_sent(peer, message).await;
            if let Some(task) = found.map_err(|error| Error::unavailable(error.cause))? {
                return Ok(PeerCall::Read(task));
            }
            if *is_withdrawn {
                return Err(Error::NoSuchTask);
            }
        }
        Ok(call.clone())
    }

    fn connected(&self) -> MutexGuard<'_, HashMap<PeerName, Arc<Connection>>> {
        self.connected
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Peers for Directory {
    async fn call(&self, peer: &PeerName, call: &PeerCall) -> Result<PeerView, PeerError> {
        let Some(address) = self.address_of(peer) else {
            return Err(PeerError::Refused("it is no longer a peer".into()));
        };
        // What a peer says goes to the worker, and some repeat the credential that they were sent.
        let conceal = |text: String| match &address.token {
            Some(token) => text.replace(token.expose(), "[token]"),
            None => text,
        };
        match self.try_call(peer, &address, call).await {
            Ok(view) => Ok(PeerView {
                text: conceal(view.text),
                ..view
            }),
            Err(error) => {
                // Its card may name a new endpoint by now.
                self.connected().remove(peer);
                Err(judge(call, &error, conceal(error.to_string())))
            }
        }
    }
}

/// A task that the peer has taken is given up only on the peer's word.
fn judge(call: &PeerCall, error: &Error, mut cause: String) -> PeerError {
    cause.truncate(cause.floor_char_boundary(1000));
    let retry_after = match (error, call) {
        (Error::Unavailable { retry_after, .. }, _) => *retry_after,
        (Error::Broken(_), _) => None,
        (Error::NoSuchTask | Error::TooLarge, _)
        | (Error::Refused(_), PeerCall::Cancel(_))
        | (_, PeerCall::Send { .. }) => return PeerError::Refused(cause),
        _ => None,
    };
    let again = AuthorityError { cause, retry_after };
    match error {
        Error::Unavailable {
            never_arrived: true,
            ..
        } => PeerError::NotSent(again),
        _ => PeerError::Unknown(again),
    }
}
