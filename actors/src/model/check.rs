//! The checks that a change must pass, and what they have shown.

use serde::{Deserialize, Serialize};

/// One thing that is run on a commit. They run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    PreCommit,
    PrePush,
    Command,
}

/// A change's checks, and how they stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub kinds: Vec<CheckKind>,
    /// `check.command`, as a shell would take it.
    pub command: String,
    pub result: CheckResult,
    /// How often the work had gone back to the worker by then.
    pub rounds: u32,
    pub base_fails: bool,
}

/// Of the commit that was saved last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    #[default]
    NotRun,
    Passed,
    Failed(CheckKind),
}

/// One run of some checks, which stops at the first that does not pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub failure: Option<CheckFailure>,
    /// The same files have had the other result before.
    pub is_flaky: bool,
}

/// A check that has not passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckFailure {
    pub kind: CheckKind,
    pub end: CheckEnd,
    /// Its end, for the worker and the operator alone.
    pub output: String,
}

/// How it has not passed. The words go to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum CheckEnd {
    #[error("exited with status {0}")]
    Exited(i32),
    #[error("ran past its time limit")]
    TimedOut,
    /// The change may be at fault, or the machine.
    #[error("could not be started")]
    NotStarted,
}

impl CheckKind {
    /// As git names it, if it is a hook.
    pub fn hook(self) -> Option<&'static str> {
        match self {
            Self::PreCommit => Some("pre-commit"),
            Self::PrePush => Some("pre-push"),
            Self::Command => None,
        }
    }
}

impl Checks {
    /// It goes after "the".
    pub fn name_of(&self, kind: CheckKind) -> String {
        kind.hook().map_or_else(
            || format!("check `{}`", self.command),
            |hook| format!("{hook} hook"),
        )
    }

    /// All of them, as part of a sentence.
    pub fn names(&self) -> String {
        let names = self
            .kinds
            .iter()
            .map(|kind| format!("the {}", self.name_of(*kind)));
        names.collect::<Vec<_>>().join(" and ")
    }
}
