//! The hashes of the tokens that onit has issued. They are beside the journal and not in it, so that restoring a backup revives none.

use std::{
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use jiff::Timestamp;
use onit_actors::journal::sibling;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::base::{Secret, TokenHash, secret_file};

/// A folder, since a sandbox would stop hiding a file once that is replaced.
#[derive(Clone)]
pub struct TokenFolder(PathBuf);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Issued {
    /// A token is too long to guess, so a plain hash hides it.
    pub hash: TokenHash,
    pub at: Timestamp,
}

impl Issued {
    pub fn random() -> (Secret, Self) {
        let token = Secret::random();
        let issued = Self {
            hash: token.hash(),
            at: Timestamp::now(),
        };
        (token, issued)
    }
}

impl TokenFolder {
    pub fn beside(journal: &Path) -> Self {
        Self(sibling(journal, "tokens"))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        let file = self.0.join(name);
        let read = || match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> anyhow::Result<()> {
        let write = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.0)?;
            secret_file::write_whole(&self.0.join(name), &serde_json::to_vec(value)?)?;
            anyhow::Ok(File::open(&self.0)?.sync_all()?)
        };
        write().with_context(|| format!("cannot keep tokens in {}", self.0.display()))
    }
}
