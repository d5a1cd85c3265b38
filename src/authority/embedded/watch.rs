//! Tells those who wait on a task that it has changed.

use std::{collections::HashMap, sync::Arc};

use onit_actors::model::TaskId;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

/// Holds an entry for a task only while someone watches it.
#[derive(Clone, Default)]
pub struct Watchers(Arc<Mutex<HashMap<TaskId, watch::Sender<Stops>>>>);

/// Counts the changes that may have stopped the task.
type Stops = u64;

/// Carries nothing of the task: its holder reads the inbox, so a slow one misses nothing and delays no one.
pub struct Watch {
    watchers: Watchers,
    task: TaskId,
    changes: watch::Receiver<Stops>,
}

impl Watchers {
    pub fn watch(&self, task: &TaskId) -> Watch {
        Watch {
            watchers: self.clone(),
            task: task.clone(),
            changes: self.lock().entry(task.clone()).or_default().subscribe(),
        }
    }

    pub fn notify(&self, task: &TaskId, may_have_stopped: bool) {
        if let Some(sender) = self.lock().get(task) {
            sender.send_modify(|stops| *stops += u64::from(may_have_stopped));
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<TaskId, watch::Sender<Stops>>> {
        self.0.lock()
    }
}

impl Watch {
    /// Resolves once the task may have stopped since this was called.
    pub fn next_stop(&mut self) -> impl Future<Output = ()> {
        let seen = *self.changes.borrow();
        async move { drop(self.changes.wait_for(|stops| *stops > seen).await) }
    }

    /// Resolves once the task may have changed since the last call, or since the watch began.
    pub async fn changed(&mut self) {
        // The sender outlives every watch, so this cannot fail.
        let _ = self.changes.changed().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut senders = self.watchers.lock();
        // Unsubscribes under the lock, or two last watchers could each leave the entry to the other.
        self.changes = watch::channel(0).1;
        if senders
            .get(&self.task)
            .is_some_and(watch::Sender::is_closed)
        {
            senders.remove(&self.task);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_change_is_kept_for_each_watcher_and_the_last_one_tidies_up() {
        let (watchers, task) = (Watchers::default(), TaskId::from("t1"));
        let (first, mut second) = (watchers.watch(&task), watchers.watch(&task));

        drop(first);
        watchers.notify(&task, false);

        assert!(second.changed().now_or_never().is_some());
        assert!(second.changed().now_or_never().is_none());
        drop(second);
        assert!(watchers.lock().is_empty());
    }
}
