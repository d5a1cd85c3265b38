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
    /// It runs at the top of the user's checkout.
    pub git: Git,
    /// It reads the repository's own settings, so it is only for commands that run no other program.
    pub plain_git: Git,
    /// The top of the user's checkout.
    pub top: PathBuf,
    /// From the top of the repository to the served folder.
    pub subfolder: PathBuf,
    /// Where git keeps the `HEAD` and index of the user's checkout.
    pub records: PathBuf,
    /// The `.git` folder that all worktrees share.
    pub git_folder: PathBuf,
    /// Held while the list of worktrees is read or changed, since git trips over a half-made entry.
    pub worktree_list: Arc<Mutex<()>>,
}

impl Project {
    /// Changes nothing.
    pub async fn find(served: &Path, hosts: Hosts) -> anyhow::Result<Self> {
        let git = Git::in_folder(served, hosts)?;
        let here = git.with_variable("GIT_ALLOW_PROTOCOL", "");
        let top = here.run(&["rev-parse", "--show-toplevel"]).await;
        let top =
            top.with_context(|| format!("{} is not in a git repository", served.display()))?;
        ensure!(
            here.resolve("HEAD").await?.is_some(),
            "the repository has no commit yet"
        );
        let subfolder = here.run(&["rev-parse", "--show-prefix"]).await?;
        ensure!(
            here.resolve(&format!("HEAD:{subfolder}")).await?.is_some(),
            "nothing in {} is committed yet",
            served.display()
        );
        let records = here.run(&["rev-parse", "--absolute-git-dir"]).await?;
        let git_folder = served.join(here.run(&["rev-parse", "--git-common-dir"]).await?);
        let (top, records) = (PathBuf::from(top), PathBuf::from(records));
        Ok(Self {
            git: git.in_worktree(&top, &records),
            plain_git: here.in_worktree(&top, &records),
            top,
            subfolder: subfolder.into(),
            records,
            git_folder: tokio::fs::canonicalize(git_folder).await?,
            worktree_list: Arc::default(),
        })
    }

    pub async fn ensure_room_for_branches(&self) -> anyhow::Result<()> {
        ensure!(
            self.git.resolve("refs/heads/onit").await?.is_none(),
            "a branch named `onit` keeps git from making branches under `onit/`"
        );
        Ok(())
    }

    /// Enters an empty worktree for the branch. Checking it out can be slow, and needs no lock.
    pub async fn add_worktree(&self, name: &Name, folder: &Path) -> anyhow::Result<()> {
        let folder = folder.to_str().context("the data folder is not UTF-8")?;
        let branch = name.branch();
        let add = [
            "worktree",
            "add",
            "--quiet",
            "--no-checkout",
            folder,
            &branch,
        ];
        let _list = self.worktree_list.lock().await;
        self.plain_git.run(&add).await.map(drop)
    }

    /// Deletes the branch if one of the operator's own branches has all of its commits, or if it
    /// has none beyond `start`.
    pub async fn drop_branch_if_merged(&self, name: &Name, start: &str) -> anyhow::Result<()> {
        let Some(tip) = self.git.resolve(&name.reference()).await? else {
            return Ok(());
        };
        let list = ["for-each-ref", "--format=%(refname)", "--contains", &tip];
        let holders = self.git.run(&[&list[..], &["refs/heads"]].concat()).await?;
        if tip == start
            || holders
                .lines()
                .any(|it| !it.starts_with("refs/heads/onit/"))
        {
            let _list = self.worktree_list.lock().await;
            self.plain_git
                .run(&["branch", "-D", &name.branch()])
                .await?;
        }
        Ok(())
    }
}
