//! What is kept of a tool's call, if the operator has asked for a log. No task's actor ever sees it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Of each of a note's texts.
const MAX_BYTES: usize = 512;
const MORE: &str = " …";

/// What has become known of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolNote {
    /// The agent's own.
    pub id: String,
    pub at: Timestamp,
    /// Only as the call starts.
    pub tool: Option<String>,
    /// What it was given.
    pub line: Option<String>,
    pub status: Option<ToolStatus>,
}

/// How a call has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Ok,
    /// Or it was denied.
    Failed,
}

impl ToolStatus {
    /// By whether it has failed.
    pub fn of(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Ok }
    }
}

impl ToolNote {
    /// It says nothing yet.
    pub fn about(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            at: Timestamp::now(),
            tool: None,
            line: None,
            status: None,
        }
    }

    /// Leaves the start of each text's first line, with a mark if there was more.
    #[must_use]
    pub fn shortened(self) -> Self {
        Self {
            id: first_line(&self.id),
            tool: self.tool.as_deref().map(first_line),
            line: self.line.as_deref().map(first_line),
            ..self
        }
    }
}

fn first_line(text: &str) -> String {
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default();
    if line == text && line.len() <= MAX_BYTES {
        return line.into();
    }
    [
        &line[..line.floor_char_boundary(MAX_BYTES - MORE.len())],
        MORE,
    ]
    .concat()
}
