//! How onit meets the world. What it decides is in the `onit-actors` crate.

mod a2a;
#[cfg(test)]
mod arbitrary;
mod authority;
mod cli;
mod client;
mod config;
mod finding;
mod http;
mod json;
mod peers;
mod process;
mod secret_file;
mod summary;
mod worker;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Some(status) = process::run_keeper_if_asked() {
        return status;
    }
    let command_line = cli::CommandLine::parse();
    let filter = env_logger::Env::default().default_filter_or("warn,onit=info");
    env_logger::Builder::from_env(filter)
        .format_target(false)
        .init();
    actix::System::new()
        .block_on(command_line.run())
        .unwrap_or_else(|error| {
            // An error may hold a server's words.
            cli::terminal::note(&format!("onit: {error:#}"));
            ExitCode::FAILURE
        })
}
