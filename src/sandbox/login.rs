//! An agent's login. It is replaced when it is refreshed, and two copies that differ break each other.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use rustix::fs::OFlags;
use serde_json::{Map, Value};

use crate::base::{
    folders::{self, open_below, remove_all, remove_links, unless_missing},
    secret_file::write_whole,
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Real ones have a few thousand.
const MAX_BYTES: u64 = 1 << 20;

pub struct Login {
    original: PathBuf,
    /// The copy is at `path` in this folder, which the sandbox can write.
    folder: PathBuf,
    path: PathBuf,
    /// What both had when they were last the same.
    agreed: Vec<u8>,
}

/// Dropping it takes a last look, and removes the copies.
pub struct Logins {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Login {
    /// `None` if there is no such login.
    pub fn copy(original: &Path, folder: &Path, path: &Path) -> io::Result<Option<Self>> {
        let Some(agreed) = unless_missing(fs::read(original))? else {
            return Ok(None);
        };
        folders::write(&folder.join(path), &agreed)?;
        Ok(Some(Self {
            original: fs::canonicalize(original)?,
            folder: folder.into(),
            path: path.into(),
            agreed,
        }))
    }

    /// The operator's change wins. A file that is half written waits for the next look.
    fn bring_in_step(&mut self) -> anyhow::Result<()> {
        let is_whole = |bytes: &[u8]| {
            serde_json::from_slice::<Map<String, Value>>(bytes).is_ok_and(|it| !it.is_empty())
        };
        let (original, mut copy) = (fs::read(&self.original)?, Vec::new());
        self.open(OFlags::RDONLY)?
            .take(MAX_BYTES)
            .read_to_end(&mut copy)?;
        if original != self.agreed && is_whole(&original) {
            self.open(OFlags::WRONLY | OFlags::TRUNC)?
                .write_all(&original)?;
            self.agreed = original;
        } else if copy != self.agreed && is_whole(&copy) {
            write_whole(&self.original, &copy)?;
            self.agreed = copy;
        }
        Ok(())
    }

    fn open(&self, flags: OFlags) -> io::Result<File> {
        open_below(&self.folder, &self.path, flags)
    }
}

impl Logins {
    pub fn keep_in_step(mut logins: Vec<Login>) -> io::Result<Option<Self>> {
        if logins.is_empty() {
            return Ok(None);
        }
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            let mut goes_on = true;
            while goes_on {
                goes_on = stopped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout);
                // Either file may be in the middle of being replaced.
                logins.iter_mut().for_each(|it| drop(it.bring_in_step()));
            }
            for Login { folder, path, .. } in logins {
                let _ = remove_links(&folder, &path).and_then(|()| remove_all(&folder.join(path)));
            }
        })?;
        Ok(Some(Self {
            stop,
            thread: Some(thread),
        }))
    }
}

impl Drop for Logins {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_refresh_on_either_side_reaches_the_other_and_a_link_leads_nowhere() -> anyhow::Result<()> {
        let folder = tempfile::tempdir()?;
        let [original, copy, other] =
            ["original", "copy", "other"].map(|it| folder.path().join(it));
        let refresh = |file: &Path, token: u8| {
            write_whole(file, format!(r#"{{"token": {token}}}"#).as_bytes())
        };
        refresh(&original, 1)?;
        let mut login = Login::copy(&original, folder.path(), "copy".as_ref())?.expect("a login");

        for (token, file) in [(2, &copy), (3, &original)] {
            refresh(file, token)?;
            let wanted = fs::read(file)?;
            login.bring_in_step()?;
            assert_eq!(
                [fs::read(&original)?, fs::read(&copy)?],
                [wanted.clone(), wanted]
            );
        }

        refresh(&other, 4)?;
        fs::remove_file(&copy)?;
        symlink(&other, &copy)?;
        assert!(login.bring_in_step().is_err());
        assert_eq!(fs::read_to_string(original)?, r#"{"token": 3}"#);
        Ok(())
    }
}
