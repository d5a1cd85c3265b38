//! Private folders that last for one turn or one summary.

use std::{env, fs, io, os::unix::fs::PermissionsExt, path::Path};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// They are in the system's temporary folder, since a sandbox may hide the journal's.
#[derive(Clone)]
pub struct Scratch {
    prefix: String,
}

impl Scratch {
    /// Removes what a killed onit left. The journal must be ours by now.
    pub fn for_journal(journal: &Path) -> Self {
        let hash = Sha256::digest(journal.as_os_str().as_encoded_bytes());
        let prefix = format!("onit-{}-", hex::encode(&hash[..8]));
        for entry in fs::read_dir(env::temp_dir())
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Self { prefix }
    }

    pub fn folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix(&self.prefix)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
    }
}
