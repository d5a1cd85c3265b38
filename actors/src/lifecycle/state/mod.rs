//! The parts of a task's state. Each keeps itself consistent, and knows none of the rules that drive it.
//!
//! A record and its parts are journaled, so their JSON is part of the journal's format.

pub mod approvals;
pub mod attempt;
pub mod delegations;
pub mod generation;
pub mod outbox;
pub mod record;
pub mod retries;
pub mod sends;
pub mod slot;
pub mod wrap_up;
