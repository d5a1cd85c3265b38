//! A file that holds one key or token, for its owner alone.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, anyhow};
use tempfile::NamedTempFile;

use super::Secret;

pub fn read(file: &Path) -> anyhow::Result<Option<Secret>> {
    let secret = match fs::read_to_string(file) {
        Ok(text) => text.parse().map(Some).map_err(|cause| anyhow!("{cause}")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    };
    secret.with_context(|| format!("cannot read the token in {}", file.display()))
}

pub fn write(file: &Path, secret: &Secret) -> anyhow::Result<()> {
    write_whole(file, format!("{}\n", secret.expose()).as_bytes())
}

/// Writes the whole file or none of it.
pub fn write_whole(file: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(file).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
