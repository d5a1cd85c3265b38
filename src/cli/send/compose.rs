//! A message's parts, from the command line and stdin.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use a2a_types::Part;
use anyhow::{Context, ensure};

pub fn parts(text: Option<String>, files: &[PathBuf]) -> anyhow::Result<Vec<Part>> {
    let text = match text {
        Some(text) if text != "-" => text,
        None if io::stdin().is_terminal() => String::new(),
        _ => io::read_to_string(io::stdin()).context("cannot read stdin as UTF-8 text")?,
    };
    // Editors on Windows begin a file with a byte-order mark.
    let text = text.trim_start_matches('\u{feff}');
    let text = (!text.trim().is_empty()).then(|| Ok(Part::text(text)));
    let files = files.iter().map(|path| file(path));
    let parts = text.into_iter().chain(files);
    let parts = parts.collect::<anyhow::Result<Vec<_>>>()?;
    ensure!(
        !parts.is_empty(),
        "there is nothing to send: give a text, stdin or --file"
    );
    Ok(parts)
}

fn file(path: &Path) -> anyhow::Result<Part> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let media_type = mime_guess::from_path(path).first_or_octet_stream();
    Ok(Part::raw(bytes)
        .with_filename(path.file_name().unwrap_or_default().to_string_lossy())
        .with_media_type(media_type.essence_str()))
}
