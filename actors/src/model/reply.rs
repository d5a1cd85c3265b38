//! What onit says to a caller.

use serde::{Deserialize, Serialize};

use super::{Artifact, Failure, MessageId, PortError, TaskId};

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
    /// The worker's subject for its commit, and for a pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl Outcome {
    /// An outcome with no artifacts.
    pub fn new(intent: Intent, text: impl Into<String>) -> Self {
        Self {
            intent,
            text: text.into(),
            artifacts: Vec::new(),
            title: None,
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::new(Intent::Fail, failure.to_string())
    }
}

/// What a message from onit to the caller is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Receipt,
    Update,
    /// The outcome of a superseded generation, which leaves the task working.
    EarlierAnswer,
    /// A question from a turn that is still at work.
    #[serde(rename = "approval")]
    ApprovalRequest,
    #[serde(untagged)]
    Outcome(Intent),
}

display_as_serialized!(Kind);

impl Kind {
    /// `None` for a message that leaves the task working.
    pub fn intent(self) -> Option<Intent> {
        match self {
            Self::Outcome(intent) => Some(intent),
            Self::ApprovalRequest => Some(Intent::AskCaller),
            Self::Receipt | Self::Update | Self::EarlierAnswer => None,
        }
    }
}

/// A message from onit to the caller.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub task: TaskId,
    /// Unique within the task, and the same on every retry.
    pub serial: u64,
    /// The generation that this answers.
    pub answers: MessageId,
    pub kind: Kind,
    pub text: String,
    pub artifacts: Vec<Artifact>,
}

/// What became of one try at a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    /// The caller has sent a newer message than the one that an outcome answers.
    Superseded,
    /// The task is not active.
    Stopped,
    /// The authority will never take this message.
    Refused(String),
    /// It may or may not have arrived.
    Unknown(PortError),
}

/// All that a summarizer may see. Every field is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SummaryRequest {
    pub task: String,
    pub tools: Vec<String>,
    pub previous: String,
}

/// A sentence for an update, and what it took to write it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    pub sentence: String,
    pub usage: super::Usage,
}

impl From<String> for Summary {
    fn from(sentence: String) -> Self {
        Self {
            sentence,
            ..Self::default()
        }
    }
}
