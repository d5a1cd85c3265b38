//! A limit on how much runs at once, for each of any number of keys.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Limit<Key> {
    for_each: usize,
    /// Only permits and those who wait for one keep a semaphore alive.
    semaphores: Mutex<HashMap<Key, Weak<Semaphore>>>,
}

pub struct Permit {
    _held: Option<OwnedSemaphorePermit>,
}

impl<Key: Eq + Hash> Limit<Key> {
    pub fn new(for_each: usize) -> Self {
        Self {
            for_each,
            semaphores: Mutex::default(),
        }
    }

    pub async fn acquire(&self, key: Key) -> Permit {
        // The only error is a closed semaphore, and these are never closed.
        let _held = self.semaphore(key).acquire_owned().await.ok();
        Permit { _held }
    }

    fn semaphore(&self, key: Key) -> Arc<Semaphore> {
        let mut all = self.semaphores.lock();
        if let Some(in_use) = all.get(&key).and_then(Weak::upgrade) {
            return in_use;
        }
        if all.len() == all.capacity() {
            all.retain(|_, semaphore| semaphore.strong_count() > 0);
            // Room to spare keeps this sweep rare.
            let in_use = all.len();
            all.reserve(in_use);
        }
        let fresh = Arc::new(Semaphore::new(self.for_each));
        all.insert(key, Arc::downgrade(&fresh));
        fresh
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_full_key_holds_up_no_other_and_idle_keys_are_forgotten() {
        let limit = Limit::new(1);
        let held = limit.acquire(0).now_or_never();

        assert!((1..1000).all(|key| limit.acquire(key).now_or_never().is_some()));

        assert!(limit.semaphores.lock().len() < 10);
        assert!(limit.acquire(0).now_or_never().is_none());
        drop(held);
        assert!(limit.acquire(0).now_or_never().is_some());
    }
}
