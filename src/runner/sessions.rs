//! Each conversation's transcripts, which onit never opens: in a folder for its sandbox, or in an archive between its pods.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use onit_actors::{journal::sibling, model::TaskRef};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    agents::Kind,
    base::folders::{files_in, remove_all},
};

const PRUNE_EVERY: Duration = Duration::from_hours(1);
/// No file takes this long to arrive, so an older draft was left by a crash.
const DRAFTS_KEPT: Duration = Duration::from_hours(1);
const EXTENSION: &str = "tar";

#[derive(Clone)]
pub struct Sessions(PathBuf);

impl Sessions {
    pub fn beside(journal: &Path) -> Self {
        Self(sibling(journal, "sessions"))
    }

    pub fn file_of(&self, task: &TaskRef, kind: Kind) -> PathBuf {
        let hash =
            Sha256::digest(json!([task.agent, task.caller.id, task.context, kind]).to_string());
        self.0.join(hex::encode(hash)).with_extension(EXTENSION)
    }

    pub fn folder_of(&self, task: &TaskRef, kind: Kind) -> PathBuf {
        self.file_of(task, kind).with_extension("")
    }

    /// For any file that is arriving from a pod.
    pub fn draft(&self) -> anyhow::Result<NamedTempFile> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        Ok(NamedTempFile::new_in(&self.0)?)
    }

    /// `None` keeps them for ever.
    pub async fn prune_forever(self, retention: Option<Duration>) {
        loop {
            let this = self.clone();
            let _ = spawn_blocking(move || this.prune(retention)).await;
            sleep(PRUNE_EVERY).await;
        }
    }

    fn prune(&self, retention: Option<Duration>) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let is_draft = entry.file_name().as_encoded_bytes().starts_with(b".");
            let files = files_in(&entry.path(), &|_| false)
                .into_iter()
                .chain([entry.path()]);
            let age = files
                .filter_map(|it| it.symlink_metadata().ok()?.modified().ok())
                .max();
            let age = age.and_then(|it| it.elapsed().ok());
            let kept = if is_draft {
                Some(DRAFTS_KEPT)
            } else {
                retention
            };
            if age.zip(kept).is_some_and(|(age, kept)| age > kept) {
                // The next round tries again.
                let _ = remove_all(&entry.path());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs::File, time::SystemTime};

    use super::*;

    #[test]
    fn old_archives_and_drafts_are_pruned() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let files = [
            ("old.tar", 50),
            ("new.tar", 2),
            (".old-draft", 2),
            (".new-draft", 0),
        ];
        for (name, hours) in files {
            File::create(folder.path().join(name))?
                .set_modified(SystemTime::now() - Duration::from_hours(hours))?;
        }

        Sessions(folder.path().into()).prune(Some(Duration::from_hours(24)));

        assert_eq!(
            files.map(|(name, _)| folder.path().join(name).exists()),
            [false, true, false, true]
        );
        Ok(())
    }
}
