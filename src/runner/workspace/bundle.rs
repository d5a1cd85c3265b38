//! A worktree's branch on its way to a pod, and the pod's work on its way back. The worktree then
//! stands as if the worker had run in it.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use tokio::task::spawn_blocking;

use super::{CheckoutGuard, Worktree, git::Git, remote};
use crate::host::protocol::{BUNDLE_FILE, COPIES_FILE, CheckoutJob};

/// A few objects can stand for more files than any disk holds.
const MAX_CHECKOUT_BYTES: u64 = 16 << 30;

impl CheckoutGuard {
    /// Writes the branch and the copied files into `folder`. `None` if there is no worktree.
    pub async fn export(&self, folder: &Path) -> anyhow::Result<Option<CheckoutJob>> {
        let Some(worktree) = &self.worktree else {
            return Ok(None);
        };
        let is_shallow =
            tokio::fs::try_exists(worktree.repository.project.git_folder.join("shallow")).await?;
        ensure!(
            !is_shallow,
            "a pod cannot clone a shallow repository: run `git fetch --unshallow` in it"
        );
        let bundle = folder.join(BUNDLE_FILE);
        let create = [
            "bundle",
            "create",
            "--quiet",
            &bundle.to_string_lossy(),
            &worktree.name.reference(),
        ];
        worktree
            .files
            .git
            .run(&create)
            .await
            .context("cannot bundle the branch")?;
        let (archive, repository) = (folder.join(COPIES_FILE), worktree.repository.clone());
        spawn_blocking(move || {
            pack_copies(
                &repository.settings.served,
                &repository.settings.git.copy,
                &archive,
            )
        })
        .await?
        .with_context(|| worktree.repository.settings.agent.key("git.copy") + " failed")?;
        let tip = remote::resolve(&worktree.files.git, &worktree.name.reference()).await?;
        Ok(Some(CheckoutJob {
            branch: worktree.name.branch(),
            subfolder: worktree.repository.project.subfolder.clone(),
            setup: None,
            has_work: self.base.is_some() || worktree.files.baseline().await?.start != Some(tip),
            commit_message: self.commit_message.clone(),
        }))
    }

    /// Moves the branch to `head`. Whoever made that and the bundle is not trusted.
    pub async fn import(&self, head: &str, bundle: Option<&Path>) -> anyhow::Result<()> {
        let worktree = self.worktree.as_ref().context("it has no worktree")?;
        ensure!(
            matches!(head.len(), 40 | 64) && hex::decode(head).is_ok(),
            "it names no commit"
        );
        worktree.reopen().await?;
        let (git, branch) = (&worktree.files.git, worktree.name.reference());
        if remote::resolve(git, &branch).await? == head {
            return Ok(());
        }
        if let Some(bundle) = bundle {
            let unbundle = ["bundle", "unbundle", &bundle.to_string_lossy()];
            worktree.examine(&unbundle, head).await?;
            git.run(&unbundle).await?;
        }
        let head = remote::resolve(git, head).await?;
        ensure!(
            git.ask(&["merge-base", &head, &branch]).await?.is_some(),
            "it has no history in common with the branch"
        );
        worktree.check_out(&head).await?;
        git.run(&["update-ref", &branch, &head]).await.map(drop)
    }
}

impl Worktree {
    /// Unpacks a bundle apart from the repository, since git checks none as it does a push.
    async fn examine(&self, unbundle: &[&str], head: &str) -> anyhow::Result<()> {
        let (quarantine, objects) = (
            tempfile::tempdir()?,
            self.repository.project.git_folder.join("objects"),
        );
        let packs = quarantine.path().join("pack");
        for name in ["pack", "info"] {
            tokio::fs::create_dir(quarantine.path().join(name)).await?;
        }
        tokio::fs::write(
            quarantine.path().join("info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )
        .await?;
        let git = self
            .files
            .git
            .with_variable("GIT_OBJECT_DIRECTORY", quarantine.path().display());
        git.run(unbundle).await?;
        let index = quarantine.path().join("checked.idx");
        for pack in fs::read_dir(packs)?.flatten().map(|it| it.path()) {
            if pack.extension().is_some_and(|it| it == "pack") {
                git.run(&[
                    "index-pack",
                    "--strict",
                    "-o",
                    &index.to_string_lossy(),
                    &pack.to_string_lossy(),
                ])
                .await?;
            }
        }
        ensure!(
            size_of(&git, head).await? <= MAX_CHECKOUT_BYTES,
            "its files are over {} GiB",
            MAX_CHECKOUT_BYTES >> 30
        );
        Ok(())
    }
}

async fn size_of(git: &Git, commit: &str) -> anyhow::Result<u64> {
    let listed = git
        .run(&["ls-tree", "-r", "-l", "--full-tree", commit])
        .await?;
    // A line is `MODE TYPE OBJECT SIZE<tab>PATH`.
    let sizes = listed
        .lines()
        .filter_map(|line| line.split_whitespace().nth(3)?.parse().ok());
    Ok(sizes.fold(0, u64::saturating_add))
}

fn pack_copies(served: &Path, copies: &[PathBuf], archive: &Path) -> io::Result<()> {
    let mut archive = tar::Builder::new(File::create(archive)?);
    archive.follow_symlinks(false);
    for name in copies {
        // As on this machine, a link is followed only if it is itself what is named.
        match served.join(name).canonicalize() {
            Ok(folder) if folder.is_dir() => archive.append_dir_all(name, folder)?,
            Ok(file) => archive.append_path_with_name(file, name)?,
            Err(_) => {}
        }
    }
    archive.finish()
}
