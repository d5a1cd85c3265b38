//! An agent's stdout, a line at a time and in bounded memory.

use std::io;

use onit_actors::model::MAX_ANSWER_BYTES;
use tokio_util::{
    bytes::{Bytes, BytesMut},
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder},
};

/// The largest answer, and as much again for escapes.
const MAX_LINE_BYTES: usize = 2 * MAX_ANSWER_BYTES;

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Bytes),
    /// Most likely a tool's result, which the turn can do without.
    Skipped,
}

pub struct Lines(AnyDelimiterCodec);

impl Lines {
    pub fn new() -> Self {
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), vec![], MAX_LINE_BYTES);
        Self(codec)
    }
}

impl Decoder for Lines {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        skip_if_too_long(self.0.decode(buffer))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        skip_if_too_long(self.0.decode_eof(buffer))
    }
}

fn skip_if_too_long(
    line: Result<Option<Bytes>, AnyDelimiterCodecError>,
) -> io::Result<Option<Line>> {
    match line {
        Ok(line) => Ok(line.map(Line::Whole)),
        Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Ok(Some(Line::Skipped)),
        Err(AnyDelimiterCodecError::Io(error)) => Err(error),
    }
}
