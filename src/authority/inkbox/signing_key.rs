//! The key that webhooks are signed with: the configured one, or one that Inkbox handed over.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use onit_actors::journal;
use tokio::task::spawn_blocking;

use crate::{
    authority::{AuthorityKind, Config},
    base::{Secret, secret_file},
};

#[derive(Clone)]
pub struct SigningKey {
    key: Arc<OnceLock<Secret>>,
    pub file: PathBuf,
}

impl SigningKey {
    pub fn find(config: &Config, journal: &Path) -> anyhow::Result<Self> {
        let file = journal::sibling(journal, "signing-key");
        let key = match config.signing_key.clone() {
            None if config.kind == AuthorityKind::Inkbox => secret_file::read(&file)?,
            configured => configured,
        };
        let key = Arc::new(key.map_or_else(OnceLock::new, OnceLock::from));
        Ok(Self { key, file })
    }

    pub fn get(&self) -> Option<&Secret> {
        self.key.get()
    }

    /// Inkbox shows a new key once. One that is in use here already stays in use.
    pub async fn keep(&self, key: Secret) -> anyhow::Result<()> {
        let _ = self.key.set(key.clone());
        let file = self.file.clone();
        spawn_blocking(move || secret_file::write(&file, &key)).await?
    }
}
