//! Work that git does not report, and that no commit on the branch can hold.

use std::{fs, path::Path};

use anyhow::Context;
use tokio::task::spawn_blocking;

use super::{
    Worktree,
    git::Git,
    index::{self, Entry},
};

/// The submodules that are checked out or written to, and the files that git was told not to watch.
pub async fn places(git: &Git, folder: &Path) -> anyhow::Result<Vec<Entry>> {
    let mut entries = index::entries(git).await?;
    let folder = folder.to_owned();
    let found = spawn_blocking(move || {
        entries.retain(|entry| entry.hides_changes() && holds_anything(&folder.join(&entry.path)));
        entries
    });
    Ok(found.await?)
}

/// The paths of those places, less the submodules that were only checked out, as for a build.
pub async fn work_in(worktree: &Worktree) -> anyhow::Result<Vec<String>> {
    let mut paths = Vec::new();
    for place in places(&worktree.files.git, &worktree.files.folder).await? {
        if !place.is_submodule() || !is_as_at_start(worktree, &place.path).await.unwrap_or(false) {
            paths.push(place.path);
        }
    }
    Ok(paths)
}

/// The branch may name a later commit of the submodule, but that may exist in the worktree alone.
async fn is_as_at_start(worktree: &Worktree, submodule: &str) -> anyhow::Result<bool> {
    let (git, branch) = (&worktree.repository.project.git, worktree.name.reference());
    let start = match worktree.files.baseline().await?.start {
        Some(start) => start,
        None => git.run(&["merge-base", "HEAD", &branch]).await?,
    };
    let commit = git.resolve(&format!("{start}:{submodule}")).await?;
    let commit = commit.context("the submodule is new")?;
    is_checkout_of(
        &worktree.files.git,
        &worktree.files.folder.join(submodule),
        &commit,
    )
    .await
}

/// Borrows only the submodule's objects. Its config is the worker's, and can name programs to run.
async fn is_checkout_of(git: &Git, folder: &Path, commit: &str) -> anyhow::Result<bool> {
    let link = folder.join(".git").display().to_string();
    let records = git.run(&["rev-parse", "--resolve-git-dir", &link]).await?;
    let scratch = tempfile::tempdir()?;
    let (objects, index) = (
        Path::new(&records).join("objects"),
        scratch.path().join("index"),
    );
    let inside = git.looking_at(folder, &objects, &index);
    inside.run(&["read-tree", commit]).await?;
    let changes = ["ls-files", "--modified", "--others", "--exclude-standard"];
    if !inside.run(&changes).await?.is_empty() {
        return Ok(false);
    }
    for nested in places(&inside, folder).await? {
        if !Box::pin(is_checkout_of(
            git,
            &folder.join(nested.path),
            &nested.object,
        ))
        .await?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn holds_anything(path: &Path) -> bool {
    fs::read_dir(path).map_or_else(|_| path.exists(), |mut inside| inside.next().is_some())
}
