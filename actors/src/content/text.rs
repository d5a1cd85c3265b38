//! A string that is here, or stored apart.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::Reference;

/// A JSON string, or the reference in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Text {
    Inline(String),
    Stored(Box<Reference>),
}

impl Text {
    /// `None` if it is stored apart.
    pub fn inline(&self) -> Option<&str> {
        match self {
            Self::Inline(text) => Some(text),
            Self::Stored(_) => None,
        }
    }

    /// All of it, or as much of the start as a reference holds.
    pub fn start(&self) -> &str {
        match self {
            Self::Inline(text) => text,
            Self::Stored(reference) => &reference.start,
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Inline(text)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::Inline(text.into())
    }
}

/// The error is a value of another type, as it was.
impl TryFrom<Value> for Text {
    type Error = Value;

    fn try_from(value: Value) -> Result<Self, Value> {
        if let Value::String(text) = value {
            return Ok(Self::Inline(text));
        }
        let stored = Reference::of(&value).filter(Reference::is_string);
        stored.map(|it| Self::Stored(it.into())).ok_or(value)
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        match text {
            Text::Inline(text) => text.into(),
            Text::Stored(reference) => (*reference).into(),
        }
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Inline(text) => text.serialize(serializer),
            Self::Stored(_) => Value::from(self.clone()).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Value::deserialize(deserializer)?.try_into();
        text.map_err(|_| Error::custom("expected a string"))
    }
}
