//! A handle on a running program and all of its descendants.

use std::{
    io::{self, ErrorKind},
    sync::Arc,
    time::Duration,
};

use rustix::{io::Errno, process::WaitStatus};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{
    marker::Marker,
    pool::Pool,
    wire::{KeeperReport, ToKeeper},
};

/// Killing takes milliseconds. After this long the operator should hear about it.
const SLOW_TO_DIE: Duration = Duration::from_secs(10);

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
    #[error("its keeper died")]
    KeeperLost,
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

/// Dropping it hangs up on the keeper, which then stops the tree.
pub struct Tree {
    keeper: ToKeeper,
    marker: Marker,
    pool: Arc<Pool>,
    exit: Option<Exit>,
}

impl Tree {
    pub(super) fn new(keeper: ToKeeper, marker: Marker, pool: Arc<Pool>) -> Self {
        Self {
            keeper,
            marker,
            pool,
            exit: None,
        }
    }

    /// Waits for the first process, after whose exit the others are killed. Cancel safe.
    pub async fn exited(&mut self) -> Exit {
        if let Some(exit) = &self.exit {
            return exit.clone();
        }
        let exit = match self.keeper.report().await {
            Some(KeeperReport::Exited(exit)) => exit,
            Some(KeeperReport::AllClear) | None => Exit::KeeperLost,
        };
        self.exit.insert(exit).clone()
    }

    /// Stops the program if it still runs, and returns when nothing of the tree is left.
    /// Keep reading its pipes meanwhile, or it may block on a full pipe.
    pub async fn end(mut self) -> Exit {
        if self.exit.is_none() {
            // If the keeper is dead, the wait below finds that out.
            let _ = self.keeper.stop().await;
        }
        let cleared = match timeout(SLOW_TO_DIE, self.cleared()).await {
            Ok(cleared) => cleared,
            Err(_) => {
                let (variable, marker) = (super::marker::VARIABLE, &self.marker);
                log::warn!("waiting for a process that cannot be killed ({variable}={marker})");
                self.cleared().await
            }
        };
        let exit = self.exited().await;
        if cleared {
            self.pool.put_back(self.keeper);
        } else if let Err(error) = self.marker.kill_marked().await {
            log::error!("a keeper died and left something running: {error}");
        }
        exit
    }

    /// Whether the keeper reports the tree gone, rather than dying first. Cancel safe.
    async fn cleared(&mut self) -> bool {
        self.exited().await;
        matches!(self.keeper.report().await, Some(KeeperReport::AllClear))
    }
}
