//! What is owed after an attempt that has worked in a checkout, as it is journaled.
//!
//! ```text
//! Saving ─> Checking ─> Pushing ─> Publishing ─> the outcome
//!    ^─────────┼───────────┘ others have pushed
//!              └─> CheckingBase ─> another turn, or a failure
//! ```

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{CheckFailure, MessageId, Outcome};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WrapUp {
    pub step: WrapUpStep,
    pub pending: Option<Pending>,
    /// Since when its step has met only failures that may pass.
    pub failing_since: Option<Timestamp>,
    /// How often others have pushed first.
    pub races_lost: u32,
    /// Whether the branch goes to a remote, as saving has found.
    pub pushes: bool,
    /// The change's, while the base is tried.
    pub failure: Option<CheckFailure>,
    /// What the attempt has left of its turn's time.
    pub time_left: Option<Duration>,
}

/// A step of a wrap-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WrapUpStep {
    /// It begins once the attempt has ended.
    #[default]
    Saving,
    Checking,
    CheckingBase,
    Pushing,
    Publishing,
}

/// An outcome that holds only if the work is delivered. Its generation stays open until then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub message: MessageId,
    pub outcome: Outcome,
}
