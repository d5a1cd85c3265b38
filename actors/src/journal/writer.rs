//! The one writer. Whatever has queued up shares a transaction, and so one flush to disk.

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use actix::prelude::*;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use rusqlite::{Connection, config::DbConfig};
use tokio::sync::oneshot;

use super::{
    Counters, JournalError,
    files::{Files, Loss},
    open::{LOCK_TIMEOUT, USUAL_LOG_BYTES},
};

/// Longer than onit's own reads take. A backup takes far longer, and must not hold up commits.
const WAIT_FOR_READERS: Duration = Duration::from_millis(100);

pub(super) struct JournalActor {
    connection: Connection,
    batch: Vec<Box<dyn Job>>,
    counters: Arc<Counters>,
    files: Arc<Files>,
    /// Why the last commit failed, so that the log says each cause once.
    failure: Option<JournalError>,
    next_log_check: Instant,
}

/// The journal's own metrics.
#[derive(Clone)]
pub(crate) struct Commits {
    pub seconds: Histogram,
    pub writes: Histogram,
}

impl Default for Commits {
    fn default() -> Self {
        Self {
            seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 14)),
            writes: Histogram::new(exponential_buckets(1.0, 2.0, 11)),
        }
    }
}

impl Commits {
    fn observe(&self, took: Duration, writes: usize) {
        self.seconds.observe(took.as_secs_f64());
        self.writes.observe(writes as f64);
    }
}

pub(super) struct Write(Box<dyn Job>);

impl Message for Write {
    type Result = ();
}

impl Write {
    pub fn new<T, F>(
        change: F,
        done: oneshot::Sender<Result<T, JournalError>>,
        counters: Arc<Counters>,
    ) -> Self
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        counters.pending.fetch_add(1, Ordering::Relaxed);
        Self(Box::new(Change {
            pending: Pending(counters),
            change: Some(change),
            result: Err(JournalError::unavailable("the write panicked")),
            done,
        }))
    }
}

impl JournalActor {
    pub fn start_on_own_thread(
        connection: Connection,
        files: &Arc<Files>,
        counters: &Arc<Counters>,
    ) -> Addr<Self> {
        let (files, counters) = (files.clone(), counters.clone());
        Self::start_in_arbiter(&Arbiter::new().handle(), |_| Self {
            connection,
            batch: Vec::new(),
            counters,
            files,
            failure: None,
            next_log_check: Instant::now(),
        })
    }

    fn commit(&mut self) {
        let mut batch = mem::take(&mut self.batch);
        let started = Instant::now();
        let checked = self.check_files().map_err(JournalError::unavailable);
        let committed = checked.and_then(|()| Ok(self.transact(&mut batch)?));
        self.note_failure(committed.clone().err());
        if committed.is_ok() {
            self.counters
                .metrics
                .observe(started.elapsed(), batch.len());
            self.counters.commits.fetch_add(1, Ordering::Relaxed);
        } else if !self.connection.is_autocommit() {
            // If this fails too, so does the next BEGIN, and it is tried again then.
            let _ = self.run("ROLLBACK");
        }
        for job in batch {
            job.finish(committed.clone());
        }
        self.shorten_log();
    }

    /// SQLite starts its log again only at a moment when no one reads, which may never come by itself.
    fn shorten_log(&mut self) {
        if Instant::now() < self.next_log_check || self.files.log_bytes() < 2 * USUAL_LOG_BYTES {
            return;
        }
        let limited = self.connection.busy_timeout(WAIT_FOR_READERS);
        let is_short = limited.is_ok() && self.checkpoint().is_ok();
        if self.connection.busy_timeout(LOCK_TIMEOUT).is_err() || !is_short {
            self.next_log_check = Instant::now() + 10 * WAIT_FOR_READERS;
        }
    }

