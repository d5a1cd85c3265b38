//! Waits that double with each failure in a row.

use std::time::Duration;

use jiff::Timestamp;

/// How long to wait before another try.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// No wait is shorter than `first`, even if `longest` is.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The wait after a failure that followed `earlier_failures` others.
    pub fn wait(self, earlier_failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(1 << earlier_failures.min(31));
        doubled.min(self.longest).max(self.first)
    }
}

/// A limit may be set so high as to mean "never", which must not overflow the clock.
pub(crate) fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Moves a deadline, unless that would take it out of range.
pub(crate) fn put_off(deadline: &mut Timestamp, time: jiff::SignedDuration) {
    *deadline = deadline.checked_add(time).unwrap_or(*deadline);
}
