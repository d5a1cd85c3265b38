//! What callers and workers say to each other.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A piece of a message: text, data or a file. Inkbox allows any object, so it is kept whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Part(pub Map<String, Value>);

impl Part {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self(Map::from_iter([("text".into(), text.into().into())]))
    }

    pub fn text(&self) -> Option<&str> {
        self.field("text")
    }

    /// A field that holds text, such as `url` or `filename`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }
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
    pub fn new(intent: Intent, text: impl Into<String>) -> Self {
        Self {
            intent,
            text: text.into(),
            artifacts: Vec::new(),
        }
    }
}
