//! The command line.

mod admin;
mod backup;
mod caller;
mod choice;
mod doctor;
mod init;
mod mistakes;
mod short_id;
mod target;
pub mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::choice::Choice;
pub use self::{mistakes::parse, target::Target};
use crate::app;

const FIRST_STEPS: &str = "\
Serve your coding agent from a project's folder, or any command:
  onit serve --worker claude
  onit serve -- wc -w

Then, in another terminal in the same folder:
  onit send \"count these words\"
  onit tasks

Tasks come in at http://127.0.0.1:8767, and the dashboard is at http://127.0.0.1:8768.
`onit init` writes a config file, and `onit doctor` says what is wrong with a set-up.";

/// Makes a coding agent, or any command, a dependable A2A worker.
#[derive(Parser)]
#[command(
    version,
    override_usage = "onit <COMMAND>\n       onit [OPTIONS] [-- <COMMAND>...]",
    arg_required_else_help = true,
    after_help = FIRST_STEPS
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
    Send(caller::SendArgs),
    /// Show a task's result, or wait for it, as its caller
    Get(caller::GetArgs),
    /// List a running gateway's tasks, or show one with its timeline
    Tasks(admin::TasksArgs),
    /// Print a task's change so far, as the operator or as its caller
    Diff(admin::TaskArgs),
    /// List a task's tool calls, if its agent has `log = true`
    Log(admin::LogArgs),
    /// Cancel a task, as the operator or as its caller
    Cancel(admin::CancelArgs),
    /// List the requests that wait for a decision
    Approvals(admin::Call),
    /// Let a request run
    Approve(admin::ApproveArgs),
    /// Refuse a request
    Deny(admin::DenyArgs),
    /// Start a new task with an ended one's request, caller and context
    Retry(admin::TaskArgs),
    /// Print the command that opens a task's conversation in the agent itself
    Open(admin::TaskArgs),
    /// Start no new turn. Tasks are still taken, and running turns go on
    Pause(admin::Call),
    /// Start turns again
    Resume(admin::Call),
    /// Have the running gateway read its config file again
    Reload(admin::Call),
    /// Add, rotate, remove or list the callers' tokens
    #[command(subcommand)]
    Callers(admin::CallersCommand),
    /// Add, rotate, remove or list the admin tokens that have a name
    #[command(subcommand)]
    Operators(admin::OperatorsCommand),
    /// Show the tasks, tokens and dollars that were used
    Usage(admin::UsageArgs),
    /// Remove idle worktrees and merged branches now, and list what must stay
    Gc(admin::GcArgs),
    /// Copy the journal to a new file, even while onit runs
    Backup(backup::Args),
    /// Write a commented config file
    Init(init::Args),
    /// Check what `serve` would need, and say how to fix what is wrong
    Doctor(doctor::Args),
}

impl CommandLine {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self.command.unwrap_or(Command::Serve(self.serve)) {
            Command::Serve(choice) => {
                let file = choice.config.clone();
                app::run(move || choice.load(), file.as_deref()).await
            }
            Command::Send(args) => caller::send(args).await,
            Command::Get(args) => caller::get(args).await,
            Command::Tasks(args) => admin::tasks(args).await,
            Command::Diff(args) => admin::diff(args).await,
            Command::Log(args) => admin::log(args).await,
            Command::Cancel(args) => admin::cancel(args).await,
            Command::Approvals(call) => admin::approvals(call).await,
            Command::Approve(args) => admin::approve(args).await,
            Command::Deny(args) => admin::deny(args).await,
            Command::Retry(args) => admin::retry(args).await,
            Command::Open(args) => admin::open(args).await,
            Command::Pause(call) => admin::pause(call).await,
            Command::Resume(call) => admin::resume(call).await,
            Command::Reload(call) => admin::reload(call).await,
            Command::Callers(command) => admin::callers(command).await,
            Command::Operators(command) => admin::operators(command).await,
            Command::Usage(args) => admin::usage(args).await,
            Command::Gc(args) => admin::gc(args).await,
            Command::Backup(args) => backup::run(args),
            Command::Init(args) => init::run(args),
            Command::Doctor(args) => doctor::run(args).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_flags_clash() {
        super::CommandLine::command().debug_assert();
    }
}
