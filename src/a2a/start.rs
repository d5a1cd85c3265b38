//! Where a message asks its conversation to start, and what a cancellation asks, in their metadata.

use onit_actors::model::Part;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// In a message, the remote's branch to push to. In a canceled task, which gets no message that
/// could say so, the branch that its work is on.
pub const BRANCH_KEY: &str = "onit.branch";
pub const DISCARD_KEY: &str = "onit.discard";
/// Of the file that holds the commits which `onit.from` needs.
pub const BUNDLE_TYPE: &str = "application/vnd.onit.git-bundle";
/// Each may cost a look-up.
const MAX_ANCESTORS: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Asked {
    #[serde(rename = "onit.from", skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(rename = "onit.branch", skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// For its commit, unless the worker gives one.
    #[serde(rename = "onit.title", skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The caller's own commit, and some of those before it, nearest first.
    #[serde(rename = "onit.ancestors", skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
}

impl Asked {
    /// The error is for the caller.
    pub fn in_json(metadata: &str) -> Result<Self, String> {
        let asked = serde_json::from_str(metadata)
            .ok()
            .filter(|it: &Self| it.ancestors.len() <= MAX_ANCESTORS);
        asked.ok_or(format!("In a message's metadata, onit.from, onit.branch and onit.title must be text, and onit.ancestors a list of up to {MAX_ANCESTORS} commits."))
    }

    /// `None` if it asks for nothing.
    pub fn to_metadata(&self) -> Option<Map<String, Value>> {
        json!(self).as_object().filter(|it| !it.is_empty()).cloned()
    }
}

pub fn is_bundle(part: &Part) -> bool {
    part.fields()
        .get("mediaType")
        .is_some_and(|it| it == BUNDLE_TYPE)
}

pub fn asks_to_discard(metadata: Option<&Map<String, Value>>) -> bool {
    metadata
        .and_then(|it| it.get(DISCARD_KEY))
        .is_some_and(|it| it == true)
}
