//! A task's events as they happen.

use std::collections::VecDeque;

use onit_actors::journal::Journal;
use tokio_util::sync::CancellationToken;

use super::{InboxEvent, Refusal, events, inbox::unavailable, task::Header, watch::Watch};

const READ_AT_ONCE: u32 = 32;

/// Reads from the journal at its holder's own pace, so a slow one costs no memory and delays no one.
pub struct Feed {
    journal: Journal,
    watch: Watch,
    pub header: Header,
    /// How many of the task's events it has read.
    seen: u32,
    unread: VecDeque<InboxEvent>,
}

impl Feed {
    /// Goes on from the last event of `header`. The watch must be older than the read of that header.
    pub(super) fn after(header: Header, journal: Journal, watch: Watch) -> Self {
        Self {
            journal,
            watch,
            seen: header.events,
            header,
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
            let (is_last_look, task, seen) =
                (closing.is_cancelled(), self.header.clone(), self.seen);
            let read = self
                .journal
                .read(move |db| events::after(db, &task, seen, READ_AT_ONCE));
            self.unread = read.await.map_err(unavailable)?.into();
            self.seen += self.unread.len() as u32;
            if self.unread.is_empty() {
                if is_last_look {
                    return Ok(None);
                }
                closing.run_until_cancelled(self.watch.changed()).await;
            }
        }
    }
}
