//! The last resort, for processes whose host is dead: finding them by their environment.

use std::{
    env, fmt, fs, io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::bail;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde::{Deserialize, Serialize};
use tokio::{task::spawn_blocking, time::sleep};
use uuid::Uuid;

use super::{Program, platform, tree::TIME_TO_STOP};

const VARIABLE: &str = "ONIT_TREE";

/// A host finds more than a marker does, so its tree is left to it for this long.
const TIME_FOR_HOSTS: Duration = Duration::from_secs(5);
const TIME_TO_DIE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// `<journal>/<host>/` on a host, and `<journal>/<host>/tree` on everything below one.
#[derive(Clone, Serialize, Deserialize)]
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

    pub fn for_host(&self, name: &str) -> Self {
        Self(format!("{self}{name}/"))
    }

    /// The marker that this process was started with.
    pub fn own() -> Self {
        Self(env::var(VARIABLE).unwrap_or_default())
    }

    pub fn as_variable(&self) -> (&'static str, &str) {
        (VARIABLE, &self.0)
    }

    pub(super) fn mark(program: Program) -> Program {
        program.with_variable(VARIABLE, format!("{}tree", Self::own()))
    }

    /// Whether a process is below any host of this one's journal. It cannot leave its host, nor
    /// change its host's marker. One that has ended may have been, and have passed on its sockets.
    pub fn may_be_above(&self, process: Pid) -> bool {
        let journal = self.0.split_inclusive('/').next().unwrap_or_default();
        let mut markers = platform::inherited_values(process, VARIABLE).into_iter();
        markers.any(|marker| marker.starts_with(journal)) || test_kill_process(process).is_err()
    }

    /// Returns once no process has a marker that begins with this one, and with none of `spared`.
    /// An agent that is killed outright leaves temporary files in the project, so SIGKILL comes last.
    pub async fn kill_marked(&self, spared: &[Self]) -> anyhow::Result<()> {
        let mut left = self.marked(spared).await?;

        let deadline = Instant::now() + TIME_FOR_HOSTS;
        while left.iter().any(MarkedProcess::is_host) && Instant::now() < deadline {
            left = self.marked_after_pause(spared).await?;
        }

        signal_all(&left, Signal::TERM);
        let deadline = Instant::now() + TIME_TO_STOP;
        while !left.is_empty() && Instant::now() < deadline {
            left = self.marked_after_pause(spared).await?;
        }

        let deadline = Instant::now() + TIME_TO_DIE;
        while let Some(MarkedProcess { pid, .. }) = left.first() {
            if Instant::now() > deadline {
                bail!("process {pid} cannot be killed");
            }
            signal_all(&left, Signal::KILL);
            left = self.marked_after_pause(spared).await?;
        }
        Ok(())
    }

    /// A process shows no environment in the middle of `exec`, so an empty scan is repeated.
    async fn marked(&self, spared: &[Self]) -> anyhow::Result<Vec<MarkedProcess>> {
        let found = self.scan(spared).await?;
        if !found.is_empty() {
            return Ok(found);
        }
        sleep(POLL_INTERVAL).await;
        self.scan(spared).await
    }

    async fn marked_after_pause(&self, spared: &[Self]) -> anyhow::Result<Vec<MarkedProcess>> {
        sleep(POLL_INTERVAL).await;
        self.marked(spared).await
    }

    async fn scan(&self, spared: &[Self]) -> anyhow::Result<Vec<MarkedProcess>> {
        let all = spawn_blocking(|| platform::processes_with(VARIABLE)).await?;
        let all = all
            .into_iter()
            .map(|(pid, marker)| MarkedProcess { pid, marker });
        let has = |process: &MarkedProcess, marker: &Self| process.marker.starts_with(&marker.0);
        let all = all.filter(|it| has(it, self) && !spared.iter().any(|marker| has(it, marker)));
        Ok(all.collect())
    }
}

struct MarkedProcess {
    pid: Pid,
    marker: String,
}

impl MarkedProcess {
    fn is_host(&self) -> bool {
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_process_that_has_ended_is_not_taken_for_an_outsider() -> io::Result<()> {
        let mut child = Command::new("true").spawn()?;
        child.wait()?;

        assert!(Marker::unique().may_be_above(Pid::from_child(&child)));
        assert!(!Marker::unique().may_be_above(rustix::process::getpid()));
        Ok(())
    }
}
