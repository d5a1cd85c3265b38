//! Whether the repository's filters work. A missing one, such as git-lfs, stops every worktree.

use std::collections::BTreeMap;

use super::{git::Git, index};
use crate::base::Finding;

/// Tries each filter on one of its files. `git` must run at the top of the checkout.
pub async fn check(git: &Git) -> anyhow::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (filter, file) in samples(git).await? {
        if let Err(error) = try_on(git, &file).await {
            findings.push(Finding::problem(
                format!("the git filter {filter:?} fails, so worktrees cannot be used: {error:#}"),
                format!(
                    "install its program on onit's PATH, or correct filter.{filter} in git's config"
                ),
            ));
        }
    }
    Ok(findings)
}

/// Each filter that a file has, with one such file.
async fn samples(git: &Git) -> anyhow::Result<BTreeMap<String, String>> {
    let files = index::entries(git).await?.into_iter();
    // A name that is not UTF-8 cannot be handed back to git.
    let files = files.filter(|it| it.is_plain_file() && !it.path.contains('\u{fffd}'));
    let input: String = files.map(|file| file.path + "\0").collect();
    let ask = ["check-attr", "--cached", "-z", "--stdin", "filter"];
    let answer = git.feed(&ask, &input).await?;
    let fields: Vec<_> = answer.split('\0').collect();
    let filtered = fields.as_chunks().0.iter().filter_map(|[file, _, filter]| {
        let is_named = !matches!(*filter, "unspecified" | "unset" | "set");
        is_named.then(|| (filter.to_string(), file.to_string()))
    });
    Ok(filtered.collect())
}

/// In both directions, as a checkout and then a commit would, but in a temporary folder.
async fn try_on(git: &Git, file: &str) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path().display();
    let prefix = format!("--prefix={folder}/");
    git.run(&["checkout-index", &prefix, "--", file]).await?;
    let (path, copy) = (format!("--path={file}"), format!("{folder}/{file}"));
    git.run(&["hash-object", &path, &copy]).await.map(drop)
}
