//! The files that a caller sent, put where the worker can read them.

use std::{
    fs::{self, File},
    path::Path,
};

use onit_actors::{
    content::{Form, Reference, decode_base64},
    journal::ContentReader,
    model::{Message, Part},
};

use crate::base::safe_name;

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

/// Writes each file below `folder`, and leaves its `path` in place of its bytes.
pub fn unpack(
    messages: &mut [Message],
    folder: &Path,
    content: ContentReader<'_>,
) -> anyhow::Result<()> {
    fs::create_dir(folder)?;
    for (number, part) in (1..).zip(parts_of(messages)) {
        let stored = part.0.get("raw").and_then(Reference::of);
        let stored = stored.filter(|it| it.form == Form::Base64);
        let inline = part.field("raw").and_then(decode_base64);
        if stored.is_none() && inline.is_none() {
            continue;
        }
        // A folder for each, so that two files can keep the same name.
        let own_folder = folder.join(number.to_string());
        let path = own_folder.join(safe_name(part.field("filename").unwrap_or_default()));
        fs::create_dir(own_folder)?;
        match stored {
            Some(stored) => content.copy(&stored, &mut File::create(&path)?)?,
            None => fs::write(&path, inline.unwrap_or_default())?,
        }
        part.0.remove("raw");
        part.0.insert("path".into(), path.to_string_lossy().into());
    }
    Ok(())
}

fn parts_of(messages: &mut [Message]) -> impl Iterator<Item = &mut Part> {
    messages.iter_mut().flat_map(|message| &mut message.parts)
}
