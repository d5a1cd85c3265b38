//! The `Worker` port: prepares a turn, hands it to a host, and stays in touch until it ends.

mod agent;
mod attempt;
mod config;
mod delegation;
mod directory;
mod events;
mod files;
mod host;
mod input;
mod job;
mod jobs;
pub mod kubernetes;
pub mod local;
mod open;
mod peer_files;
mod port;
mod program;
mod prompt;

mod sandbox;
mod scratch;
mod sessions;
mod transfer;
pub mod workspace;

pub use self::{
    config::Config,
    directory::{PeerDirectory, delegating_agent, is_delegating_agent},
    host::Launcher,
    job::WorkerKind,
    open::Opening,
    peer_files::PeerFiles,
    port::{Runner, ShutdownSignals, Survivors},
    scratch::Scratch,
    sessions::Sessions,
};
