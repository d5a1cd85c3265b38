//! The events of a stream.

use a2a_types::StreamResponse;
use reqwest::Response;
use tokio_util::{
    bytes::BytesMut,
    codec::{Decoder, LinesCodec},
};

use super::{Error, MAX_ANSWER_BYTES, answer};
use crate::base::json;

pub struct Events {
    response: Response,
    unread: BytesMut,
    lines: LinesCodec,
}

impl Events {
    pub(super) fn new(response: Response) -> Self {
        Self {
            response,
            unread: BytesMut::new(),
            lines: LinesCodec::new(),
        }
    }

    /// `None` once the server has closed the stream.
    pub async fn next(&mut self) -> Result<Option<StreamResponse>, Error> {
        let mut data = String::new();
        loop {
            let line = self.lines.decode(&mut self.unread);
            match line.map_err(|_| Error::NotA2a("its stream is not text"))? {
                Some(line) if line.is_empty() && !data.is_empty() => return parse(&data).map(Some),
                Some(line) => data.extend(line.strip_prefix("data:")),
                None if data.len() + self.unread.len() > MAX_ANSWER_BYTES => {
                    return Err(Error::TooLarge);
                }
                None => match self.response.chunk().await? {
                    Some(chunk) => self.unread.extend_from_slice(&chunk),
                    None => return Ok(None),
                },
            }
        }
    }
}

fn parse(data: &str) -> Result<StreamResponse, Error> {
    answer::result(json::parse(data.as_bytes()).map_err(|_| Error::NotA2a("an event is not JSON"))?)
}
