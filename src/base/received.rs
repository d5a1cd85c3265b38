//! A body that has come in, and its large content on the way to the journal.

use onit_actors::content::{Contents, Outline};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::{
    budget::{FREE_BYTES, Reservation},
    json,
};

/// A body's bytes, which count against the budget.
#[derive(Default)]
pub struct Received {
    bytes: Vec<u8>,
    reservation: Reservation,
}

/// A body's content. It counts against the budget until it is stored and dropped.
#[derive(Default)]
pub struct Upload {
    pub contents: Contents,
    _reservation: Reservation,
}

impl From<Contents> for Upload {
    fn from(contents: Contents) -> Self {
        Self {
            contents,
            ..Self::default()
        }
    }
}

impl Received {
    /// Memory that is set aside and not yet written costs nothing, and saves copying.
    pub fn expecting(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    /// Adds a piece, and says whether this much of the budget had room for it.
    #[must_use]
    pub fn push(&mut self, piece: &[u8], budget: usize) -> bool {
        self.bytes.extend_from_slice(piece);
        self.reservation.grow_to(self.bytes.len(), budget)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The JSON with references in place of its large content.
    pub async fn outline(self, max_values: usize) -> serde_json::Result<(Value, Upload)> {
        self.process(move |bytes, _reservation| {
            let Outline { value, contents } =
                Outline::parse_up_to(&json::replace_lone_surrogates(&bytes), max_values)?;
            let upload = Upload {
                contents,
                _reservation,
            };
            Ok((value, upload))
        })
        .await
    }

    pub async fn parse<T: DeserializeOwned + Send + 'static>(self) -> serde_json::Result<T> {
        self.process(|bytes, _reservation| json::parse(&bytes))
            .await
    }

    async fn process<T: Send + 'static>(
        self,
        work: impl FnOnce(Vec<u8>, Reservation) -> T + Send + 'static,
    ) -> T {
        off_thread_if_large(self.bytes.len(), || work(self.bytes, self.reservation)).await
    }
}

/// Does work on this many bytes: a little in place, and more on another thread.
pub async fn off_thread_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes <= FREE_BYTES {
        return work();
    }
    match spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}
