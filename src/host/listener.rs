//! The socket at which the next onit finds a host.

use std::{
    io,
    os::{fd::AsFd, unix::net},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::process::Pid;
use tokio::{
    net::{UnixListener, UnixStream},
    time::timeout,
};

use crate::process::Marker;

const CHECK_FILE_EVERY: Duration = Duration::from_secs(2);

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub fn on_stdout(path: &Path) -> io::Result<Self> {
        let socket = net::UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: UnixListener::from_std(socket)?,
            path: path.into(),
        })
    }

    /// `None` if no onit can come, as when the journal's folder has been removed.
    pub async fn accept_onit(&self, own: &Marker) -> Option<UnixStream> {
        while self.path.try_exists().unwrap_or(true) {
            let Ok(accepted) = timeout(CHECK_FILE_EVERY, self.socket.accept()).await else {
                continue;
            };
            let (socket, _) = accepted.ok()?;
            let peer = socket.peer_cred().ok();
            let peer = peer.and_then(|it| Pid::from_raw(it.pid()?));
            // A worker that could speak as onit could approve its own requests.
            if !peer.is_some_and(|peer| own.may_be_above(peer)) {
                return Some(socket);
            }
        }
        None
    }
}
