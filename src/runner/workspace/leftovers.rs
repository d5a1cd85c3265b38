//! What a commit does not hold. It may be work, so it is moved and never deleted.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use jiff::Timestamp;

use super::{Worktree, hidden};

pub const FOLDER: &str = "leftovers";
/// Caches that do not say so with a `CACHEDIR.TAG`, as Cargo's and pytest's do.
const UNTAGGED_CACHES: [&str; 2] = ["node_modules", "__pycache__"];

/// For a worktree that git no longer knows, or whose branch is gone.
pub fn set_aside_whole(worktree: &Worktree) -> anyhow::Result<()> {
    let place = place_for(worktree);
    relocate(&worktree.files.folder, &place)?;
    log::warn!(
        "git has lost a worktree or its branch; the files are now in {}",
        place.display()
    );
    Ok(())
}

pub async fn set_aside_uncommitted(worktree: &Worktree) -> anyhow::Result<()> {
    let ignored = ["--others", "--ignored", "--exclude-standard", "--directory"];
    let list = [&["ls-files", "-z"], &ignored[..]].concat();
    let mut listed = worktree.files.git.run(&list).await?;
    listed += &worktree.files.edited_exclusions().await?.join("\0");
    worktree
        .on_disk(move |it| set_aside_listed(it, &listed))
        .await?
}

fn set_aside_listed(worktree: &Worktree, listed: &str) -> anyhow::Result<()> {
    let place = place_for(worktree);
    // Git may list a folder, and then what is in it.
    let mut last: Option<&Path> = None;
    for entry in listed.split_terminator('\0').map(Path::new) {
        if last.is_some_and(|last| entry.starts_with(last)) {
            continue;
        }
        last = Some(entry);
        let path = worktree.files.folder.join(entry);
        if !is_cache(&path) {
            relocate(&path, &place.join(entry))?;
        }
    }
    if place.exists() {
        log::info!("a worktree's ignored files are now in {}", place.display());
    }
    Ok(())
}

/// Git reports no changes inside a submodule, or in a file that it was told to assume unchanged.
pub async fn ensure_none_hidden(worktree: &Worktree) -> anyhow::Result<()> {
    match hidden::places(&worktree.files.git, &worktree.files.folder)
        .await?
        .first()
    {
        Some(place) => bail!("git does not watch {:?} for changes", place.path),
        None => Ok(()),
    }
}

fn is_cache(path: &Path) -> bool {
    path.join("CACHEDIR.TAG").is_file() || UNTAGGED_CACHES.iter().any(|name| path.ends_with(name))
}

/// A new folder each time, so that nothing is overwritten.
fn place_for(worktree: &Worktree) -> PathBuf {
    let data_folder = worktree.files.folder.ancestors().nth(2);
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
    let name = format!("{}-{time}", worktree.name.as_str());
    data_folder.unwrap_or(Path::new("")).join(FOLDER).join(name)
}

fn relocate(from: &Path, to: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))
        .and_then(|()| fs::rename(from, to))
        .with_context(|| format!("cannot set {} aside", from.display()))
}
