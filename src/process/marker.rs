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
const LOOK_AGAIN: Duration = Duration::from_millis(10);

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
    /// An agent that is killed outright leaves litter in the project, so force comes last.
    pub async fn kill_carriers(&self) -> anyhow::Result<()> {
        let mut left = self.carriers().await?;

        let deadline = Instant::now() + TIME_FOR_KEEPERS;
        while left.iter().any(Carrier::is_keeper) && Instant::now() < deadline {
            left = self.carriers_in_a_moment().await?;
        }

        signal_all(&left, Signal::TERM);
        let deadline = Instant::now() + TIME_TO_STOP;
        while !left.is_empty() && Instant::now() < deadline {
            left = self.carriers_in_a_moment().await?;
        }

        let deadline = Instant::now() + TIME_TO_DIE;
        while let Some(Carrier { pid, .. }) = left.first() {
            if Instant::now() > deadline {
                bail!("process {pid} cannot be killed");
            }
            signal_all(&left, Signal::KILL);
            left = self.carriers_in_a_moment().await?;
        }
        Ok(())
    }

    /// A process shows no environment in the middle of `exec`, so an empty look is repeated.
    async fn carriers(&self) -> anyhow::Result<Vec<Carrier>> {
        let found = self.look().await?;
        if !found.is_empty() {
            return Ok(found);
        }
        sleep(LOOK_AGAIN).await;
        self.look().await
    }

    async fn carriers_in_a_moment(&self) -> anyhow::Result<Vec<Carrier>> {
        sleep(LOOK_AGAIN).await;
        self.carriers().await
    }

    async fn look(&self) -> anyhow::Result<Vec<Carrier>> {
        let all = spawn_blocking(|| platform::carriers_of(VARIABLE)).await?;
        let all = all.into_iter().map(|(pid, marker)| Carrier { pid, marker });
        Ok(all.filter(|it| it.marker.starts_with(&self.0)).collect())
    }
}

struct Carrier {
    pid: Pid,
    marker: String,
}

impl Carrier {
    fn is_keeper(&self) -> bool {
        self.marker.ends_with('/')
    }
}

fn signal_all(carriers: &[Carrier], signal: Signal) {
    for carrier in carriers {
        // The next look shows whether it worked.
        let _ = kill_process(carrier.pid, signal);
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
