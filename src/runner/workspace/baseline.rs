//! What a checkout held before any worker touched it. It is kept out of a worker's reach.

use std::{
    collections::BTreeSet,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::git::Git;
use crate::base::secret_file::write_whole;

pub const UNTRACKED: [&str; 3] = ["ls-files", "--others", "--exclude-standard"];
const IGNORED: [&str; 5] = [
    "ls-files",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// The commit at which the branch leaves the base.
    pub start: Option<String>,
    /// The files and folders that are no one's work, whatever becomes of `.gitignore`.
    /// They are escaped as git lists them.
    excluded: BTreeSet<String>,
}

impl Baseline {
    /// A worktree of an earlier release has none.
    pub async fn read(file: &Path) -> anyhow::Result<Self> {
        match tokio::fs::read(file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => Ok(serde_json::from_slice(&read?)?),
        }
    }

    pub async fn write(self, file: PathBuf) -> anyhow::Result<()> {
        spawn_blocking(move || write_whole(&file, &serde_json::to_vec(&self)?)).await?
    }

    /// Keeps the file's time, which tells when the worktree was ready.
    pub async fn update(self, file: PathBuf) -> anyhow::Result<()> {
        let ready = tokio::fs::metadata(&file)
            .await
            .and_then(|it| it.modified());
        self.write(file.clone()).await?;
        if let Ok(ready) = ready {
            spawn_blocking(move || std::fs::File::open(file)?.set_modified(ready)).await??;
        }
        Ok(())
    }

    pub async fn exclude_ignored(&mut self, git: &Git) -> anyhow::Result<()> {
        let listed = git.run(&IGNORED).await?;
        let paths: Vec<_> = listed.lines().map(unquoted).collect();
        for (index, path) in paths.iter().enumerate() {
            // Git also lists a folder that only happens to hold nothing else, and then what is in it.
            let next = paths.get(index + 1).unwrap_or(&"");
            if !(path.ends_with('/') && next.starts_with(path)) {
                self.excluded.insert(path.trim_end_matches('/').into());
            }
        }
        Ok(())
    }

    /// Excludes the files that git neither tracks nor ignores, of those that `options` select.
    pub async fn exclude_untracked(&mut self, git: &Git, options: &[&str]) -> anyhow::Result<()> {
        let list = [&UNTRACKED, options].concat();
        let listed = git.run(&list).await?;
        let paths = listed
            .lines()
            .map(|path| unquoted(path).trim_end_matches('/'));
        self.excluded.extend(paths.map(Into::into));
        Ok(())
    }

    /// A file that was ignored stays excluded, should a worker have changed `.gitignore` since.
    pub async fn keep_excluding(&mut self, earlier: &Self, git: &Git) -> anyhow::Result<()> {
        let listed = git.run(&UNTRACKED).await?;
        let paths = listed.lines().filter(|it| earlier.excludes(it));
        self.excluded.extend(paths.map(|it| unquoted(it).into()));
        Ok(())
    }

    /// `path` is a line of git's.
    pub fn excludes(&self, path: &str) -> bool {
        let path = unquoted(path);
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.chain([path]).any(|it| self.excluded.contains(it))
    }

    pub fn is_empty(&self) -> bool {
        self.excluded.is_empty()
    }
}

fn unquoted(line: &str) -> &str {
    let inner = line.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inner.unwrap_or(line)
}
