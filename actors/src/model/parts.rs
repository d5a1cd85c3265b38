//! What callers and workers say to each other.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::content::Reference;

/// A piece of a message: text, data or a file. Inkbox allows any object, so it is kept whole.
///
/// An authority may put a [`Reference`] in place of a large field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Part(pub Map<String, Value>);

impl Part {
    /// A text part.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self(Map::from_iter([("text".into(), text.into().into())]))
    }

    /// Its text, unless that is a reference.
    pub fn text(&self) -> Option<&str> {
        self.field("text")
    }

    /// A field that holds text, such as `url` or `filename`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// Its text, or as much of the start as a reference holds.
    pub(crate) fn text_start(&self) -> Option<Cow<'_, str>> {
        let stored = || Some(Reference::of(self.0.get("text")?)?.start.into());
        self.text().map(Cow::from).or_else(stored)
    }

    /// The [`digest`] of its text, which a reference gives without being read.
    pub(crate) fn text_digest(&self) -> Option<u64> {
        self.text().map(digest).or_else(|| {
            let hash = Reference::of(self.0.get("text")?)?.hash;
            u64::from_str_radix(hash.as_str().get(..16)?, 16).ok()
        })
    }
}

/// The first eight bytes of a text's SHA-256.
pub(crate) fn digest(text: &str) -> u64 {
    let hash = Sha256::digest(text);
    let bytes = hash[..8].iter();
    bytes.fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// A result that a worker attaches to its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
}

/// How a generation ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Complete,
    AskCaller,
    Fail,
}

/// The one answer that a generation gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub intent: Intent,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

impl Outcome {
    /// An outcome with no artifacts.
    pub fn new(intent: Intent, text: impl Into<String>) -> Self {
        Self {
            intent,
            text: text.into(),
            artifacts: Vec::new(),
        }
    }
}
