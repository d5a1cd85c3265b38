//! What onit decides: the task lifecycle, the actors that run it, and the journal.
//!
//! ```text
//! webhook, A2A call, sweep ─> Supervisor ─> TaskActor ─> Authority, Worker, Summarizer, Peers
//!                             gate, slots      │
//!                                         JournalActor ─> SQLite <─ read pool
//! ```
//!
//! Nothing here speaks HTTP or starts a process. The [`ports`] do that.

/// Shows each variant of an enum by the name that it has in JSON, so that the two cannot drift.
#[macro_export]
macro_rules! display_as_serialized {
    ($name:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}

pub mod backoff;
pub mod content;
pub mod journal;
pub mod lifecycle;
pub mod model;
pub mod monitor;
pub mod ports;
pub mod supervisor;
mod task;
mod timer;
