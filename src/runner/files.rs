//! The files that a caller or a peer sent, on their way to where the worker can read them.

use std::{
    mem,
    path::{Path, PathBuf},
    pin::pin,
};

use futures_util::TryStreamExt;
use onit_actors::{
    content::{Form, Text, decode_base64},
    journal::{Journal, JournalError},
    model::{Message, Part},
};

use crate::{
    base::safe_name,
    host::{
        connection::{Frame, Sender},
        protocol::ToHost,
    },
};

pub fn any_in(messages: &[Message]) -> bool {
    let mut parts = messages.iter().flat_map(|message| &message.parts);
    parts.any(Part::is_file)
}

/// Only onit may say where a file is, or a caller could point the worker at any file here.
pub fn forget_paths(messages: &mut [Message]) {
    for part in parts_of(messages) {
        part.fields_mut().remove("path");
    }
}

/// Leaves only what describes the file.
pub fn take_bytes(part: &mut Part) -> Option<Text> {
    let Part::File(raw, fields) = part else {
        return None;
    };
    let raw = mem::replace(raw, "".into());
    *part = Part::Other(mem::take(fields));
    Some(raw)
}

/// Sends each file into `folder`, below a host's `scratch`, and leaves its `path` in place of its bytes.
pub async fn send(
    parts: Vec<&mut Part>,
    scratch: &Path,
    folder: &Path,
    journal: &Journal,
    host: &Sender,
) -> Result<(), JournalError> {
    for (number, part) in (1..).zip(parts) {
        // A folder for each, so that two files can keep the same name.
        let name = safe_name(part.filename().unwrap_or_default());
        let path: PathBuf = folder.join(number.to_string()).join(name);
        let write = |piece| host.send_frame(Frame::new(&ToHost::Write(path.clone()), piece));
        match take_bytes(part) {
            Some(Text::Stored(stored)) if stored.form == Form::Base64 => {
                let mut pieces = pin!(journal.stream_bytes(*stored));
                while let Some(piece) = pieces.try_next().await? {
                    write(piece).await;
                }
            }
            Some(Text::Inline(raw)) if let Some(bytes) = decode_base64(&raw) => write(bytes).await,
            // Inkbox passes on whatever it is given, so the worker gets the part as it came.
            Some(raw) => {
                *part = Part::File(raw, mem::take(part.fields_mut()));
                continue;
            }
            None => continue,
        }
        let path = scratch.join(path);
        part.fields_mut()
            .insert("path".into(), path.to_string_lossy().into());
    }
    Ok(())
}

pub fn parts_of(messages: &mut [Message]) -> impl Iterator<Item = &mut Part> {
    messages.iter_mut().flat_map(|message| &mut message.parts)
}
