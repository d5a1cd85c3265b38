//! The one budget for large bodies in memory, whichever way they come in.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Four of the largest requests. While one is parsed, it takes up to twice its size.
pub const BUDGET_BYTES: usize = 64 << 20;
/// A body that is read before its sender is known may fill only this much, so that no stranger can hold it all.
pub const UNVERIFIED_BYTES: usize = BUDGET_BYTES / 2;
/// An ordinary request is never refused for the sake of large ones.
pub const FREE_BYTES: usize = 64 << 10;

static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// A share of the budget, which is given back on drop.
#[derive(Default)]
pub struct Reservation(usize);

impl Reservation {
    /// Whether all bodies together stay within `limit`. A body that is alone always fits, so it cannot starve.
    #[must_use]
    pub fn grow_to(&mut self, bytes: usize, limit: usize) -> bool {
        let more = bytes.saturating_sub(FREE_BYTES).saturating_sub(self.0);
        let all = RESERVED.fetch_add(more, Ordering::Relaxed) + more;
        self.0 += more;
        more == 0 || all <= limit || all == self.0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Ordering::Relaxed);
    }
}
