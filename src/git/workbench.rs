//! Keeping the steps of one conversation apart.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use crate::base::folders::{create_private, remove_all};

/// One step's hold on a conversation: no other runs meanwhile, and its temporary files end with it.
pub struct Workbench {
    pub temporary: PathBuf,
    _lock: File,
}

impl Workbench {
    /// Waits for a step that has been told to stop. The temporary files of the whole process go below `parent`.
    pub fn take(locked: &Path, parent: &Path) -> io::Result<Self> {
        create_private(locked)?;
        let (lock, temporary) = (File::open(locked)?, parent.join("tmp"));
        lock.lock()?;
        remove_all(&temporary)?;
        create_private(&temporary)?;
        let _ = tempfile::env::override_temp_dir(&temporary);
        Ok(Self {
            temporary,
            _lock: lock,
        })
    }
}

impl Drop for Workbench {
    fn drop(&mut self) {
        // The next step removes what is left.
        let _ = remove_all(&self.temporary);
    }
}
