//! The last resort, for processes whose keeper is dead: finding them by their environment.

use std::{
    fmt, fs, io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::bail;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{task::spawn_blocking, time::sleep};
use uuid::Uuid;

use super::{keeper::TIME_TO_STOP, platform};

pub const VARIABLE: &str = "ONIT_TREE";

/// A keeper finds more than a marker does, so its tree is left to it for this long.
const TIME_FOR_KEEPERS: Duration = Duration::from_secs(5);
const TIME_TO_DIE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// `<journal>/` on a keeper, and `<journal>/<tree>` on everything below one.
#[derive(Clone)]
pub struct Marker(String);

impl Marker {
    /// By the file's identity, which is the same whatever path leads to it.
    pub fn of_file(file: &Path) -> io::Result<Self> {
        let file = fs::metadata(file)?;
        Ok(Self(format!("{}:{}/", file.dev(), file.ino())))
    }

    pub fn unique() -> Self {
        Self(format!("{}/", Uuid::new_v4().simple()))
    }

    pub fn for_new_tree(&self) -> Self {
        Self(format!("{self}{}", Uuid::new_v4().simple()))
    }

    /// Returns once no process has a marker that begins with this one.
    /// An agent that is killed outright leaves temporary files in the project, so SIGKILL comes last.
    pub async fn kill_marked(&self) -> anyhow::Result<()> {
        let mut left = self.marked().await?;

        let deadline = Instant::now() + TIME_FOR_KEEPERS;
        while left.iter().any(MarkedProcess::is_keeper) && Instant::now() < deadline {
            left = self.marked_after_pause().await?;
        }

        signal_all(&left, Signal::TERM);
        let deadline = Instant::now() + TIME_TO_STOP;
        while !left.is_empty() && Instant::now() < deadline {
            left = self.marked_after_pause().await?;
        }

        let deadline = Instant::now() + TIME_TO_DIE;
        while let Some(MarkedProcess { pid, .. }) = left.first() {
            if Instant::now() > deadline {
                bail!("process {pid} cannot be killed");
            }
            signal_all(&left, Signal::KILL);
            left = self.marked_after_pause().await?;
        }
        Ok(())
    }

    /// A process shows no environment in the middle of `exec`, so an empty scan is repeated.
    async fn marked(&self) -> anyhow::Result<Vec<MarkedProcess>> {
        let found = self.scan().await?;
        if !found.is_empty() {
            return Ok(found);
        }
        sleep(POLL_INTERVAL).await;
        self.scan().await
    }

    async fn marked_after_pause(&self) -> anyhow::Result<Vec<MarkedProcess>> {
        sleep(POLL_INTERVAL).await;
        self.marked().await
    }

    async fn scan(&self) -> anyhow::Result<Vec<MarkedProcess>> {
        let all = spawn_blocking(|| platform::processes_with(VARIABLE)).await?;
        let all = all
            .into_iter()
            .map(|(pid, marker)| MarkedProcess { pid, marker });
        Ok(all.filter(|it| it.marker.starts_with(&self.0)).collect())
    }
}

struct MarkedProcess {
    pid: Pid,
    marker: String,
}

impl MarkedProcess {
    fn is_keeper(&self) -> bool {
        self.marker.ends_with('/')
    }
}

fn signal_all(marked: &[MarkedProcess], signal: Signal) {
    for found in marked {
        // The next scan shows whether it worked.
        let _ = kill_process(found.pid, signal);
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
