//! What git names things by.

use std::{
    ffi::OsStr,
    fmt,
    ops::Deref,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use crate::base::os_path;

/// An object's full id, which is safe as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        text.trim().to_owned().try_into()
    }

    /// Git shows this for the missing side of a change.
    pub fn is_null(&self) -> bool {
        self.bytes().all(|digit| digit == b'0')
    }
}

impl TryFrom<String> for Oid {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let is_hex = text.bytes().all(|digit| digit.is_ascii_hexdigit());
        ensure!(
            is_hex && matches!(text.len(), 40 | 64),
            "that is no object's id"
        );
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl Deref for Oid {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A path from the top of a checkout. It need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GitPath(#[serde(with = "os_path")] PathBuf);

impl GitPath {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::from(Path::new(OsStr::from_bytes(bytes)))
    }

    /// Those that git has printed with `-z`.
    pub fn all_in(listing: &[u8]) -> Vec<Self> {
        fields(listing).map(Self::from_bytes).collect()
    }

    /// For git to read with `-z`.
    pub fn join_all<'p>(paths: impl IntoIterator<Item = &'p Self>) -> Vec<u8> {
        let ended = paths.into_iter().flat_map(|path| [path.as_bytes(), b"\0"]);
        ended.flatten().copied().collect()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

impl From<&Path> for GitPath {
    /// Drops the slash that git puts after a folder.
    fn from(path: &Path) -> Self {
        Self(path.components().collect())
    }
}

impl Deref for GitPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl std::borrow::Borrow<Path> for GitPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for GitPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// The fields of what git has printed with `-z`.
pub fn fields(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    let all = listing.split(|byte| *byte == 0);
    all.filter(|field| !field.is_empty())
}
