//! The files that a caller sent, put where the worker can read them.

use std::{fs, io, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use onit_actors::model::{Message, Part};

use crate::base::safe_name;

pub fn any_in(messages: &[Message]) -> bool {
    let mut parts = messages.iter().flat_map(|message| &message.parts);
    parts.any(|part| part.field("raw").is_some())
}

/// Only onit may say where a file is, or a caller could point the worker at any file here.
pub fn forget_paths(messages: &mut [Message]) {
    for part in parts_of(messages) {
        part.0.remove("path");
    }
}

/// Writes each file below `folder`, and leaves its `path` in place of its bytes.
pub fn unpack(messages: &mut [Message], folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    for (number, part) in (1..).zip(parts_of(messages)) {
        let Some(Ok(bytes)) = part.field("raw").map(|raw| STANDARD.decode(raw)) else {
            continue;
        };
        // A folder for each, so that two files can keep the same name.
        let own_folder = folder.join(number.to_string());
        let path = own_folder.join(safe_name(part.field("filename").unwrap_or_default()));
        fs::create_dir(own_folder)?;
        fs::write(&path, bytes)?;
        part.0.remove("raw");
        part.0.insert("path".into(), path.to_string_lossy().into());
    }
    Ok(())
}

fn parts_of(messages: &mut [Message]) -> impl Iterator<Item = &mut Part> {
    messages.iter_mut().flat_map(|message| &mut message.parts)
}
