//! What onit decides: the task lifecycle, the actors that run it, and the journal.
//!
//! ```text
//! webhook, A2A call, sweep ─> Supervisor ─> TaskActor ─> Authority, Worker, Summarizer, Peers
//!                             gate, slots      │
//!                                         JournalActor ─> SQLite <─ read pool
//! ```
//!
//! Nothing here speaks HTTP or starts a process. The [`ports`] do that.

pub mod backoff;
pub mod content;
pub mod journal;
pub mod lifecycle;
pub mod metrics;
pub mod model;
pub mod ports;
pub mod supervisor;
mod task;
mod timer;

pub use task::TurnLink;
