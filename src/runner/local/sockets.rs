//! The folder beside the journal in which hosts listen for the next onit. Only its owner can enter it.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt},
        net::UnixListener,
    },
    path::{Path, PathBuf},
};

use onit_actors::journal;
use tokio::net::UnixStream;

use crate::process::platform::short_path;

const SUFFIX: &str = "hosts";

pub struct Sockets {
    folder: File,
    path: PathBuf,
}

impl Sockets {
    pub fn create(journal: &Path) -> io::Result<Self> {
        let path = journal::sibling(journal, SUFFIX);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        Self::open(journal)
    }

    pub fn open(journal: &Path) -> io::Result<Self> {
        let path = journal::sibling(journal, SUFFIX);
        let folder = File::open(&path)?;
        Ok(Self { folder, path })
    }

    pub fn bind(&self, name: &str) -> io::Result<(UnixListener, PathBuf)> {
        let listener = UnixListener::bind(short_path(&self.folder, &self.path).join(name))?;
        Ok((listener, self.path.join(name)))
    }

    /// Connects to every host, and removes the sockets of the dead.
    pub async fn connect_to_all(&self) -> io::Result<Vec<UnixStream>> {
        let mut connected = Vec::new();
        for entry in fs::read_dir(short_path(&self.folder, &self.path))? {
            let path = entry?.path();
            match UnixStream::connect(&path).await {
                Ok(socket) => connected.push(socket),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    // Its host may be removing it too.
                    let _ = fs::remove_file(path);
                }
                Err(_) => {}
            }
        }
        Ok(connected)
    }
}
