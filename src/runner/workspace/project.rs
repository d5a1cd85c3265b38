//! The repository that the served folder is in.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use tokio::sync::Mutex;

use super::{git::Git, name::Name};
use crate::runner::local::Hosts;

pub struct Project {
    pub git: Git,
    pub served: PathBuf,
    /// The top of the user's checkout.
    pub top: PathBuf,
    /// From the top of the repository to the served folder.
    pub subfolder: PathBuf,
    /// The `.git` folder that all worktrees share.
    pub git_folder: PathBuf,
    /// Held by each piece of file work on a worktree, until its thread has finished it.
    pub file_work: Arc<Mutex<()>>,
}

impl Project {
    /// Changes nothing.
    pub async fn find(served: &Path, hosts: Hosts) -> anyhow::Result<Self> {
        let git = Git::in_folder(served, hosts)?;
        let top = git.run(&["rev-parse", "--show-toplevel"]).await;
        let top =
            top.with_context(|| format!("{} is not in a git repository", served.display()))?;
        ensure!(
            git.resolve("HEAD").await?.is_some(),
            "the repository has no commit yet"
        );
        let subfolder = git.run(&["rev-parse", "--show-prefix"]).await?;
        ensure!(
            git.resolve(&format!("HEAD:{subfolder}")).await?.is_some(),
            "nothing in {} is committed yet",
            served.display()
        );
        ensure!(
            git.resolve("refs/heads/onit").await?.is_none(),
            "a branch named `onit` keeps git from making branches under `onit/`"
        );
        let git_folder = served.join(git.run(&["rev-parse", "--git-common-dir"]).await?);
        Ok(Self {
            git,
            served: served.into(),
            top: top.into(),
            subfolder: subfolder.into(),
            git_folder: tokio::fs::canonicalize(git_folder).await?,
            file_work: Arc::default(),
        })
    }

    /// Checks the branch out in a new worktree. A branch that is missing starts at `HEAD`.
    pub async fn add_worktree(&self, name: &Name, folder: &Path) -> anyhow::Result<()> {
        let branch = name.branch();
        if self.git.resolve(&name.reference()).await?.is_none() {
            let create = ["branch", "--no-track", &branch, "HEAD"];
            self.git.run(&create).await?;
        }
        let folder = folder.to_str().context("the data folder is not UTF-8")?;
        let add = ["worktree", "add", "--quiet", folder, &branch];
        self.git.run(&add).await.map(drop)
    }

    /// Deletes the branch if one of the operator's own branches has all of its commits.
    pub async fn drop_branch_if_merged(&self, name: &Name) -> anyhow::Result<()> {
        let Some(tip) = self.git.resolve(&name.reference()).await? else {
            return Ok(());
        };
        let list = ["for-each-ref", "--format=%(refname)", "--contains", &tip];
        let holders = self.git.run(&[&list[..], &["refs/heads"]].concat()).await?;
        if holders
            .lines()
            .any(|it| !it.starts_with("refs/heads/onit/"))
        {
            self.git.run(&["branch", "-D", &name.branch()]).await?;
        }
        Ok(())
    }
}
