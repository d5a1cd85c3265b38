//! What callers and workers say to each other.

use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::content::{INLINE_BYTES, Text};

/// A piece of a message. Beside its content it keeps every other field, such as `filename`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Fields")]
pub enum Part {
    Text(Text, Fields),
    /// Its bytes, in base64.
    File(Text, Fields),
    Url(Text, Fields),
    /// It may be a reference, or hold some.
    Data(Value, Fields),
    /// Inkbox allows any object.
    Other(Fields),
}

type Fields = Map<String, Value>;

impl Part {
    /// A part with nothing but text.
    pub fn from_text(text: impl Into<Text>) -> Self {
        Self::Text(text.into(), Fields::new())
    }

    /// `None` unless it is a text part.
    pub fn text(&self) -> Option<&Text> {
        let Self::Text(text, _) = self else {
            return None;
        };
        Some(text)
    }

    /// Whether it comes with a file's bytes.
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(..))
    }

    /// The name that its sender gave it.
    pub fn filename(&self) -> Option<&str> {
        self.fields().get("filename")?.as_str()
    }

    /// All but its content.
    pub fn fields(&self) -> &Fields {
        let (Self::Text(_, fields)
        | Self::File(_, fields)
        | Self::Url(_, fields)
        | Self::Data(_, fields)
        | Self::Other(fields)) = self;
        fields
    }

    /// All but its content, to change it.
    pub fn fields_mut(&mut self) -> &mut Fields {
        let (Self::Text(_, fields)
        | Self::File(_, fields)
        | Self::Url(_, fields)
        | Self::Data(_, fields)
        | Self::Other(fields)) = self;
        fields
    }

    /// The [`digest`] of its text, which a reference gives without being read.
    pub(crate) fn text_digest(&self) -> Option<u64> {
        match self.text()? {
            Text::Inline(text) => Some(digest(text)),
            Text::Stored(stored) => u64::from_str_radix(stored.hash.as_str().get(..16)?, 16).ok(),
        }
    }
}

impl From<Fields> for Part {
    fn from(mut fields: Fields) -> Self {
        if let Some(text) = take_text(&mut fields, "text") {
            Self::Text(text, fields)
        } else if let Some(raw) = take_text(&mut fields, "raw") {
            Self::File(raw, fields)
        } else if let Some(data) = fields.remove("data") {
            Self::Data(data, fields)
        } else if let Some(url) = take_text(&mut fields, "url") {
            Self::Url(url, fields)
        } else {
            Self::Other(fields)
        }
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        match self {
            Self::Text(text, _) => object.serialize_entry("text", text)?,
            Self::File(raw, _) => object.serialize_entry("raw", raw)?,
            Self::Url(url, _) => object.serialize_entry("url", url)?,
            Self::Data(data, _) => object.serialize_entry("data", data)?,
            Self::Other(_) => {}
        }
        for (name, value) in self.fields() {
            object.serialize_entry(name, value)?;
        }
        object.end()
    }
}

/// A field of another type stays among the others.
fn take_text(fields: &mut Fields, name: &str) -> Option<Text> {
    let text = Text::try_from(fields.remove(name)?);
    text.map_err(|other| fields.insert(name.into(), other)).ok()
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

/// At least the size of a message with this text and these artifacts, whose large files are references.
pub(crate) fn most_bytes(text: &str, artifacts: &[Artifact]) -> usize {
    let parts = artifacts.iter().flat_map(|artifact| &artifact.parts);
    let size = |part: &Part| {
        part.text()
            .map_or(0, |it| it.start().len())
            .max(INLINE_BYTES)
    };
    text.len() + parts.map(size).sum::<usize>()
}
