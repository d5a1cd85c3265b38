//! A message's parts, from the command line and stdin.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use a2a_types::Part;
use anyhow::{Context, ensure};

use crate::cli::terminal::note;

pub const STDIN: &str = "-";

pub fn parts(words: &[String], files: &[PathBuf]) -> anyhow::Result<Vec<Part>> {
    let mut texts = Vec::new();
    for word in words {
        texts.push(if word == STDIN {
            read_stdin()?
        } else {
            word.clone()
        });
    }
    if words.is_empty() && !io::stdin().is_terminal() {
        texts.push(read_stdin()?);
    }
    // Editors on Windows begin a file with a byte-order mark.
    let texts = texts.iter().map(|text| text.trim_start_matches('\u{feff}'));
    let text = texts
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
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

/// It comes last, since a program that feeds the pipe may be slow to start.
pub fn warn_of_unread_input(words: &[String]) {
    let was_read = words.is_empty() || words.iter().any(|word| word == STDIN);
    let has_data = rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    if has_data && !was_read && !io::stdin().is_terminal() {
        note("Warning: what is on stdin was not sent. To add it, put - after the text.");
    }
}

fn read_stdin() -> anyhow::Result<String> {
    io::read_to_string(io::stdin()).context("cannot read stdin as UTF-8 text")
}

fn file(path: &Path) -> anyhow::Result<Part> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let media_type = mime_guess::from_path(path).first_or_octet_stream();
    Ok(Part::raw(bytes)
        .with_filename(path.file_name().unwrap_or_default().to_string_lossy())
        .with_media_type(media_type.essence_str()))
}
