//! An operation's answer, and how it is kept alive on its way to the caller.

use std::time::Duration;

use actix_web::{HttpResponse, HttpResponseBuilder, web::Bytes};
use futures_util::{
    Stream, StreamExt,
    future::LocalBoxFuture,
    stream::{self, LocalBoxStream},
};
use serde_json::Value;
use tokio::time::timeout;

use super::error::Error;

/// The official Python client hangs up after 5 seconds without a byte.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub enum Answer {
    Ready(Value),
    /// It may take as long as the task does.
    Awaited(LocalBoxFuture<'static, Result<Value, Error>>),
    Stream(LocalBoxStream<'static, Result<Streamed, Error>>),
}

pub struct Streamed {
    pub event: Value,
    pub is_last: bool,
}

impl Answer {
    /// `wrap` puts a result, or an event that may be its stream's last, in the binding's envelope.
    /// An error that comes once the response has begun cuts the connection.
    pub async fn respond(
        self,
        content_type: &'static str,
        wrap: impl Fn(Value, bool) -> Value + 'static,
    ) -> Result<HttpResponse, Error> {
        let result = match self {
            Self::Ready(result) => result,
            Self::Awaited(mut awaited) => match timeout(KEEP_ALIVE, &mut awaited).await {
                Ok(result) => result?,
                // JSON may begin with any amount of white space.
                Err(_) => {
                    let body =
                        stream::once(async move { Ok(wrap(awaited.await?, true).to_string()) });
                    let body = stream::iter([Ok("\n".into())]).chain(body);
                    return Ok(unbuffered(content_type).streaming(kept_alive(body, "\n")));
                }
            },
            Self::Stream(events) => {
                let events = events.map(move |streamed| {
                    streamed.map(|it| format!("data: {}\n\n", wrap(it.event, it.is_last)))
                });
                let body = kept_alive(events, ": ping\n\n");
                return Ok(unbuffered("text/event-stream").streaming(body));
            }
        };
        let body = wrap(result, true).to_string();
        Ok(HttpResponse::Ok().content_type(content_type).body(body))
    }
}

fn unbuffered(content_type: &'static str) -> HttpResponseBuilder {
    let mut response = HttpResponse::Ok();
    response
        .content_type(content_type)
        .insert_header(("Cache-Control", "no-store"))
        .insert_header(("X-Accel-Buffering", "no"));
    response
}

fn kept_alive(
    chunks: impl Stream<Item = Result<String, Error>> + 'static,
    filler: &'static str,
) -> impl Stream<Item = Result<Bytes, Error>> {
    stream::unfold(chunks.boxed_local(), move |mut chunks| async move {
        let chunk = match timeout(KEEP_ALIVE, chunks.next()).await {
            Ok(chunk) => chunk?.map(Bytes::from),
            Err(_) => Ok(filler.into()),
        };
        Some((chunk, chunks))
    })
}
