//! The `onit` binary: commands, listeners, workers and authorities. The task rules are in `onit-actors`.

mod a2a;
mod agents;
mod app;
#[cfg(test)]
mod arbitrary;
mod authority;
mod base;
mod cli;
mod config;
mod connector;
mod forge;
mod git;
mod host;
mod http;
mod peers;
mod process;
mod runner;
mod sandbox;
mod service;
mod summary;

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    panic,
    process::ExitCode,
};

use crate::base::output::Output;

fn main() -> ExitCode {
    let roles = [
        host::run_if_asked,
        git::helper::run_if_asked,
        sandbox::bridge::run_if_asked,
        agents::by_hand::run_if_asked,
    ];
    if let Some(status) = roles.iter().find_map(|run| run()) {
        return status;
    }
    let command_line = cli::parse();
    let stderr = Output::stderr();
    log_to(&stderr);
    let ran = actix::System::new().block_on(command_line.run());
    if let Err(error) = &ran {
        // An error may quote a server, so its control characters are replaced.
        stderr.write_line(&cli::terminal::harmless(&format!("onit: {error:#}")));
    }
    stderr.finish();
    ran.unwrap_or(ExitCode::FAILURE)
}

fn log_to(stderr: &Output) {
    let filter = env_logger::Env::default().default_filter_or("warn,onit=info");
    env_logger::Builder::from_env(filter)
        .format_target(false)
        .target(env_logger::Target::Pipe(Box::new(stderr.clone())))
        .init();
    // The usual hook could wait for ever, on the thread that all tasks share.
    let stderr = stderr.clone();
    panic::set_hook(Box::new(move |panic| {
        stderr.write_line(&format!("onit {panic}"));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            stderr.write_line(&backtrace.to_string());
        }
        // This panic may be the end of the process.
        stderr.finish();
    }));
}
