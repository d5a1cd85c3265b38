//! The tokens that onit makes where one is needed and none is configured.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use onit_actors::journal;
use uuid::Uuid;

use crate::config::Secret;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    Public,
    Admin,
}

impl Listener {
    pub fn token_file(self, journal: &Path) -> PathBuf {
        match self {
            Self::Public => journal::sibling(journal, "caller-token"),
            Self::Admin => journal::sibling(journal, "admin-token"),
        }
    }

    pub fn stored_token(self, journal: &Path) -> anyhow::Result<Option<Secret>> {
        let file = self.token_file(journal);
        let token = match fs::read_to_string(&file) {
            Ok(text) => text.parse().map(Some).map_err(|cause| anyhow!("{cause}")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        };
        token.with_context(|| format!("cannot read the token in {}", file.display()))
    }

    /// The same token at every start, so that callers keep working through a restart.
    pub(super) fn own_token(self, journal: &Path) -> anyhow::Result<Secret> {
        if let Some(token) = self.stored_token(journal)? {
            return Ok(token);
        }
        let (token, file) = (
            format!("onit_{}", Uuid::new_v4().simple()),
            self.token_file(journal),
        );
        write_privately(&file, &token)
            .with_context(|| format!("cannot write {}", file.display()))?;
        token.parse().map_err(|cause| anyhow!("{cause}"))
    }
}

/// Writes the whole file or none of it.
fn write_privately(file: &Path, line: &str) -> anyhow::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    writeln!(draft, "{line}")?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}
