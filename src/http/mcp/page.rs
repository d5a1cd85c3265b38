//! A page of a text or a patch.

use std::pin::pin;

use futures_util::TryStreamExt;
use onit_actors::{
    content::{Reference, Text, decode_base64},
    journal::Journal,
};

use crate::http::Problem;

pub struct Page {
    pub text: String,
    /// The offset of the next one.
    pub next: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Source<'s> {
    Text(&'s Text),
    File(&'s Text),
}

impl Page {
    /// As JSON it takes at most `room` bytes. `None` if it is not UTF-8.
    pub async fn read(
        source: Source<'_>,
        offset: usize,
        room: usize,
        journal: &Journal,
    ) -> Result<Option<Self>, Problem> {
        let mut bytes = read(source, offset, room + 1, journal).await?;
        let mut size = 0;
        let too_much = bytes.iter().position(|byte| {
            size += size_in_json(*byte);
            size > room
        });
        if let Some(limit) = too_much {
            let line_end = bytes[..limit]
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map(|it| it + 1);
            let character_end = bytes[..=limit].iter().rposition(|byte| byte & 0xc0 != 0x80);
            bytes.truncate(line_end.or(character_end).unwrap_or(limit));
        }
        let next = too_much.map(|_| offset + bytes.len());
        Ok(String::from_utf8(bytes)
            .ok()
            .map(|text| Self { text, next }))
    }

    pub fn size(&self) -> usize {
        self.text.bytes().map(size_in_json).sum()
    }
}

fn size_in_json(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..0x20 => 6,
        _ => 1,
    }
}

async fn read(
    source: Source<'_>,
    offset: usize,
    count: usize,
    journal: &Journal,
) -> Result<Vec<u8>, Problem> {
    let part_of = |bytes: &[u8]| bytes.iter().skip(offset).take(count).copied().collect();
    let stored = match source {
        Source::Text(Text::Stored(stored)) | Source::File(Text::Stored(stored)) => {
            Reference::clone(stored)
        }
        Source::Text(Text::Inline(text)) => return Ok(part_of(text.as_bytes())),
        Source::File(Text::Inline(raw)) => {
            return Ok(part_of(&decode_base64(raw).unwrap_or_default()));
        }
    };
    let (mut pieces, mut bytes, mut to_skip) =
        (pin!(journal.stream_bytes(stored)), Vec::new(), offset);
    while bytes.len() < count
        && let Some(piece) = pieces.try_next().await?
    {
        bytes.extend(piece.iter().skip(to_skip).take(count - bytes.len()));
        to_skip = to_skip.saturating_sub(piece.len());
    }
    Ok(bytes)
}
