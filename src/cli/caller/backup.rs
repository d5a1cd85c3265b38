//! The files that a patch touches, as they were. `git apply` removes files before it writes any,
//! and does not bring them back if a write fails.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

pub struct Backup {
    top: PathBuf,
    paths: Vec<(PathBuf, Option<Original>)>,
}

enum Original {
    File(Vec<u8>, Permissions),
    Link(PathBuf),
}

impl Backup {
    /// `top` has no link in it, and the paths start there.
    pub fn take(top: &Path, paths: &[PathBuf]) -> io::Result<Self> {
        let read = |path: PathBuf| Ok((path.clone(), Original::read(&path)?));
        let paths = paths.iter().map(|it| read(top.join(it)));
        Ok(Self {
            top: top.into(),
            paths: paths.collect::<io::Result<_>>()?,
        })
    }

    pub fn restore(self) -> io::Result<()> {
        for (path, _) in &self.paths {
            // One that git could not remove is still as it was.
            if file_or_link(path).is_some() && fs::remove_file(path).is_ok() {
                // A folder that the patch made may stand where a file was.
                let folders = path.ancestors().skip(1);
                let mut folders = folders.take_while(|it| *it != self.top);
                let _ = folders.try_for_each(fs::remove_dir);
            }
        }
        for (path, original) in self.paths {
            if let Some(original) = original.filter(|_| file_or_link(&path).is_none()) {
                original.write(&path)?;
            }
        }
        Ok(())
    }
}

impl Original {
    fn read(path: &Path) -> io::Result<Option<Self>> {
        Ok(match file_or_link(path) {
            Some(link) if link.is_symlink() => Some(Self::Link(fs::read_link(path)?)),
            Some(file) => Some(Self::File(fs::read(path)?, file.permissions())),
            None => None,
        })
    }

    fn write(self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        match self {
            Self::Link(target) => symlink(target, path),
            Self::File(bytes, permissions) => {
                fs::write(path, bytes)?;
                fs::set_permissions(path, permissions)
            }
        }
    }
}

/// What lies beyond a link is not the checkout's.
pub fn file_or_link(path: &Path) -> Option<fs::Metadata> {
    let folder = path.parent()?;
    let found = fs::symlink_metadata(path).ok()?;
    (!found.is_dir() && folder.canonicalize().ok()? == folder).then_some(found)
}
