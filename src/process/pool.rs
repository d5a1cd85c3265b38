//! Idle keepers. Starting one costs about as much as a short turn, so they are reused.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

use super::wire::ToKeeper;

/// Bridges the gaps in a stream of tasks, and lets a quiet onit shrink back to one process.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

pub struct Pool {
    idle: Mutex<Vec<(ToKeeper, Instant)>>,
}

impl Pool {
    pub fn start() -> Arc<Self> {
        let idle = Mutex::default();
        let pool = Arc::new(Self { idle });
        tokio::spawn(expire_idle(Arc::downgrade(&pool)));
        pool
    }

    /// The one that worked last, so that any surplus stays idle and expires.
    pub fn take(&self) -> Option<ToKeeper> {
        self.idle().pop().map(|(keeper, _)| keeper)
    }

    pub fn put_back(&self, keeper: ToKeeper) {
        self.idle().push((keeper, Instant::now()));
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(ToKeeper, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn expire_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_LIMIT).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle()
            .retain(|(_, since)| since.elapsed() < IDLE_LIMIT);
    }
}
