//! What stands in JSON for a value that is stored elsewhere.

use std::io::{self, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

/// The one key of a reference. Outside input that has it is stored as text, and so refers to nothing.
pub(crate) const MARKER: &str = "onit:content";

/// A SHA-256 hash, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hash(String);

impl Hash {
    /// The hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Names stored bytes, and says what is needed to check and show them without reading them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// Of the bytes as they are stored.
    pub hash: Hash,
    /// How JSON shows them.
    pub form: Form,
    /// Their size in JSON, quotes included.
    pub json_bytes: u64,
    /// How deeply JSON content is nested.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub depth: usize,
    /// The start of a message's first long text, for its title and its summaries.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub start: String,
}

/// How JSON shows stored bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// UTF-8, as a string.
    Text,
    /// A file, as a string of base64.
    Base64,
    /// The text of an object, as it is.
    Object,
    /// The text of an array, as it is.
    Array,
}

impl Reference {
    pub(super) fn to(bytes: &[u8], form: Form) -> Self {
        let json_bytes = match form {
            Form::Text => 2 + bytes.iter().map(|&it| escaped_size(it)).sum::<usize>(),
            Form::Base64 => 2 + bytes.len().div_ceil(3) * 4,
            Form::Object | Form::Array => bytes.len(),
        };
        Self {
            hash: Hash(hex::encode(Sha256::digest(bytes))),
            form,
            json_bytes: json_bytes as u64,
            depth: 0,
            start: String::new(),
        }
    }

    /// The reference that `value` is, if it is one.
    pub fn of(value: &Value) -> Option<Self> {
        Self::in_object(value.as_object()?)
    }

    /// The reference that an object is, if it is one.
    pub fn in_object(object: &Map<String, Value>) -> Option<Self> {
        Self::deserialize(object.get(MARKER)?).ok()
    }

    /// Whether it stands for a JSON string.
    pub fn is_string(&self) -> bool {
        matches!(self.form, Form::Text | Form::Base64)
    }
}

impl From<Reference> for Value {
    fn from(reference: Reference) -> Self {
        json!({ MARKER: reference })
    }
}

impl Form {
    /// Writes a piece of content as JSON has it. Only a file's last piece may need padding.
    pub(crate) fn encode(self, piece: &[u8], json: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Base64 => json.write_all(STANDARD.encode(piece).as_bytes()),
            Self::Object | Self::Array => json.write_all(piece),
            // A piece may end inside a character, so it cannot go through a `str`.
            Self::Text => piece
                .split_inclusive(|&byte| escaped_size(byte) > 1)
                .try_for_each(|run| match run {
                    [plain @ .., last] if escaped_size(*last) > 1 => {
                        json.write_all(plain)?;
                        let quoted = serde_json::to_vec(&char::from(*last))?;
                        json.write_all(&quoted[1..quoted.len() - 1])
                    }
                    plain => json.write_all(plain),
                }),
        }
    }
}

fn escaped_size(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        ..0x20 => r"\u0000".len(),
        _ => 1,
    }
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}
