//! The last resort, for processes whose keeper is dead: finding them by their environment.

use std::{
    fmt, fs, io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::ensure;
use rustix::process::{Signal, kill_process};
use tokio::{task::spawn_blocking, time::sleep};
use uuid::Uuid;

use super::platform;

pub const VARIABLE: &str = "ONIT_TREE";

/// A keeper finds more than a marker does, so it gets this long to finish before it is killed.
const TIME_FOR_KEEPERS: Duration = Duration::from_secs(5);
const TIME_TO_DIE: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// `<journal>/` on a keeper, and `<journal>/<tree>` on everything below one.
#[derive(Clone)]
pub struct Marker(String);

impl Marker {
    /// By the lock file's identity, which is the same whatever path leads to it.
    pub fn of_journal(lock_file: &Path) -> io::Result<Self> {
        let file = fs::metadata(lock_file)?;
        Ok(Self(format!("{}:{}/", file.dev(), file.ino())))
    }

    pub fn for_new_tree(&self) -> Self {
        Self(format!("{self}{}", Uuid::new_v4().simple()))
    }

    /// Returns once no process has a marker that begins with this one.
    pub async fn kill_carriers(&self) -> anyhow::Result<()> {
        let started = Instant::now();
        // A process shows no environment in the middle of `exec`, so one look could miss it.
        let mut clean_looks = 0;
        loop {
            let mut left = spawn_blocking(|| platform::carriers_of(VARIABLE)).await?;
            left.retain(|(_, marker)| marker.starts_with(&self.0));
            clean_looks = if left.is_empty() { clean_looks + 1 } else { 0 };
            if clean_looks == 2 {
                return Ok(());
            }
            for (pid, marker) in left {
                let waited = started.elapsed();
                ensure!(waited < TIME_TO_DIE, "process {pid} cannot be killed");
                let is_keeper = marker.ends_with('/');
                if !is_keeper || waited > TIME_FOR_KEEPERS {
                    // The next look shows whether it worked.
                    let _ = kill_process(pid, Signal::KILL);
                }
            }
            sleep(LOOK_AGAIN).await;
        }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
