//! The embedded authority: an inbox whose tasks live in the journal.
//!
//! ```text
//! webhook, A2A call ─> Intake ─> Inbox <─ read, reply ─ TaskActor
//!                        └───> Gateway ───────────────────^
//! ```
//!
//! Callers come in by the [`Intake`]. To the actors the [`Inbox`] is an authority like any other.

mod changes;
mod events;
mod feed;
mod inbox;
mod intake;
mod listing;
mod pushes;
mod rows;
mod subscriptions;
mod task;
#[cfg(test)]
mod tests;
mod watch;

pub use self::{
    changes::{Posted, Refusal, Rules},
    feed::Feed,
    inbox::Inbox,
    intake::{Intake, SendRequest},
    listing::{Cursor, Search},
    subscriptions::{Backlog, Due, MAX_PER_TASK as MAX_PUSH_TARGETS, PushCursor, PushTarget},
    task::{Header, InboxEvent, InboxTask, StoredMessage},
    watch::Watch,
};
