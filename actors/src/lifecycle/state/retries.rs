//! How long to wait before trying the authority or a peer again.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use jiff::Timestamp;

use crate::{
    backoff::{Backoff, after},
    model::{PortError, TaskId},
};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Keeps an absurd `Retry-After` from overflowing the clock.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// What a wait after a failure is worked out from.
pub struct Pace {
    pub task: TaskId,
    pub first_wait: Duration,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub struct Retries {
    failures: u32,
    until: Option<Timestamp>,
    error: Option<PortError>,
}

impl Retries {
    pub fn until(&self) -> Option<Timestamp> {
        self.until
    }

    pub fn error(&self) -> Option<&PortError> {
        self.error.as_ref()
    }

    pub fn fail(&mut self, error: PortError, pace: &Pace) {
        let doubled = Backoff::new(pace.first_wait, LONGEST_WAIT).wait(self.failures);
        // Tasks that failed together spread out, so that a recovering authority meets no storm.
        let spread = doubled.mul_f64(1.0 - self.jitter(&pace.task) / 4.0);
        let asked = error
            .retry_after
            .unwrap_or_default()
            .min(LONGEST_RETRY_AFTER);
        *self = Self {
            failures: self.failures.saturating_add(1),
            until: Some(after(pace.now, spread.max(pace.first_wait).max(asked))),
            error: Some(error),
        };
    }

    /// Whether the other side itself has asked for the wait.
    pub fn was_asked_to_wait(&self) -> bool {
        self.error()
            .is_some_and(|error| error.retry_after.is_some())
    }

    pub fn reset_unless_asked_to_wait(&mut self) {
        if !self.was_asked_to_wait() {
            *self = Self::default();
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.until.take_if(|until| *until <= now);
    }

    /// Whether another try must wait. While onit drains, every retry waits for the next start.
    pub fn holds_back(&self, draining: bool) -> bool {
        self.until.is_some() || (draining && self.failures > 0)
    }

    /// A fraction below 1 that differs between tasks, and is the same on every run.
    fn jitter(&self, task: &TaskId) -> f64 {
        let mut hasher = DefaultHasher::new();
        (task, self.failures).hash(&mut hasher);
        (hasher.finish() % 1000) as f64 / 1000.0
    }
}
