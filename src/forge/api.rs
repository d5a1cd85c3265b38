//! All that onit asks of a forge.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::model::{
    Check, Comment, InlineComment, Marking, NewPullRequest, Number, Post, PullRequest, Review,
    Thread, User,
};

/// The words are for the operator, and hold no token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The forge is down, limits onit's rate, or does not take its token.
    #[error("{0}")]
    Unavailable(String),
    /// This one request.
    #[error("the forge answered {0}: {1}")]
    Refused(u16, String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// One repository, as onit's account sees it. Lists are whole, and oldest first.
#[async_trait]
pub trait Api: Send + Sync {
    /// For git.
    async fn token(&self) -> Result<String>;
    async fn own_login(&self) -> Result<String>;
    /// What the token cannot do, of all that onit needs. It changes nothing.
    async fn missing_rights(&self) -> Result<Vec<&'static str>>;
    async fn default_branch(&self) -> Result<String>;
    async fn may_push(&self, user: &User) -> Result<bool>;

    /// By the forge's own clock, as far as its answers have shown that.
    fn now(&self) -> Timestamp;
    /// How much later than an event its thread's `updated_at` may be for it.
    fn lag(&self) -> SignedDuration;

    async fn changed_since(&self, since: Timestamp) -> Result<Vec<Thread>>;
    async fn comments(&self, thread: Number) -> Result<Vec<Comment>>;
    async fn markings(&self, thread: Number) -> Result<Vec<Marking>>;
    async fn reviews(&self, pull: Number) -> Result<Vec<Review>>;
    async fn inline_comments(&self, pull: Number, review: u64) -> Result<Vec<InlineComment>>;

    /// It is safe to repeat.
    async fn react(&self, to: Post) -> Result<()>;
    /// Gives its id.
    async fn comment(&self, thread: Number, body: &str) -> Result<u64>;
    async fn edit_comment(&self, id: u64, body: &str) -> Result<()>;

    async fn pull_request(&self, number: Number) -> Result<PullRequest>;
    /// The open one from this branch of the repository.
    async fn find_pull_request(&self, branch: &str) -> Result<Option<PullRequest>>;
    async fn open_pull_request(&self, new: NewPullRequest<'_>) -> Result<PullRequest>;

    async fn commit_message(&self, commit: &str) -> Result<String>;
    async fn checks(&self, commit: &str) -> Result<Vec<Check>>;
    /// The name and the end of the log of each of the first few jobs that have failed, if the forge gives those.
    async fn failed_jobs(&self, commit: &str) -> Result<Vec<(String, String)>>;
}

/// For what a forge may lack, or keep from this token.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused(..)) => Ok(None),
        other => other.map(Some),
    }
}
