//! A task's work under version control, and the steps that save and deliver it.

use std::{collections::BTreeMap, ops::Not};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CheckKind, CheckRun, Checks, Outage, TaskRef};
use crate::content::Text;

/// The id of the artifact in which onit returns a task's change.
pub const CHANGES_ARTIFACT: &str = "changes";
/// With a delegation's number, the id of the artifact that has its peer's answer.
pub const REVIEW_ARTIFACT: &str = "review-";
/// The name of the patch in the first.
pub const PATCH_FILE: &str = "changes.patch";
/// As much as a worker may attach itself.
pub const MAX_PATCH_BYTES: u64 = 12 << 20;
/// Few enough for the task's record.
const MAX_LEFT_OUT: usize = 100;

/// Whether an artifact with this id has a peer's answer.
pub fn is_review(id: &str) -> bool {
    id.strip_prefix(REVIEW_ARTIFACT)
        .is_some_and(|number| number.parse::<usize>().is_ok())
}

/// Where a task works, if its conversation has a branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    /// The subject of its commit: the worker's, or else the start of the request.
    pub title: String,
    /// The conversation's branch, while the task's work is on it or may come to be.
    pub branch: Option<String>,
    /// The worker port's own note of where its last attempt started, which no later config changes.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub place: Value,
    /// Where the patch starts, for a task from journal format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// For a task that came with another agent's work: the commit at which that work starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited_base: Option<String>,
    /// As it was last saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Box<Change>>,
    /// Whoever canceled the task wants its work undone.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_discarded: bool,
}

/// What a conversation has changed since its last completed task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The commit that the conversation started from.
    pub start: String,
    /// The commits between which the patch lies.
    pub base: String,
    pub head: String,
    /// `None` if the branch has nothing new.
    pub branch: Option<String>,
    /// Whether the remote has `head`.
    pub pushed: bool,
    pub left_out: Vec<LeftOut>,
    /// `None` if the caller gets none.
    pub patch: Option<Patch>,
    /// `None` if it has none to pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    /// The first few tests and check scripts that were there before, and that it edits or deletes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_tests: Vec<String>,
    /// The URL of the one that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

/// A change as its caller can apply it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    /// The list of their paths, or a reference to that.
    pub files: Value,
    /// In base64. `None` if it is empty or too large.
    pub bytes: Option<Text>,
    pub is_too_large: bool,
}

/// Something that a worker has changed, and that is kept out on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub reason: Omission,
}

/// Why something is left out. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    #[error("the operator's set-up put it there")]
    Private,
    #[error("it holds much of a private file of the operator's")]
    CopyOfPrivate,
    #[error("the work is inside a submodule")]
    Submodule,
    #[error("a patch cannot move a submodule, so only the branch does")]
    SubmoduleCommit,
    #[error("it is a repository of its own")]
    Repository,
    #[error("it is a branch or a stash that the worker has left")]
    OtherBranch,
}

impl LeftOut {
    /// The first few, each once.
    pub fn list(all: impl IntoIterator<Item = (String, Omission)>) -> Vec<Self> {
        let all = BTreeMap::from_iter(all).into_iter().take(MAX_LEFT_OUT);
        all.map(|(path, reason)| Self { path, reason }).collect()
    }
}

/// One step after an attempt, for the worker port to take. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct WrapUp {
    pub task: TaskRef,
    pub checkout: Checkout,
    pub action: Action,
}

/// What such a step is to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Puts the worker's files on the branch. Nothing leaves the machine.
    Save {
        completes: bool,
    },
    /// Runs the change's checks on the commit that was saved.
    Check,
    /// Runs the one that has failed on the commit without the change.
    CheckBase(CheckKind),
    Push,
    Publish {
        answer: String,
        /// What onit says of the change, in Markdown.
        evidence: String,
    },
}

/// What such a step has done.
#[derive(Clone, Debug, PartialEq)]
pub enum Done {
    Saved {
        change: Box<Change>,
        /// The files of a merge that is unfinished, and so is not on the branch.
        conflicts: Vec<String>,
        /// The paths that the change touches, and may not.
        protected: Vec<String>,
        /// Whether the branch goes to a remote.
        pushes: bool,
    },
    Checked(CheckRun),
    /// The branch has had to take in what others pushed, so it is saved once more.
    Behind,
    Pushed {
        head: String,
        publishes: bool,
    },
    Published {
        /// Its URL.
        pull_request: Option<String>,
        /// By the operator's program.
        printed: String,
    },
}

/// Why a step with git has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum WorkError {
    /// It may well work later. The detail is for the operator.
    #[error("{1}")]
    Passing(Outage, String),
    /// The words are for the caller and the worker, who can act on them.
    #[error("{0}")]
    Refused(String),
    /// The detail is for the operator.
    #[error("{0}")]
    Failed(String),
}
