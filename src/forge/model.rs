//! What onit knows of a forge, whichever it is.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

/// Of an issue or a pull request. The two share one series.
pub type Number = u32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub login: String,
    /// Only GitHub tells.
    #[serde(default, rename = "type")]
    kind: Option<String>,
}

/// An issue, or a pull request as far as it is one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    pub number: Number,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    #[serde(default, deserialize_with = "or_default")]
    pub assignees: Vec<User>,
    pull_request: Option<Present>,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Present {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A label that was added, or a person who was assigned.
#[derive(Clone, Debug)]
pub struct Marking {
    pub id: u64,
    pub by: User,
    pub at: Timestamp,
    pub mark: Mark,
}

#[derive(Clone, Debug)]
pub enum Mark {
    Label(String),
    Assignee(User),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    state: String,
    #[serde(default)]
    dismissed: bool,
    pub submitted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InlineComment {
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    pub path: String,
    /// The change up to the line that it is about.
    pub diff_hunk: String,
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: Number,
    pub html_url: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    state: String,
    pub merged_at: Option<Timestamp>,
    pub closed_at: Option<Timestamp>,
    /// Gitea also says no of a draft, and while it is finding out.
    pub mergeable: Option<bool>,
    pub head: End,
    pub base: End,
}

/// One of a pull request's two branches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    repo: Option<Identified>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identified {
    pub id: u64,
}

pub struct NewPullRequest<'n> {
    pub head: &'n str,
    pub base: &'n str,
    pub title: &'n str,
    pub body: &'n str,
    pub is_draft: bool,
}

/// One of CI's results for a commit.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Failed,
    /// It has passed, or says nothing of the code.
    Over,
}

/// What a reaction goes on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Post {
    Thread(Number),
    Comment(u64),
}

impl User {
    pub fn is(&self, login: &str) -> bool {
        self.login.eq_ignore_ascii_case(login)
    }

    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot")
    }
}

impl Thread {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }
}

impl Review {
    pub fn asks_for_changes(&self) -> bool {
        matches!(&*self.state, "CHANGES_REQUESTED" | "REQUEST_CHANGES")
    }

    pub fn stands(&self) -> bool {
        !self.dismissed && !matches!(&*self.state, "PENDING" | "DISMISSED" | "REQUEST_REVIEW")
    }
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// On Gitea, someone who may not push can also make one with no branch.
    pub fn is_from_outside(&self) -> bool {
        self.head.repo.is_none()
            || self.head.repo != self.base.repo
            || self.head.branch.starts_with("refs/")
    }
}

impl CheckState {
    /// A word that is not known may yet become a verdict.
    pub fn named(word: Option<&str>) -> Self {
        match word.unwrap_or_default() {
            "failure" | "error" | "timed_out" | "startup_failure" => Self::Failed,
            "success" | "neutral" | "skipped" | "cancelled" | "stale" | "warning" => Self::Over,
            _ => Self::Pending,
        }
    }
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    value: D,
) -> Result<T, D::Error> {
    Option::deserialize(value).map(Option::unwrap_or_default)
}
