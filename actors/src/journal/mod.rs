//! The journal: one SQLite file, with one writer and a pool of readers.

mod actions;
mod attachments;
mod backup;
mod columns;
mod commit;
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
mod timeline;
mod tool_log;
mod usage;
mod writer;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering},
    },
    time::Duration,
};

use actix::Addr;
use jiff::Timestamp;
use parking_lot::Mutex;
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::{Connection, ErrorCode};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

pub(crate) use self::writer::Commits;
pub use self::{
    actions::{Action, ActionKind},
    backup::back_up,
    columns::{Json, time},
    commit::Commit,
    contents::ContentReader,
    conversations::Conversation,
    inspect::inspect,
    listing::{Filter, TaskRow},
    lock::is_in_use,
    open::{OpenError, sibling},
    tasks::Unfinished,
    timeline::Entry,
    tool_log::LoggedCall,
    usage::{Grouping, Totals},
};
use self::{
    files::Files,
    writer::{Checkpoint, JournalActor, Write},
};

const READERS: usize = 4;
const SCANNERS: usize = 2;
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
    free_scanners: Arc<Semaphore>,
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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct JournalStatus {
    pub commits: u64,
    /// Writes that wait for a commit.
    pub pending: u64,
}

/// A read or write that failed. Its text holds nothing of a task.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    /// It may work later, as when the disk has room again.
    #[error("{0}")]
    Unavailable(String),
    /// What is stored cannot be read, however often that is tried.
    #[error("{0}")]
    Damaged(String),
}

impl JournalError {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<rusqlite::Error> for JournalError {
    fn from(error: rusqlite::Error) -> Self {
        // Any other error that is not SQLite's own comes from a row that is missing or makes no sense.
        let is_damage = match error.sqlite_error_code() {
            Some(code) => code == ErrorCode::DatabaseCorrupt,
            None => !matches!(error, rusqlite::Error::ToSqlConversionFailure(_)),
        };
        match is_damage {
            true => Self::Damaged(error.to_string()),
            false => Self::unavailable(error),
        }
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
            free_scanners: Arc::new(Semaphore::new(SCANNERS)),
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
                .map_err(|_| JournalError::unavailable("the journal's writer has stopped"))?
        }
    }

    /// Runs `query` on one snapshot, which holds every write that has been answered.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, JournalError> {
        self.read_with(&self.0.free_readers, query).await
    }

    /// A [`read`](Self::read) that can take long, and that no task waits for. These have readers of their own.
    pub async fn scan<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, JournalError> {
        self.read_with(&self.0.free_scanners, query).await
    }

    async fn read_with<T: Send + 'static>(
        &self,
        free: &Arc<Semaphore>,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, JournalError> {
        let (permit, readers) = (free.clone().acquire_owned().await, self.0.readers.clone());
        let read = move || {
            let _permit = permit;
            let mut connection = readers.get().map_err(JournalError::unavailable)?;
            let snapshot = connection.transaction()?;
            Ok(query(&snapshot)?)
        };
        tokio::task::spawn_blocking(read)
            .await
            .map_err(JournalError::unavailable)?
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
        let probed =
            probed.unwrap_or_else(|_| Err(JournalError::unavailable("its disk does not answer")));
        probed.inspect_err(|_| self.0.counters.proven_at.store(0, Ordering::Relaxed))
    }

    /// Folds the write-ahead log into the file, so that a stopped onit's journal is that one file.
    pub async fn checkpoint(&self) -> Result<(), JournalError> {
        let (done, result) = oneshot::channel();
        self.tell_writer(Checkpoint(done));
        result.await.map_err(JournalError::unavailable)?
    }

    /// If no writer can be had, the message is dropped, which its sender sees.
    fn tell_writer<M>(&self, message: M)
    where
        M: actix::Message<Result = ()> + Send + 'static,
        JournalActor: actix::Handler<M> + actix::Actor<Context = actix::Context<JournalActor>>,
    {
        let mut writer = self.0.writer.lock();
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
