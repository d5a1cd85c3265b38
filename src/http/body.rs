//! A request's body, within a size and from a client that keeps sending.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    time::Duration,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::Problem;

/// How long a listener waits for the next piece of a body.
#[derive(Clone, Copy)]
pub struct BodyTimeout(pub Duration);

pub struct Body {
    payload: Payload,
    limit: Duration,
}

impl FromRequest for Body {
    type Error = Infallible;
    type Future = Ready<Result<Self, Infallible>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let limit = request.app_data::<BodyTimeout>();
        ready(Ok(Self {
            payload: payload.take(),
            limit: limit.map_or(Duration::MAX, |it| it.0),
        }))
    }
}

impl Body {
    pub async fn read(mut self, max_bytes: usize) -> Result<Vec<u8>, Problem> {
        let mut body = Vec::new();
        loop {
            let next = timeout(self.limit, self.payload.next()).await;
            match next.map_err(|_| Problem::Stalled)? {
                None => return Ok(body),
                Some(Ok(piece)) if body.len() + piece.len() <= max_bytes => {
                    body.extend_from_slice(&piece)
                }
                Some(Ok(_)) => return Err(Problem::TooLarge(max_bytes)),
                Some(Err(error)) => {
                    return Err(Problem::Malformed(format!(
                        "the body cannot be read: {error}"
                    )));
                }
            }
        }
    }
}
