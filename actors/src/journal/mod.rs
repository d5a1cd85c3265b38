//! The journal: one SQLite file, with one writer and a pool of readers.

mod actions;
mod attachments;
mod backup;
mod columns;
mod contents;
mod conversations;
mod facts;
mod files;
mod inspect;
mod listing;
mod lock;
mod migrations;
mod open;
mod records;
mod search;
mod tasks;
#[cfg(test)]
mod tests;
mod usage;
mod writer;

use std::{
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, AtomicU64, Ordering},
    },
    time::Duration,
};

use actix::Addr;
use jiff::Timestamp;
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use serde::Serialize;
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

pub use self::{
    actions::Action,
    backup::back_up,
    columns::{Json, time},
    contents::ContentReader,
    conversations::{Conversation, ConversationKey, Conversations},
    inspect::inspect,
    listing::{Filter, Search, Summary, TaskRow},
    lock::is_in_use,
    open::{OpenError, sibling},
    tasks::{Entry, StoredTask},
    usage::{Grouping, Totals},
};
use self::{
    files::Files,
    writer::{Checkpoint, JournalActor, Write},
};
use crate::metrics::Commits;

const READERS: usize = 4;
/// Far longer than any commit, and shorter than a load balancer waits.
const LONGEST_CHECK: Duration = Duration::from_secs(10);
/// Small enough that pruning never holds up a commit for long.
const PRUNE_BATCH: u32 = 200;

/// A handle to the journal. The process owns the file until the last handle is dropped.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    /// Replaced if its thread dies.
    writer: Mutex<Addr<JournalActor>>,
    readers: r2d2::Pool<SqliteConnectionManager>,
    /// Makes reads wait here, rather than each on a blocked thread of its own.
    free_readers: Arc<Semaphore>,
    counters: Arc<Counters>,
    files: Arc<Files>,
    _lock_file: std::fs::File,
}

#[derive(Default)]
struct Counters {
    commits: AtomicU64,
    pending: AtomicU64,
    /// The second in which a write last showed that the journal can be written, or 0 after a failure.
    proven_at: AtomicI64,
    metrics: Commits,
}

/// Counts of the writer's work.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct JournalStatus {
    pub commits: u64,
    /// Writes that wait for a commit.
    pub pending: u64,
}

/// A read or write that failed. Its text holds nothing of a task.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JournalError(String);

impl JournalError {
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl Journal {
    /// Takes ownership of the file, creating or migrating it. Needs a running actix system.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let opened = open::open(path)?;
        let (counters, files) = (Arc::<Counters>::default(), Arc::new(opened.files));
        let writer = JournalActor::start_on_own_thread(opened.writer, &files, &counters);
        Ok(Self(Arc::new(Shared {
            writer: writer.into(),
            readers: opened.readers,
            free_readers: Arc::new(Semaphore::new(READERS)),
            counters,
            files,
            _lock_file: opened.lock_file,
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

    /// Finds out by trying. However often it is asked, it writes at most once a second.
    pub async fn check_writable(&self) -> Result<(), JournalError> {
        let counters = self.0.counters.clone();
        let probe = self.write(move |db| {
            let now = Timestamp::now().as_second();
            if counters.proven_at.swap(now, Ordering::Relaxed) != now {
                let replace = "INSERT OR REPLACE INTO facts VALUES ('checked', hex(randomblob(8)))";
                db.prepare_cached(replace)?.execute([])?;
            }
            Ok(())
        });
        let probed = timeout(LONGEST_CHECK, probe).await;
        let probed = probed.unwrap_or_else(|_| Err(JournalError::new("its disk does not answer")));
        probed.inspect_err(|_| self.0.counters.proven_at.store(0, Ordering::Relaxed))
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
            let Shared {
                files, counters, ..
            } = &*self.0;
            let checked = files
                .check()
                .map_err(|loss| OpenError::Other(loss.to_string()));
            match checked.and_then(|()| open::writer(files.path())) {
                Ok(db) => *writer = JournalActor::start_on_own_thread(db, files, counters),
                Err(error) => log::error!("cannot open the journal: {error}"),
            }
        }
        writer.do_send(message);
    }

    pub(crate) fn commit_metrics(&self) -> Commits {
        self.0.counters.metrics.clone()
    }

    /// The writer's counts at this moment.
    pub fn status(&self) -> JournalStatus {
        JournalStatus {
            commits: self.0.counters.commits.load(Ordering::Relaxed),
            pending: self.0.counters.pending.load(Ordering::Relaxed),
        }
    }
}
