//! A job's private folder, and the files that onit sends into it.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

/// It is removed when this is dropped.
#[derive(Default)]
pub struct Scratch {
    folder: Option<PathBuf>,
    /// The first thing that went wrong since it was last checked.
    error: Option<anyhow::Error>,
}

impl Scratch {
    pub fn open(folder: PathBuf) -> Self {
        let made = DirBuilder::new().mode(0o700).create(&folder);
        Self {
            folder: made.is_ok().then_some(folder),
            error: made.context("cannot make a temporary folder").err(),
        }
    }

    pub fn write(&mut self, file: &Path, piece: &[u8]) {
        if let Some(folder) = self.folder.as_ref().filter(|_| self.error.is_none()) {
            let written = append(&folder.join(file), piece);
            self.error = written.context("cannot write the caller's files").err();
        }
    }

    /// The folder, if there is one, and all that was sent is in it.
    pub fn check(&mut self) -> anyhow::Result<Option<PathBuf>> {
        self.error.take().map_or(Ok(self.folder.clone()), Err)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.clone().unwrap_or_default()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            // The next onit removes what is left.
            let _ = crate::base::folders::remove_all(folder);
        }
    }
}

fn append(path: &Path, piece: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(piece)
}
