//! Responses whose large content is read from the journal as the client takes it.

use actix_web::{
    body::{BoxBody, SizedStream},
    web::Bytes,
};
use futures_util::{Stream, TryStreamExt};
use onit_actors::{content::Document, journal::Journal};

use super::Problem;

/// A body of a known length. Should its content be pruned meanwhile, the connection is cut.
pub fn body(document: Document, journal: &Journal) -> BoxBody {
    match document.into_whole() {
        Ok(whole) => BoxBody::new(whole),
        Err(document) => BoxBody::new(SizedStream::new(document.size(), pieces(document, journal))),
    }
}

pub fn pieces(
    document: Document,
    journal: &Journal,
) -> impl Stream<Item = Result<Bytes, Problem>> + use<> {
    journal.stream(document).map_ok(Bytes::from).err_into()
}
