//! The embedded authority: an inbox whose tasks live in the journal.
//!
//! ```text
//! webhook, A2A call ─> Desk ─> Inbox <─ read, reply ─ TaskActor
//!                        └───> Gateway ─────────────────^
//! ```
//!
//! Callers come in by the [`Desk`]. To the actors the [`Inbox`] is an authority like any other.

mod changes;
mod desk;
mod feed;
mod inbox;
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
    desk::{Desk, Sending},
    feed::Feed,
    inbox::Inbox,
    listing::{Cursor, Search},
    subscriptions::{Backlog, Due, Lane, MAX_PER_TASK as MAX_PUSH_TARGETS, PushTarget},
    task::{Event, Header, InboxTask, Letter},
};
