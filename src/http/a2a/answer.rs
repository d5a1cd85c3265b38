//! An operation's answer, and how it is kept alive on its way to the caller.

use std::time::Duration;

use actix_web::{HttpResponse, HttpResponseBuilder, web::Bytes};
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    future::LocalBoxFuture,
    stream::{self, LocalBoxStream},
};
use onit_actors::{content::Document, journal::Journal};
use serde_json::Value;
use tokio::time::timeout;

use super::error::Error;
use crate::http::document;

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
        journal: &Journal,
        content_type: &'static str,
        wrap: impl Fn(Value, bool) -> Value + 'static,
    ) -> Result<HttpResponse, Error> {
        let result = match self {
            Self::Ready(result) => result,
            Self::Awaited(mut awaited) => match timeout(KEEP_ALIVE, &mut awaited).await {
                Ok(result) => result?,
                // JSON may begin with any amount of white space.
                Err(_) => {
                    let result = async move { Ok(Document::new(&wrap(awaited.await?, true))) };
                    let body = kept_alive(stream::once(result), "\n", journal.clone());
                    let body = stream::iter([Ok("\n".into())]).chain(body);
                    return Ok(unbuffered(content_type).streaming(body));
                }
            },
            Self::Stream(events) => {
                let events = events.map(move |streamed| {
                    streamed
                        .map(|it| Document::between("data: ", &wrap(it.event, it.is_last), "\n\n"))
                });
                let body = kept_alive(events, ": ping\n\n", journal.clone());
                return Ok(unbuffered("text/event-stream").streaming(body));
            }
        };
        let body = document::body(Document::new(&wrap(result, true)), journal);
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

/// The filler goes between documents, and never inside one.
fn kept_alive(
    documents: impl Stream<Item = Result<Document, Error>> + 'static,
    filler: &'static str,
    journal: Journal,
) -> impl Stream<Item = Result<Bytes, Error>> {
    let filled = stream::unfold(documents.boxed_local(), move |mut documents| async move {
        let next = timeout(KEEP_ALIVE, documents.next()).await;
        let next = next.unwrap_or_else(|_| Some(Ok(Document::of_text(filler))));
        Some((next?, documents))
    });
    let pieces = move |document| document::pieces(document, &journal).err_into();
    filled.map_ok(pieces).try_flatten()
}
