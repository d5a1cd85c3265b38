//! A request's body: within its size and the budget, and from a client that keeps sending.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    time::Duration,
};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, http::header::ContentLength};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::Problem;
use crate::base::{
    budget::{BUDGET_BYTES, UNVERIFIED_BYTES},
    received::Received,
};

/// How long a listener waits for the next piece of a body.
#[derive(Clone, Copy)]
pub struct BodyTimeout(pub Duration);

pub struct Body {
    payload: Payload,
    announced_bytes: usize,
    budget: usize,
    timeout: Duration,
}

impl FromRequest for Body {
    type Error = Infallible;
    type Future = Ready<Result<Self, Infallible>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let timeout = request.app_data::<BodyTimeout>();
        let length = request.get_header::<ContentLength>();
        ready(Ok(Self {
            payload: payload.take(),
            budget: BUDGET_BYTES,
            announced_bytes: length.map_or(0, |length| length.0),
            timeout: timeout.map_or(Duration::MAX, |it| it.0),
        }))
    }
}

impl Body {
    /// For a body whose sender is known only once it has been read.
    pub fn unverified(self) -> Self {
        Self {
            budget: UNVERIFIED_BYTES,
            ..self
        }
    }

    /// A body that the budget has no room for is still read to its end, or its sender would see a
    /// broken connection in place of the 503.
    pub async fn read(mut self, max_bytes: usize) -> Result<Received, Problem> {
        let mut body = Some(Received::expecting(self.announced_bytes.min(max_bytes)));
        let mut bytes = 0;
        loop {
            let next = timeout(self.timeout, self.payload.next()).await;
            let piece = match next.map_err(|_| Problem::Stalled)? {
                None => return body.ok_or(Problem::Busy),
                Some(piece) => piece.map_err(|error| {
                    Problem::Malformed(format!("the body cannot be read: {error}"))
                })?,
            };
            bytes += piece.len();
            if bytes > max_bytes {
                return Err(Problem::TooLarge(max_bytes));
            }
            body.take_if(|body| !body.push(&piece, self.budget));
        }
    }
}
