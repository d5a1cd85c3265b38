//! Starting a program under a keeper.

use std::{
    env, io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::Stdio,
    sync::Arc,
};

use anyhow::Context;
use tokio::{net::unix::pipe, process::Command};

use super::{
    Program, keeper,
    marker::{self, Marker},
    platform,
    pool::Pool,
    tree::Tree,
    wire::{Streams, ToKeeper},
};
use crate::base::variables::is_own_variable;

/// Starts the process trees of one journal.
#[derive(Clone)]
pub struct Launcher {
    journal: Marker,
    pool: Arc<Pool>,
}

/// onit's ends of a program's standard streams.
pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Launcher {
    /// Ends whatever an earlier run on this journal has left, so that no turn runs twice at once.
    /// The journal must be ours by now, or that would be another onit's live work.
    pub async fn new(file: &Path) -> anyhow::Result<Self> {
        let journal = Marker::of_file(file);
        let journal = journal.with_context(|| format!("cannot read {}", file.display()))?;
        // Release 0.1 marked its processes by the lock file, which can be removed between two runs.
        let older = Marker::of_file(&file.with_added_extension("lock")).ok();
        for marker in older.iter().chain([&journal]) {
            let cleared = marker.kill_marked().await;
            cleared.context("a worker of an earlier run is still running")?;
        }
        Ok(Self::marking_with(journal))
    }

    /// For a command that owns no journal, and must leave a running onit's processes alone.
    pub fn without_journal() -> Self {
        Self::marking_with(Marker::unique())
    }

    fn marking_with(journal: Marker) -> Self {
        if let Some(caveat) = platform::CAVEAT {
            log::warn!("{caveat}");
        }
        let pool = Pool::start();
        Self { journal, pool }
    }

    /// An error means that there is no keeper. If the program cannot start, its exit says so.
    pub async fn spawn(&self, program: Program) -> io::Result<(Tree, Pipes)> {
        let marker = self.journal.for_new_tree();
        let program = program.with_variable(marker::VARIABLE, &marker);
        let (pipes, streams) = open_pipes()?;
        let keeper = self.hand_over(&program, &streams).await?;
        Ok((Tree::new(keeper, marker, self.pool.clone()), pipes))
    }

    async fn hand_over(&self, program: &Program, streams: &Streams) -> io::Result<ToKeeper> {
        while let Some(mut keeper) = self.pool.take() {
            // Someone may have killed it while it was idle.
            if keeper.start(program, streams).await.is_ok() {
                return Ok(keeper);
            }
        }
        let mut keeper = self.start_keeper()?;
        keeper.start(program, streams).await?;
        Ok(keeper)
    }

    fn start_keeper(&self) -> io::Result<ToKeeper> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(platform::own_binary()?);
        // Programs inherit the keeper's environment, and could read it even if they did not.
        for (name, _) in env::vars_os() {
            if is_own_variable(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        // Tokio reaps a child whose handle is dropped.
        command
            .arg0(keeper::NAME)
            .env(marker::VARIABLE, self.journal.to_string())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        ToKeeper::new(ours)
    }
}

/// Only onit's ends are made non-blocking: programs expect theirs to block.
fn open_pipes() -> io::Result<(Pipes, Streams)> {
    let (their_stdin, stdin) = io::pipe()?;
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = io::pipe()?;
    let ours = Pipes {
        stdin: pipe::Sender::from_owned_fd(stdin.into())?,
        stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
        stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
    };
    let theirs = [their_stdin.into(), their_stdout.into(), their_stderr.into()];
    Ok((ours, theirs))
}
