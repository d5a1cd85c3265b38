//! The way in from a forge. It reads threads into requests, and journals each before it does anything about it.
//!
//! ```text
//! threads ─> read ─┐               ┌─> admit ─> the inbox
//!                  ├─> requests ───┤
//! own pulls ─> watch               └─> tell <── its events
//! ```
//!
//! Every step is safe to cut off, so a crash and a reload are alike.

mod admit;
mod brief;
mod read;
mod tell;
mod verdict;
mod watch;

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use futures_util::future::select_all;
use jiff::Timestamp;
use onit_actors::journal::JournalError;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    authority::embedded::{Intake, Refusal},
    forge::{self, Forge, model::Number, store::Store},
    runner::Runner,
};

/// However many webhooks or events come.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const TIME_TO_BEGIN: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_hours(1);

pub struct Connector {
    forge: Arc<Forge>,
    store: Store,
    intake: Intake,
    runner: Arc<Runner>,
    /// The threads that have been read to their end, with their `updated_at` then.
    seen: HashMap<Number, Timestamp>,
    looks: HashMap<Number, watch::Look>,
    /// The requests whose posts the forge has refused, with when they are tried again, and why.
    held: HashMap<String, (Instant, String)>,
    /// Who may start work, for one poll.
    allowed: HashMap<String, bool>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Forge(#[from] forge::Error),
    #[error("cannot use the journal: {0}")]
    Journal(#[from] JournalError),
    #[error("the inbox takes nothing: {0}")]
    Inbox(#[from] Refusal),
}

type Result<T> = std::result::Result<T, Error>;

impl Connector {
    /// `None` for an agent with no forge.
    pub fn new(runner: &Arc<Runner>, intake: Intake) -> Option<Self> {
        let forge = runner.forge.clone()?;
        Some(Self {
            store: Store::new(&runner.journal, &forge),
            forge,
            intake: intake.deduplicating(),
            runner: runner.clone(),
            seen: HashMap::new(),
            looks: HashMap::new(),
            held: HashMap::new(),
            allowed: HashMap::new(),
        })
    }

    /// At the first start, tells the past from all that is said once this returns.
    pub async fn begin(&mut self) {
        if let Ok(None) = self.store.cursor().await {
            let started = Timestamp::now();
            let began = timeout(TIME_TO_BEGIN, self.pass_over_the_past())
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or(started);
            if let Err(error) = self
                .store
                .save_cursor(forge::store::Cursor {
                    began,
                    latest: began,
                })
                .await
            {
                self.report(Some(Error::from(error).to_string()));
            }
        }
    }

    pub async fn run(mut self) {
        let (mut next_poll, mut next_prune, mut poll_error) =
            (Instant::now(), Instant::now(), None);
        loop {
            if next_poll <= Instant::now() {
                poll_error = self.poll().await.err().map(|it| it.to_string());
                next_poll = Instant::now() + self.forge.config.poll_seconds.0;
            }
            if next_prune <= Instant::now() && self.prune().await.is_ok() {
                next_prune += PRUNE_EVERY;
            }
            let mut watches = Vec::new();
            let error = self
                .advance(&mut watches)
                .await
                .err()
                .map(|it| it.to_string());
            let has_failed = error.is_some();
            self.report(
                poll_error.clone().or(error).or(self
                    .held
                    .values()
                    .next()
                    .map(|(_, cause)| cause.clone())),
            );

            sleep(SHORTEST_PAUSE).await;
            let news = async {
                match watches.is_empty() || has_failed {
                    true => pending().await,
                    false => {
                        drop(select_all(watches.iter_mut().map(|it| Box::pin(it.changed()))).await)
                    }
                }
            };
            tokio::select! {
                () = sleep_until(next_poll) => {}
                () = self.forge.hint.notified() => next_poll = Instant::now(),
                () = news => {}
            }
        }
    }

    async fn poll(&mut self) -> Result<()> {
        self.begin().await;
        self.allowed.clear();
        self.read_changed_threads().await?;
        self.watch_pulls().await?;
        self.forge.status.lock().polled_at = Some(Timestamp::now());
        Ok(())
    }

    /// A request must outlast the time in which its event may be read again.
    async fn prune(&self) -> Result<()> {
        if let Some((kept, cursor)) = self.runner.retention.zip(self.store.cursor().await?) {
            let before = Timestamp::now()
                .checked_sub(kept.max(Duration::from_hours(24)))
                .unwrap_or(Timestamp::MIN);
            self.store.prune(before.min(read::since(cursor))).await?;
        }
        Ok(())
    }

    fn report(&self, error: Option<String>) {
        let (mut status, repository) = (self.forge.status.lock(), &self.forge.config.repository);
        match (&error, &status.error) {
            (Some(new), old) if old.as_ref() != Some(new) => {
                log::warn!("{repository}: {new}. Its requests and posts wait")
            }
            (None, Some(_)) => log::info!("{repository} is in order again"),
            _ => {}
        }
        status.error = error;
    }
}
