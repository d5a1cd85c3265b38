//! How long to wait before trying the authority again.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use jiff::Timestamp;

use super::{Task, after};
use crate::{backoff::Backoff, ports::AuthorityError};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Keeps an absurd `Retry-After` from overflowing the clock.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default)]
pub(super) struct Retries {
    failures: u32,
    until: Option<Timestamp>,
    error: Option<AuthorityError>,
}

impl Retries {
    pub fn until(&self) -> Option<Timestamp> {
        self.until
    }

    pub fn error(&self) -> Option<&AuthorityError> {
        self.error.as_ref()
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.until.take_if(|until| *until <= now);
    }

    /// Whether another try must wait. While onit drains, every retry waits for the next start.
    pub fn holds_back(&self, draining: bool) -> bool {
        self.until.is_some() || (draining && self.failures > 0)
    }
}

impl Task {
    /// The state of `backoff` after one more failure.
    pub(super) fn back_off(&self, backoff: &Retries, error: AuthorityError) -> Retries {
        let first = self.policy.retry;
        let doubled = Backoff::new(first, LONGEST_WAIT).wait(backoff.failures);
        // Tasks that failed together spread out, so that a recovering authority meets no storm.
        let spread = doubled.mul_f64(1.0 - self.jitter(backoff) / 4.0);
        let asked = error.retry_after.unwrap_or_default();
        let wait = spread.max(first).max(asked.min(LONGEST_RETRY_AFTER));
        Retries {
            failures: backoff.failures.saturating_add(1),
            until: Some(after(self.now, wait)),
            error: Some(error),
        }
    }

    /// A fraction below 1 that differs between tasks, and is the same on every run.
    fn jitter(&self, backoff: &Retries) -> f64 {
        let mut hasher = DefaultHasher::new();
        (&self.id, backoff.failures).hash(&mut hasher);
        (hasher.finish() % 1000) as f64 / 1000.0
    }
}
