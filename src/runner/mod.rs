//! The `Worker` port: prepares a turn, hands it to a host, and stays in touch until it ends.

mod agent;
mod attempt;
mod config;
mod delegation;
mod directory;
mod events;
mod files;
mod input;
mod job;
pub mod local;
mod port;
mod prompt;
mod refusals;
mod scratch;
pub mod workspace;

pub use self::{
    agent::AgentWorker,
    config::{Config, Workspace},
    directory::PeerDirectory,
    job::WorkerKind,
    port::{Departure, Runner, Survivors},
    refusals::RefusalTracker,
    scratch::Scratch,
};
