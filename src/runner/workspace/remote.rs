//! Fetching the base and pushing a branch, with the operator's credentials.

use std::time::Duration;

use anyhow::Context;
use onit_actors::backoff::Backoff;
use tokio::time::sleep;

use super::{git::Git, name::Name};

const TRIES: u32 = 3;
const PAUSES: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(2));
/// A task waits for each try, and a connection that has died may never say so.
const TIME_LIMIT: Duration = Duration::from_mins(10);

/// The remote and its branch, if `base` names one.
pub async fn split<'b>(git: &Git, base: &'b str) -> anyhow::Result<Option<(&'b str, &'b str)>> {
    let base = base.strip_prefix("refs/remotes/").unwrap_or(base);
    let remotes = git.run(&["remote"]).await?;
    let mut ways = base
        .match_indices('/')
        .map(|(at, _)| (&base[..at], &base[at + 1..]));
    Ok(ways.rfind(|(remote, _)| remotes.lines().any(|known| known == *remote)))
}

/// The commit that `base` stands for now.
pub async fn fetch(git: &Git, base: &str, name: &Name) -> anyhow::Result<String> {
    let Some((remote, branch)) = split(git, base).await? else {
        return resolve(git, base).await;
    };
    // A ref of its own, so that fetches can run side by side.
    let own = format!("refs/onit/{}", name.as_str());
    let refspec = format!("+{}:{own}", remote_ref(branch));
    let options = [
        "--quiet",
        "--no-tags",
        "--no-prune",
        "--no-recurse-submodules",
    ];
    let fetch = [&["fetch", "--refmap="], &options[..], &[remote, &refspec]].concat();
    retry(git, &fetch).await?;
    let commit = resolve(git, &own).await?;
    if branch != "HEAD" {
        let tracking = format!("refs/remotes/{remote}/{branch}");
        // It is only for the worker to compare with, and another fetch may be writing it.
        let _ = git
            .run(&["update-ref", "--no-deref", &tracking, &commit])
            .await;
    }
    git.run(&["update-ref", "--no-deref", "-d", &own]).await?;
    Ok(commit)
}

/// Sets the conversation's branch on the remote to `commit`, if that only adds to it.
pub async fn push(git: &Git, remote: &str, commit: &str, name: &Name) -> anyhow::Result<()> {
    let refspec = format!("{commit}:{}", name.reference());
    let options = [
        "--quiet",
        "--no-verify",
        "--no-follow-tags",
        "--recurse-submodules=no",
    ];
    retry(
        git,
        &[&["push"], &options[..], &[remote, &refspec]].concat(),
    )
    .await
}

/// Whether the remote's branch has commits that ours lacks.
pub fn is_behind(error: &anyhow::Error) -> bool {
    let said = error.to_string();
    said.contains("(fetch first)") || said.contains("(non-fast-forward)")
}

/// Asks the remote whether it is there and, if one is named, has the branch.
pub async fn probe(git: &Git, remote: &str, branch: Option<&str>) -> anyhow::Result<()> {
    let wanted = remote_ref(branch.unwrap_or("HEAD"));
    let git = git.within(Duration::from_secs(30));
    let found = git.run(&["ls-remote", remote, &wanted]).await?;
    anyhow::ensure!(branch.is_none() || !found.is_empty(), "it has no {wanted}");
    Ok(())
}

pub async fn resolve(git: &Git, name: &str) -> anyhow::Result<String> {
    let commit = git.resolve(&format!("{name}^{{commit}}")).await?;
    commit.with_context(|| format!("{name:?} is neither a commit nor the branch of a remote"))
}

fn remote_ref(branch: &str) -> String {
    match branch {
        "HEAD" => branch.into(),
        _ => format!("refs/heads/{branch}"),
    }
}

async fn retry(git: &Git, arguments: &[&str]) -> anyhow::Result<()> {
    let mut failures = 0;
    loop {
        match git.within(TIME_LIMIT).run(arguments).await {
            Err(error) if failures + 1 < TRIES && !is_behind(&error) => {
                sleep(PAUSES.wait(failures)).await;
                failures += 1;
            }
            result => return result.map(drop),
        }
    }
}
