//! Idle hosts. Starting one costs more than a short turn, so they are reused.

use std::{
    mem,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::runner::host::Host;

/// Bridges the gaps in a stream of tasks, and lets a quiet onit shrink back to one process.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

pub struct Pool {
    idle: Mutex<Vec<(Host, Instant)>>,
}

impl Pool {
    pub fn start() -> Arc<Self> {
        let idle = Mutex::default();
        let pool = Arc::new(Self { idle });
        tokio::spawn(expire_idle(Arc::downgrade(&pool)));
        pool
    }

    /// The one that worked last, so that any surplus stays idle and expires.
    pub fn take(&self) -> Option<Host> {
        self.idle.lock().pop().map(|(host, _)| host)
    }

    pub fn take_all(&self) -> impl Iterator<Item = Host> + use<> {
        let all = mem::take(&mut *self.idle.lock());
        all.into_iter().map(|(host, _)| host)
    }

    pub fn put_back(&self, host: Host) {
        self.idle.lock().push((host, Instant::now()));
    }
}

async fn expire_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_LIMIT).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle
            .lock()
            .retain(|(_, since)| since.elapsed() < IDLE_LIMIT);
    }
}
