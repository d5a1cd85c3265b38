//! A handle on a running program and all of its descendants.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use rustix::{io::Errno, process::WaitStatus};
use serde::{Deserialize, Serialize};
use tokio::{
    net::unix::pipe,
    sync::{Mutex, mpsc, watch},
    time::timeout,
};

use super::{
    Marker, Program,
    children::{Children, Streams},
};

/// Enough for an agent to save its conversation, and short enough for a cancel to feel prompt.
pub(super) const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Held for as long as anything of a tree is left. An orphan does not say which tree it is from.
static ONE_TREE: Mutex<()> = Mutex::const_new(());

/// How a tree's first process ended. The words are for the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Exit {
    #[error("it exited with status {0}")]
    Code(i32),
    #[error("it was killed by signal {0}")]
    Signal(i32),
    #[error("it could not be started: {0}")]
    NotStarted(String),
    /// It may well start later.
    #[error("it could not be started: {0}")]
    Shortage(String),
    #[error("its host died")]
    HostLost,
}

impl Exit {
    /// Whether someone has asked it to end, as a service manager does. A shell adds 128 to the signal.
    pub fn is_terminated(&self) -> bool {
        const HUP_INT_TERM: [i32; 3] = [1, 2, 15];
        match self {
            Self::Signal(signal) => HUP_INT_TERM.contains(signal),
            Self::Code(code) => HUP_INT_TERM.contains(&code.saturating_sub(128)),
            Self::NotStarted(_) | Self::Shortage(_) | Self::HostLost => false,
        }
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match is_shortage(&error) {
            true => Self::Shortage(error.to_string()),
            false => Self::NotStarted(error.to_string()),
        }
    }
}

/// Whether the machine has run out of something, which is no fault of any task.
pub fn is_shortage(error: &io::Error) -> bool {
    let short = [Errno::MFILE, Errno::NFILE, Errno::AGAIN, Errno::NOMEM];
    Errno::from_io_error(error).is_some_and(|errno| short.contains(&errno))
        || matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
}

impl From<WaitStatus> for Exit {
    fn from(status: WaitStatus) -> Self {
        match status.exit_status() {
            Some(code) => Self::Code(code),
            None => Self::Signal(status.terminating_signal().unwrap_or_default()),
        }
    }
}

/// Dropping it stops the tree.
pub struct Tree {
    interrupts: mpsc::Sender<()>,
    exit: watch::Receiver<Option<Exit>>,
}

/// This process's ends of a program's standard streams.
pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

/// Starts a program, once the tree before it is gone. Only a host may, since it reaps every child.
pub async fn spawn(program: Program) -> io::Result<(Tree, Pipes)> {
    let turn = ONE_TREE.lock().await;
    let (pipes, streams) = open_pipes()?;
    let children = Children::start(Marker::mark(program), streams)?;
    let (interrupts, orders) = mpsc::channel(1);
    let (report, exit) = watch::channel(None);
    tokio::spawn(async move {
        supervise(children, orders, &report).await;
        drop((turn, report));
    });
    Ok((Tree { interrupts, exit }, pipes))
}

/// Returns once nothing of any tree is left.
pub async fn all_ended() {
    drop(ONE_TREE.lock().await);
}

impl Tree {
    /// Waits for the first process, after whose exit the others are killed. Cancel safe.
    pub async fn exited(&mut self) -> Exit {
        exit_in(&mut self.exit).await
    }

    /// Sends SIGINT, which some agents answer with a last report.
    pub fn interrupt(&self) {
        let _ = self.interrupts.try_send(());
    }

    /// Stops the program if it still runs, and returns when nothing of the tree is left.
    /// Keep reading its pipes meanwhile, or it may block on a full pipe.
    pub async fn end(mut self) -> Exit {
        drop(self.interrupts);
        while self.exit.changed().await.is_ok() {}
        exit_in(&mut self.exit).await
    }
}

async fn exit_in(report: &mut watch::Receiver<Option<Exit>>) -> Exit {
    let exit = report.wait_for(Option::is_some).await;
    exit.ok()
        .and_then(|it| it.clone())
        .unwrap_or(Exit::HostLost)
}

/// Returns once the whole tree is gone: after its program has exited, or its handle was dropped.
async fn supervise(
    mut children: Children,
    mut interrupts: mpsc::Receiver<()>,
    report: &watch::Sender<Option<Exit>>,
) {
    let exit = loop {
        tokio::select! {
            exit = children.leader_exited() => break exit,
            interrupt = interrupts.recv() => if interrupt.is_some() {
                children.interrupt_group();
            } else {
                // An agent that is killed outright leaves temporary files in the project.
                let _ = timeout(TIME_TO_STOP, children.terminate_group()).await;
                children.kill_all().await;
                break children.leader_exited().await;
            },
        }
    };
    report.send_replace(Some(exit));
    children.kill_all().await;
}

/// Only this process's ends are made non-blocking: programs expect theirs to block.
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
