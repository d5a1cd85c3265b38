//! Hosts on this machine: starting them, reusing them, and finding those of an earlier onit.

mod pool;
mod sockets;
mod survivors;

use std::{
    env, io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::Context;
use futures_util::future::join_all;
use tokio::{process::Command, sync::RwLock, task::spawn_blocking};
use uuid::Uuid;

pub use self::survivors::{Survivor, find_survivors};
use self::{pool::Pool, sockets::Sockets};
use super::host::{Host, Place};
use crate::{
    base::variables::is_own_variable,
    host::{self, connection::Connection, protocol::ToHost},
    process::{Marker, platform},
};

/// Starts the hosts of one journal.
#[derive(Clone)]
pub struct Hosts {
    marker: Marker,
    /// `None` unless turns may outlive onit.
    sockets: Option<Arc<Sockets>>,
    pool: Arc<Pool>,
    /// Read by each release that is under way.
    releases: Arc<RwLock<()>>,
}

/// A host's process.
pub struct Process {
    marker: Marker,
    /// One of another release could not read this onit's jobs.
    is_own: bool,
}

impl Hosts {
    /// For hosts that end with onit.
    pub fn new(journal: &Path) -> anyhow::Result<Self> {
        let marker = Marker::of_file(journal);
        Ok(Self::with(marker.with_context(|| {
            format!("cannot read {}", journal.display())
        })?))
    }

    /// For hosts that may outlive onit, and listen for the next one.
    pub fn lasting(&self, journal: &Path) -> anyhow::Result<Self> {
        let sockets = Sockets::create(journal).context("cannot make a folder for hosts")?;
        Ok(Self {
            sockets: Some(sockets.into()),
            pool: Pool::start(),
            ..self.clone()
        })
    }

    /// For a command that owns no journal, and must leave a running onit's processes alone.
    pub fn without_journal() -> Self {
        Self::with(Marker::unique())
    }

    fn with(marker: Marker) -> Self {
        if let Some(caveat) = platform::CAVEAT {
            log::warn!("{caveat}");
        }
        Self {
            marker,
            sockets: None,
            pool: Pool::start(),
            releases: Arc::default(),
        }
    }

    /// A host for one job.
    pub fn take(&self) -> io::Result<Host> {
        // Someone may have killed one while it was idle.
        let idle = std::iter::from_fn(|| self.pool.take()).find(|it| it.connection.is_quiet());
        idle.map_or_else(|| self.start(), Ok)
    }

    /// Frees a host whose job has ended with this event.
    pub async fn release(&self, host: Host, last_event: u64) {
        host.connection.sender.send(ToHost::Ack(last_event)).await;
        if matches!(&host.place, Place::Local(process) if process.is_own) {
            self.pool.put_back(host);
        } else {
            host.connection.close().await;
        }
    }

    /// The same, once its result is safe elsewhere. If that is never, the host keeps it for the next onit.
    pub fn release_after(
        &self,
        is_safe: impl Future<Output = bool> + Send + 'static,
        host: Host,
        last_event: u64,
    ) {
        let (hosts, under_way) = (self.clone(), self.releases.clone().try_read_owned());
        tokio::spawn(async move {
            if is_safe.await {
                hosts.release(host, last_event).await;
            }
            drop(under_way);
        });
    }

    /// Sees that no host waits for an onit to take a result that is taken.
    pub async fn close(&self) {
        let _all_released = self.releases.write().await;
        join_all(self.pool.take_all().map(|host| host.connection.close())).await;
    }

    fn start(&self) -> io::Result<Host> {
        let name = Uuid::new_v4().simple().to_string();
        let (marker, (ours, theirs)) = (self.marker.for_host(&name), UnixStream::pair()?);
        let mut command = Command::new(platform::own_binary()?);
        // Programs inherit the host's environment, and could read it even if they did not.
        for (name, _) in env::vars_os() {
            if is_own_variable(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command
            .arg0(host::NAME)
            .envs([marker.as_variable()])
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Whoever reads onit's log may be waiting for its end.
            .stderr(Stdio::null());
        if let Some(sockets) = &self.sockets {
            let (listener, path) = sockets.bind(&name)?;
            command.stdout(OwnedFd::from(listener)).arg(path);
        }
        // Tokio reaps a child whose handle is dropped.
        command.spawn()?;
        Ok(Host {
            connection: Connection::from_std(ours)?,
            scratch: None,
            place: Place::Local(Process {
                marker,
                is_own: true,
            }),
        })
    }
}

impl Process {
    /// For a host that has died: returns when nothing of its job is left.
    pub async fn clean_up(self, scratch: Option<PathBuf>) {
        if let Err(error) = self.marker.kill_marked(&[]).await {
            log::error!("a host died and left something running: {error}");
        }
        if let Some(folder) = scratch {
            // The next onit removes what is left.
            let _ = spawn_blocking(move || crate::base::folders::remove_all(&folder)).await;
        }
    }
}
