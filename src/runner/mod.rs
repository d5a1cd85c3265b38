//! The `Worker` port: prepares a turn, runs a command or an agent, and serves the turn's routes.

mod agent;
mod attachments;
mod attempt;
mod command;
mod config;
mod files;
mod input;
mod port;
mod prompt;
mod redact;
mod refusals;
mod routes;
mod scratch;
mod tokens;
pub mod workspace;

pub use self::{
    agent::AgentWorker,
    attempt::WorkerKind,
    command::CommandWorker,
    config::{Config, Workspace},
    port::Runner,
    redact::Redactor,
    refusals::RefusalTracker,
    routes::{PeerDirectory, TurnRoutes},
    scratch::Scratch,
};
