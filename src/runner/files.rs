//! The files that a caller or a peer sent, on their way to where the worker can read them.

use std::{
    path::{Path, PathBuf},
    pin::pin,
};

use futures_util::TryStreamExt;
use onit_actors::{
    content::{Form, Reference, decode_base64},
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
    parts.any(|part| part.0.contains_key("raw"))
}

/// Only onit may say where a file is, or a caller could point the worker at any file here.
pub fn forget_paths(messages: &mut [Message]) {
    for part in parts_of(messages) {
        part.0.remove("path");
    }
}

/// For messages whose files were those of an earlier turn.
pub fn forget_bytes(messages: &mut [Message]) {
    for part in parts_of(messages) {
        part.0.remove("raw");
    }
}

/// Sends each file into `folder`, below a host's `scratch`, and leaves its `path` in place of its bytes.
pub async fn send(
    parts: Vec<&mut Part>,
    (scratch, folder): (&Path, &Path),
    journal: &Journal,
    host: &Sender,
) -> Result<(), JournalError> {
    for (number, part) in (1..).zip(parts) {
        // A folder for each, so that two files can keep the same name.
        let name = safe_name(part.field("filename").unwrap_or_default());
        let path: PathBuf = folder.join(number.to_string()).join(name);
        let write = |piece| host.send_frame(Frame::new(&ToHost::Write(path.clone()), piece));
        let stored = part.0.get("raw").and_then(Reference::of);
        if let Some(stored) = stored.filter(|it| it.form == Form::Base64) {
            let mut pieces = pin!(journal.stream_bytes(stored));
            while let Some(piece) = pieces.try_next().await? {
                write(piece).await;
            }
        } else if let Some(inline) = part.field("raw").and_then(decode_base64) {
            write(inline).await;
        } else {
            continue;
        }
        part.0.remove("raw");
        let path = scratch.join(path);
        part.0.insert("path".into(), path.to_string_lossy().into());
    }
    Ok(())
}

pub fn parts_of(messages: &mut [Message]) -> impl Iterator<Item = &mut Part> {
    messages.iter_mut().flat_map(|message| &mut message.parts)
}
