//! The command line.

mod choice;
mod doctor;
mod init;
pub mod send;
mod serve;
mod target;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::choice::Choice;
pub use self::target::Target;

/// Makes a coding agent, or any command, a dependable A2A worker.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    after_help = "Try it:\n  onit serve -- wc -w\n  onit send \"count these words\""
)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: Choice,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(Choice),
    /// Give a task to a running gateway, and wait for its result
    Send(send::Args),
    /// Write a commented config file
    Init(init::Args),
    /// Check what `serve` would need, and say how to fix what is wrong
    Doctor(Choice),
}

impl CommandLine {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self.command.unwrap_or(Command::Serve(self.serve)) {
            Command::Serve(choice) => serve::run(choice).await,
            Command::Send(args) => send::run(args).await,
            Command::Init(args) => init::run(args),
            Command::Doctor(choice) => doctor::run(choice).await,
        }
    }
}
