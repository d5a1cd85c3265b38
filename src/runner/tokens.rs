//! Which running attempt a turn token stands for.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use onit_actors::{
    TurnLink,
    content::Contents,
    journal::Journal,
    lifecycle::Rejection,
    model::{Outcome, TaskId},
};
use tokio::time::timeout;
use uuid::Uuid;

use super::workspace::Worktree;

const STORE_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Tokens(Arc<Mutex<HashMap<String, Arc<TurnHandle>>>>);

/// The attempt behind a request to the turn routes.
pub struct TurnHandle {
    pub link: TurnLink,
    pub has_listed_tools: AtomicBool,
    pub directory: PathBuf,
    worktree: Option<Arc<Worktree>>,
    journal: Journal,
    task: TaskId,
}

impl TurnHandle {
    pub fn new(
        link: TurnLink,
        directory: PathBuf,
        worktree: Option<Arc<Worktree>>,
        (journal, task): (Journal, TaskId),
    ) -> Self {
        Self {
            link,
            has_listed_tools: false.into(),
            directory,
            worktree,
            journal,
            task,
        }
    }

    /// The outcome may reach the caller before the worker ends, so the work is committed first.
    pub async fn name_outcome(
        &self,
        mut outcome: Outcome,
        contents: &Contents,
    ) -> Result<(), Rejection> {
        // Like the outcome itself, its files wait for a journal that cannot be written.
        while self
            .journal
            .store(&self.task, contents.clone())
            .await
            .is_err()
        {
            if timeout(STORE_RETRY, self.link.stopped()).await.is_ok() {
                return Err(Rejection::AttemptOver);
            }
        }
        if let Some(worktree) = &self.worktree {
            worktree.save().await.append_to(&mut outcome.text);
        }
        self.link.name_outcome(outcome).await
    }
}

/// Valid until it is dropped.
pub struct Token {
    secret: String,
    handle: Arc<TurnHandle>,
    issuer: Tokens,
}

impl Tokens {
    pub fn issue(&self, handle: TurnHandle) -> Token {
        let secret = Uuid::new_v4().simple().to_string();
        let handle = Arc::new(handle);
        self.handles().insert(secret.clone(), handle.clone());
        Token {
            secret,
            handle,
            issuer: self.clone(),
        }
    }

    pub fn handle(&self, secret: &str) -> Option<Arc<TurnHandle>> {
        self.handles().get(secret).cloned()
    }

    fn handles(&self) -> MutexGuard<'_, HashMap<String, Arc<TurnHandle>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Token {
    pub fn expose(&self) -> &str {
        &self.secret
    }

    /// An agent that cannot reach the MCP server may go on without saying so.
    pub fn has_listed_tools(&self) -> bool {
        self.handle.has_listed_tools.load(Ordering::Relaxed)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.issuer.handles().remove(&self.secret);
    }
}
