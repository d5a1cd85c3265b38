//! What the calls to one peer share: its card, and a limit that holds whatever becomes of them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::{
    sync::{Mutex, OnceCell, Semaphore},
    time::timeout,
};

use crate::a2a::client::{Address, Client, Error};

/// So that thousands of parked tasks neither overload a peer nor use up onit's sockets.
const CALLS_AT_ONCE: usize = 32;
/// A call that has waited this long for its turn fails. Shutdown waits for calls, and the
/// queue for a peer that hangs could take hours.
const LONGEST_QUEUE: Duration = Duration::from_secs(10);

pub struct Connection {
    address: Address,
    free_calls: Semaphore,
    http: OnceCell<reqwest::Client>,
    card: Mutex<Option<Fetched>>,
    /// A call has failed, and the card may name a new endpoint by now.
    is_card_stale: AtomicBool,
}

struct Fetched {
    at: Instant,
    client: Result<Arc<Client>, Error>,
}

impl Connection {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            free_calls: Semaphore::new(CALLS_AT_ONCE),
            http: OnceCell::new(),
            card: Mutex::default(),
            is_card_stale: AtomicBool::new(false),
        }
    }

    /// Makes one call, in its turn.
    pub async fn call<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        call: impl FnOnce(Arc<Client>) -> Call,
    ) -> Result<T, Error> {
        let permit = timeout(LONGEST_QUEUE, self.free_calls.acquire()).await;
        let _permit = permit.map_err(|_| not_sent("it has not answered earlier calls".into()))?;
        let client = self.client().await.map_err(|error| match error {
            // Only the card was asked for.
            Error::Unavailable {
                cause, retry_after, ..
            } => Error::Unavailable {
                cause,
                retry_after,
                never_arrived: true,
            },
            Error::Broken(cause) => not_sent(cause),
            error => error,
        })?;
        let result = call(client).await;
        result.inspect_err(|_| self.is_card_stale.store(true, Ordering::Relaxed))
    }

    /// What a peer says goes to the worker, and some repeat the credential that they were sent.
    pub fn conceal(&self, text: String) -> String {
        match &self.address.token {
            Some(token) => text.replace(token.expose(), "[token]"),
            None => text,
        }
    }

    /// One call fetches the card, and those that wait for it share its result, a failure too.
    async fn client(&self) -> Result<Arc<Client>, Error> {
        let asked_at = Instant::now();
        let mut card = self.card.lock().await;
        if let Some(fetched) = &*card {
            let is_good = fetched.client.is_ok() && !self.is_card_stale.load(Ordering::Relaxed);
            if is_good || fetched.at > asked_at {
                return fetched.client.clone();
            }
        }
        let http = self
            .http
            .get_or_try_init(async || self.address.http_client());
        let client = Client::connect(http.await?.clone(), &self.address)
            .await
            .map(Client::flattening)
            .map(Arc::new);
        self.is_card_stale.store(false, Ordering::Relaxed);
        *card = Some(Fetched {
            at: Instant::now(),
            client: client.clone(),
        });
        client
    }
}

fn not_sent(cause: String) -> Error {
    Error::Unavailable {
        cause,
        retry_after: None,
        never_arrived: true,
    }
}
