//! The journal: one SQLite file, with one writer and a pool of readers.

mod backup;
mod columns;
mod conversations;
mod facts;
mod inspect;
mod listing;
mod open;
mod tasks;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use actix::Addr;
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};

use self::writer::{Checkpoint, JournalActor, Write};
pub use self::{
    backup::back_up,
    columns::{Json, time},
    conversations::{Conversation, ConversationKey},
    inspect::{inspect, is_in_use},
    listing::{Filter, Summary},
    open::{OpenError, sibling},
    tasks::{Entry, StoredTask},
};
use crate::metrics::Commits;

const READERS: usize = 4;
/// Small enough that pruning never holds up a commit for long.
const PRUNE_BATCH: u32 = 200;

/// A handle to the journal. The process owns the file until the last handle is dropped.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    path: PathBuf,
    /// Replaced if its thread dies.
    writer: Mutex<Addr<JournalActor>>,
    readers: r2d2::Pool<SqliteConnectionManager>,
    /// Makes reads wait here, rather than each on a blocked thread of its own.
    free_readers: Arc<Semaphore>,
    counters: Arc<Counters>,
    _ownership: std::fs::File,
}

#[derive(Default)]
struct Counters {
    commits: AtomicU64,
    pending: AtomicU64,
    metrics: Commits,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct JournalStatus {
    pub commits: u64,
    /// Writes that wait for a commit.
    pub pending: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JournalError(String);

impl JournalError {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl Journal {
    /// Takes ownership of the file, creating or migrating it. Needs a running actix system.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let opened = open::open(path)?;
        let counters = Arc::<Counters>::default();
        Ok(Self(Arc::new(Shared {
            path: path.canonicalize()?,
            writer: JournalActor::start_on_own_thread(opened.writer, counters.clone()).into(),
            readers: opened.readers,
            free_readers: Arc::new(Semaphore::new(READERS)),
            counters,
            _ownership: opened.ownership,
        })))
    }

    /// Queues `change` at once. All of it is on disk when the result is `Ok`, and none otherwise.
    /// Dropping the future does not withdraw the write.
    pub fn write<T, F>(
        &self,
        change: F,
    ) -> impl Future<Output = Result<T, JournalError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        self.tell_writer(Write::new(change, done, self.0.counters.clone()));
        async {
            result
                .await
                .map_err(|_| JournalError::new("the journal's writer has stopped"))?
        }
    }

    /// Runs `query` on one snapshot, which holds every write that has been answered.
    pub async fn read<T, F>(&self, query: F) -> Result<T, JournalError>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        let free = self.0.free_readers.clone().acquire_owned().await;
        let readers = self.0.readers.clone();
        let read = move || {
            let _free = free;
            let mut connection = readers.get().map_err(JournalError::new)?;
            let snapshot = connection.transaction().map_err(JournalError::new)?;
            query(&snapshot).map_err(JournalError::new)
        };
        tokio::task::spawn_blocking(read)
            .await
            .map_err(JournalError::new)?
    }

    /// Folds the write-ahead log into the file, so that a stopped onit's journal is that one file.
    pub async fn checkpoint(&self) -> Result<(), JournalError> {
        let (done, result) = oneshot::channel();
        self.tell_writer(Checkpoint(done));
        result.await.map_err(JournalError::new)?
    }

    /// If no writer can be had, the message is dropped, which its sender sees.
    fn tell_writer<M>(&self, message: M)
    where
        M: actix::Message<Result = ()> + Send + 'static,
        JournalActor: actix::Handler<M> + actix::Actor<Context = actix::Context<JournalActor>>,
    {
        let mut writer = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if !writer.connected() {
            log::error!("the journal's thread has died, and is started again");
            match open::writer(&self.0.path) {
                Ok(db) => *writer = JournalActor::start_on_own_thread(db, self.0.counters.clone()),
                Err(error) => log::error!("cannot open the journal: {error}"),
            }
        }
        writer.do_send(message);
    }

    pub(crate) fn commit_metrics(&self) -> Commits {
        self.0.counters.metrics.clone()
    }

    pub fn status(&self) -> JournalStatus {
        JournalStatus {
            commits: self.0.counters.commits.load(Ordering::Relaxed),
            pending: self.0.counters.pending.load(Ordering::Relaxed),
        }
    }
}
