//! The host: onit's binary in a second role, which does one job at a time beside its programs.
//!
//! ```text
//! onit ── one connection ── host ─┬─ the agent's dialogue, or a command's pipes
//!   commands in, and a lease      ├─ the turn routes, on its own loopback port
//!   numbered events out           ├─ a scratch folder, with the caller's files
//!                                 └─ every process below it
//! ```
//!
//! A turn is one kind of job. So is every other program that onit runs, such as `git`.

mod agent;
mod approvals;
mod attachments;

mod check;
mod claim;
mod command;
pub mod connection;
mod job;
mod job_runner;
mod listener;
mod outbox;
pub mod pod;
pub mod protocol;
mod redact;
mod routes;
mod run;
mod scratch;
mod serve;
mod tally;
mod turn;
mod upgrade;

pub use self::{
    redact::Redactor,
    serve::{NAME, run_if_asked},
    turn::{end_before_start, end_of},
};
