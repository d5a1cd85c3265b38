//! Names for the private folders that last for one turn or one summary.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use uuid::Uuid;

/// They are in the system's temporary folder, since a sandbox may hide the journal's.
#[derive(Clone)]
pub struct Scratch {
    prefix: String,
}

impl Scratch {
    /// Removes what killed hosts left. The journal must be ours by now.
    pub fn for_journal(journal: &Path, in_use: &[&Path]) -> Self {
        let hash = Sha256::digest(journal.as_os_str().as_encoded_bytes());
        let prefix = format!("onit-{}-", hex::encode(&hash[..8]));
        for entry in fs::read_dir(env::temp_dir())
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name();
            let is_in_use = in_use.iter().any(|it| it.file_name() == Some(&name));
            if name.to_string_lossy().starts_with(&prefix) && !is_in_use {
                let _ = crate::base::folders::remove_all(&entry.path());
            }
        }
        Self { prefix }
    }

    /// For a command that owns no journal.
    pub fn without_journal() -> Self {
        Self {
            prefix: "onit-".into(),
        }
    }

    /// For a host to make.
    pub fn new_path(&self) -> PathBuf {
        let path = env::temp_dir().join(format!("{}{}", self.prefix, Uuid::new_v4().simple()));
        std::path::absolute(&path).unwrap_or(path)
    }
}
