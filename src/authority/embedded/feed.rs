//! A task's events as they happen.

use std::collections::VecDeque;

use onit_actors::journal::Journal;
use tokio_util::sync::CancellationToken;

use super::{InboxEvent, InboxTask, Refusal, inbox::unavailable, rows, task::Header, watch::Watch};

/// Reads from the journal at its holder's own pace, so a slow one costs no memory and delays no one.
pub struct Feed {
    journal: Journal,
    watch: Watch,
    pub header: Header,
    /// How many of the task's events it has read.
    seen: usize,
    unread: VecDeque<InboxEvent>,
}

impl Feed {
    /// Goes on from where `task` ends. The watch must be older than the read of that task.
    pub(super) fn after(task: &InboxTask, journal: Journal, watch: Watch) -> Self {
        Self {
            journal,
            watch,
            header: task.header.clone(),
            seen: task.events.len(),
            unread: VecDeque::new(),
        }
    }

    /// The next event. Once `closing` is cancelled it waits for none, and gives `None` instead.
    pub async fn next(
        &mut self,
        closing: &CancellationToken,
    ) -> Result<Option<InboxEvent>, Refusal> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                return Ok(Some(event));
            }
            let (is_last_look, key, seen) = (closing.is_cancelled(), self.header.key, self.seen);
            let read = self.journal.read(move |db| rows::events(db, key, seen));
            self.unread = read.await.map_err(unavailable)?.into();
            self.seen += self.unread.len();
            if self.unread.is_empty() {
                if is_last_look {
                    return Ok(None);
                }
                closing.run_until_cancelled(self.watch.changed()).await;
            }
        }
    }
}
