//! What a request's headers say about its version and its body.

use actix_web::{HttpMessage, HttpRequest};
use url::form_urlencoded;

use super::{error::Error, method::Dialect};
use crate::a2a::{A2A_JSON, VERSION_HEADER};

/// The dialect that a request asks for, if it names a version.
///
/// By the specification, no version means 0.3. But a method's name or route tells its dialect too, so a
/// 1.0 call that forgets the header is served.
pub fn dialect(request: &HttpRequest) -> Result<Option<Dialect>, Error> {
    let header = request.headers().get(VERSION_HEADER);
    let mut query = form_urlencoded::parse(request.query_string().as_bytes());
    let version = header
        .map(|version| String::from_utf8_lossy(version.as_bytes()))
        .or_else(|| Some(query.find(|(name, _)| name == VERSION_HEADER)?.1))
        .unwrap_or_default();
    match version.split('.').collect::<Vec<_>>()[..] {
        [""] => Ok(None),
        ["1"] | ["1", "0"] | ["1", "0", _] => Ok(Some(Dialect::Current)),
        ["0", "3"] | ["0", "3", _] => Ok(Some(Dialect::Legacy)),
        _ => Err(Error::VersionNotSupported),
    }
}

pub fn check_content_type(request: &HttpRequest) -> Result<(), Error> {
    match request.content_type().to_ascii_lowercase().as_str() {
        "" | "application/json" | A2A_JSON => Ok(()),
        _ => Err(Error::ContentTypeNotSupported),
    }
}

/// 1.0.1 prefers its own type, while clients of 1.0.0 insist on plain JSON.
pub fn answer_type(request: &HttpRequest) -> &'static str {
    let names_it = |header| {
        let value = request.headers().get(header);
        value.is_some_and(|value| value.to_str().is_ok_and(|types| types.contains(A2A_JSON)))
    };
    if names_it("accept") || names_it("content-type") {
        A2A_JSON
    } else {
        "application/json"
    }
}
