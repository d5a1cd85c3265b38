//! The tokens that onit makes where one is needed and none is configured.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use onit_actors::journal;
use uuid::Uuid;

use crate::{config::Secret, secret_file};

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
        secret_file::read(&self.token_file(journal))
    }

    /// The same token at every start, so that callers keep working through a restart.
    pub(super) fn own_token(self, journal: &Path) -> anyhow::Result<Secret> {
        if let Some(token) = self.stored_token(journal)? {
            return Ok(token);
        }
        let token = format!("onit_{}", Uuid::new_v4().simple());
        let token = token.parse().map_err(|cause| anyhow!("{cause}"))?;
        secret_file::write(&self.token_file(journal), &token)?;
        Ok(token)
    }
}
