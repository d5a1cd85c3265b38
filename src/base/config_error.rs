//! A fault in the config that shows after it was parsed.

/// It is worded as a sentence about the key, by which the file's line is found.
#[derive(Debug, thiserror::Error)]
#[error("{key} {what}")]
pub struct ConfigError {
    /// Spelled in full, as in `agents.reviewer.git.push`.
    pub key: String,
    what: String,
}

impl ConfigError {
    pub fn new(key: impl Into<String>, what: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            what: what.into(),
        }
    }
}