    fn check_files(&self) -> Result<(), Loss> {
        let checked = self.files.check();
        // Neither has a better answer to failing than the error that is returned anyway.
        match checked {
            // What was answered earlier is still in the open log, and a crash would lose it.
            Err(Loss::Log) => drop(self.checkpoint()),
            // Closing would write the log into a file that it does not belong to.
            Err(Loss::Replaced) => {
                let keep_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
                drop(self.connection.set_db_config(keep_log, true));
            }
            _ => {}
        }
        checked
    }

    fn note_failure(&mut self, failure: Option<JournalError>) {
        let path = self.files.path().display();
        match &failure {
            _ if failure == self.failure => {}
            Some(error) => log::error!("cannot write the journal {path}: {error}"),
            None => log::info!("the journal can be written again"),
        }
        if failure.is_some() {
            self.counters.proven_at.store(0, Ordering::Relaxed);
        }
        self.failure = failure;
    }

    fn checkpoint(&self) -> Result<(), JournalError> {
        let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
        match self.connection.query_row(sql, [], |row| row.get(0)) {
            Ok(false) => Ok(()),
            Ok(true) => Err(JournalError::unavailable("another program is reading it")),
            Err(error) => Err(JournalError::unavailable(error)),
        }
    }

    fn transact(&self, batch: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
        self.run("BEGIN IMMEDIATE")?;
        for job in batch {
            self.run("SAVEPOINT job")?;
            let applied = catch_unwind(AssertUnwindSafe(|| job.apply(&self.connection)));
            match applied {
                Ok(Ok(())) => {}
                // A full disk makes SQLite roll back the whole transaction by itself.
                Ok(Err(error)) if self.connection.is_autocommit() => return Err(error),
                Ok(Err(_)) | Err(_) => self.run("ROLLBACK TO job")?,
            }
            self.run("RELEASE job")?;
        }
        self.run("COMMIT")
    }

    fn run(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }
}

impl Actor for JournalActor {
    type Context = Context<Self>;
}

impl Handler<Write> for JournalActor {
    type Result = ();

    fn handle(&mut self, Write(job): Write, ctx: &mut Context<Self>) {
        if self.batch.is_empty() {
            // A spawned future runs only after the mailbox has been emptied.
            ctx.spawn(fut::ready(()).map(|(), writer: &mut Self, _| writer.commit()));
        }
        self.batch.push(job);
    }
}

pub(super) struct Checkpoint(pub oneshot::Sender<Result<(), JournalError>>);

impl Message for Checkpoint {
    type Result = ();
}

impl Handler<Checkpoint> for JournalActor {
    type Result = ();

    fn handle(&mut self, Checkpoint(done): Checkpoint, _: &mut Context<Self>) {
        let _ = done.send(match self.check_files() {
            Err(Loss::Replaced) => self
                .files
                .set_log_aside()
                .map_err(JournalError::unavailable),
            _ => self.checkpoint(),
        });
    }
}

/// A [`Change`] of any type.
trait Job: Send {
    fn apply(&mut self, connection: &Connection) -> rusqlite::Result<()>;
    fn finish(self: Box<Self>, committed: Result<(), JournalError>);
}

/// Counts a write as pending for as long as it exists, even if the writer dies with it.
struct Pending(Arc<Counters>);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.pending.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Change<T, F> {
    pending: Pending,
    change: Option<F>,
    result: Result<T, JournalError>,
    done: oneshot::Sender<Result<T, JournalError>>,
}

impl<T: Send, F: FnOnce(&Connection) -> rusqlite::Result<T> + Send> Job for Change<T, F> {
    fn apply(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        if let Some(change) = self.change.take() {
            let result = change(connection);
            self.result =
                Ok(result
                    .inspect_err(|error| self.result = Err(JournalError::unavailable(error)))?);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<(), JournalError>) {
        drop(self.pending);
        // The sender may have hung up. Its write stands all the same.
        let _ = self.done.send(committed.and(self.result));
    }
}
