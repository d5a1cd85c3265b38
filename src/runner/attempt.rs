//! What every kind of worker is given for one attempt.

use std::path::{Path, PathBuf};

use anyhow::Context;
use async_trait::async_trait;
use onit_actors::{
    TurnLink,
    journal::JournalError,
    ports::{Failure, Outage, Turn, TurnEnd},
};
use tempfile::TempDir;

use super::{input::Paragraph, tokens::Token};
use crate::process::{Exit, is_shortage};

/// How a shell reports that SIGHUP, SIGINT or SIGTERM ended its command.
const SIGNALED_IN_A_SHELL: [i32; 3] = [129, 130, 143];

pub struct Attempt {
    pub turn: Turn,
    /// The turn's messages, with a `path` in place of each file's bytes.
    pub messages: Vec<Paragraph>,
    pub link: TurnLink,
    pub directory: PathBuf,
    pub routes_url: String,
    pub token: Token,
    pub scratch: Option<TempDir>,
    /// The folder of the caller's files, if it sent any.
    pub files: Option<PathBuf>,
}

/// One kind of worker.
#[async_trait]
pub trait WorkerKind: Send + Sync {
    /// Returns when nothing of the attempt is left running. An error means that it never started.
    async fn run(&self, attempt: &Attempt) -> anyhow::Result<TurnEnd>;

    /// Whether it wants a private folder even when the caller sent no files.
    fn needs_scratch(&self) -> bool;
}

impl Attempt {
    pub fn scratch(&self) -> anyhow::Result<&Path> {
        let scratch = self.scratch.as_ref().map(TempDir::path);
        scratch.context("the turn has no folder of its own")
    }
}

/// What it means that a program ended so, without having answered.
pub fn end_of(exit: &Exit, detail: String) -> TurnEnd {
    let failure = match exit {
        Exit::Code(0) => Failure::NoAnswer,
        Exit::Code(code) if SIGNALED_IN_A_SHELL.contains(code) => Failure::Killed,
        Exit::Code(code) => Failure::Exited(*code),
        Exit::Signal(_) | Exit::KeeperLost => Failure::Killed,
        Exit::NotStarted(_) => Failure::CouldNotStart,
        Exit::Shortage(_) => {
            let cause = Outage::Shortage;
            return TurnEnd::Unavailable { cause, detail };
        }
    };
    TurnEnd::Failed { failure, detail }
}

/// What it means that an attempt could not even be prepared.
pub fn end_before_start(error: &anyhow::Error) -> TurnEnd {
    let is_passing = error
        .chain()
        .any(|cause| cause.is::<JournalError>() || cause.downcast_ref().is_some_and(is_shortage));
    let exit = if is_passing {
        Exit::Shortage
    } else {
        Exit::NotStarted
    };
    end_of(&exit(String::new()), format!("{error:#}"))
}
