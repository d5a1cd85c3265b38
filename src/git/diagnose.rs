//! Whether a folder can be served with worktrees, and what `onit doctor` says of it. Nothing is changed.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Git, Login, Place, Repository,
    folders::entries,
    helper::Step,
    ids::{GitPath, fields},
    served::Served,
    store,
};
use crate::{
    base::{Finding, os_path},
    process::Program,
};

/// It brought `merge-tree --write-tree`.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// The repository that a served folder is in, if it is fit for worktrees.
#[derive(Serialize, Deserialize)]
pub struct Find {
    #[serde(with = "os_path")]
    pub served: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Diagnose {
    pub place: Place,
}

impl Step for Find {
    type Output = Repository;

    fn take(self) -> anyhow::Result<Repository> {
        let version = Git::at(&self.served).run(&["version"])?;
        let mut numbers = version.split([' ', '.']).flat_map(str::parse::<u32>);
        let (major, minor) = OLDEST_GIT;
        ensure!(
            numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT),
            "it needs git {major}.{minor} or later, and this is {version}"
        );
        let Served {
            git, repository, ..
        } = Served::open(&self.served)?;
        ensure!(
            git.commit("HEAD")?.is_some(),
            "the repository has no commit yet"
        );
        let committed = Git::at(&self.served)
            .call(&["rev-parse", "--quiet", "--verify", "HEAD:./"])
            .answer()?;
        ensure!(
            committed.is_some(),
            "nothing in {} is committed yet",
            self.served.display()
        );
        ensure!(
            git.commit("refs/heads/onit")?.is_none(),
            "a branch named `onit` keeps git from making branches under `onit/`"
        );
        Ok(repository)
    }
}

impl Step for Diagnose {
    type Output = Vec<Finding>;

    fn login(&self) -> Option<&dyn Login> {
        self.place.login.as_deref()
    }

    fn take(self) -> anyhow::Result<Vec<Finding>> {
        let served = Served::of(&self.place)?;
        let mut findings = check_filters(&served.git)?;
        findings.extend(self.check_remotes(&served));
        findings.extend(check_signing(&served)?);
        findings.extend(self.check_preparation());
        let leftovers = self.place.data.leftovers();
        findings.extend((!entries(&leftovers).is_empty()).then(|| {
            Finding::warning(
                format!("{} holds files of removed worktrees", leftovers.display()),
                "take what you need, and delete the rest",
            )
        }));
        Ok(findings)
    }
}

impl Diagnose {
    fn check_remotes(&self, served: &Served) -> Vec<Finding> {
        let (config, git) = (&self.place.config, served.git.clone().logged_in());
        let forge = self.place.forge_url.as_deref();
        let address_of = |remote| {
            forge
                .filter(|_| config.push.as_deref() == Some(remote))
                .unwrap_or(remote)
        };
        let base = config.base.as_ref().map(|base| match served.split(base) {
            Some((remote, branch)) => {
                let wanted = if branch == "HEAD" {
                    branch.into()
                } else {
                    format!("refs/heads/{branch}")
                };
                let found = git.run(&["ls-remote", "--", address_of(remote), &wanted])?;
                ensure!(!found.is_empty(), "it has no {wanted}");
                Ok(())
            }
            None => git.commit(base)?.map(drop).with_context(|| {
                format!("{base:?} is neither a commit nor the branch of a remote")
            }),
        });
        let push = config.push.as_ref().map(|remote| {
            git.run(&["ls-remote", "--", address_of(remote), "HEAD"])
                .map(drop)
        });
        let judge = |(key, found): (&str, Option<anyhow::Result<()>>)| {
            let key = self.place.agent.key(key);
            Some(match found? {
                Ok(()) => Finding::Good(format!("{key} can be reached")),
                Err(error) => Finding::problem(
                    format!("{key} cannot be reached: {error:#}"),
                    "correct the name, or give git a login that needs no prompt",
                ),
            })
        };
        [("git.base", base), ("git.push", push)]
            .into_iter()
            .filter_map(judge)
            .collect()
    }

    fn check_preparation(&self) -> Vec<Finding> {
        let Place {
            agent,
            config,
            served,
            in_pod,
            ..
        } = &self.place;
        let copied = config.copy.iter().map(|it| served.join(it));
        let missing = copied.filter(|it| !it.exists()).map(|path| {
            let what = format!("{}: there is no {}", agent.key("git.copy"), path.display());
            Finding::warning(what, "name a file or folder. Patterns are not expanded")
        });
        let setup = Some(&config.setup).filter(|it| !it.is_empty() && !in_pod);
        let unfound = setup
            .and_then(|it| Program::find(it, served).err())
            .map(|error| {
                let what = format!("cannot run {}: {error:#}", agent.key("git.setup"));
                Finding::problem(
                    what,
                    "give a program and its arguments, as in [\"npm\", \"ci\"]",
                )
            });
        missing.chain(unfound).collect()
    }
}

fn check_signing(served: &Served) -> anyhow::Result<Option<Finding>> {
    if !served.settings.signs_commits() {
        return Ok(None);
    }
    let folder = tempfile::tempdir()?;
    let git = served
        .git_for_onit(folder.path())?
        .with("GIT_DIR", folder.path().join("empty"))
        .as_onit("AUTHOR");
    store::init(&folder.path().join("empty"), &store::format_of(served))?;
    let tree = git.call(&["mktree"]).oid()?;
    Ok(Some(
        match git.run(&["commit-tree", "--gpg-sign", "-m", "Try", &tree]) {
            Ok(_) => Finding::Good("commits are signed with your key".into()),
            Err(error) => Finding::problem(
                format!("git is set to sign commits, and cannot: {error:#}"),
                "give onit a key that needs no prompt, or turn commit.gpgsign off in this repository",
            ),
        },
    ))
}

/// A filter that is missing, such as git-lfs, stops every worktree. Each is tried on one of its files.
fn check_filters(git: &Git) -> anyhow::Result<Vec<Finding>> {
    let listed = git.call(&["ls-files", "-z", "-v", "--stage"]).bytes()?;
    let plain = fields(&listed)
        .filter(|line| line.starts_with(b"H 100"))
        .filter_map(|line| str::from_utf8(line).ok()?.split_once('\t'));
    let paths: Vec<_> = plain
        .map(|(_, path)| GitPath::from_bytes(path.as_bytes()))
        .collect();
    let answer = git
        .call(&["check-attr", "--cached", "-z", "--stdin", "filter"])
        .input(GitPath::join_all(&paths))
        .text()?;
    let answer: Vec<_> = answer.split('\0').collect();
    let named = answer
        .as_chunks()
        .0
        .iter()
        .filter(|[_, _, filter]| !matches!(*filter, "unspecified" | "unset" | "set"));
    let samples: BTreeMap<_, _> = named.map(|[file, _, filter]| (*filter, *file)).collect();
    let judge = |(filter, file)| {
        let error = try_filter(git, file).err()?;
        Some(Finding::problem(
            format!("the git filter {filter:?} fails, so worktrees cannot be used: {error:#}"),
            format!(
                "install its program on onit's PATH, or correct filter.{filter} in git's config"
            ),
        ))
    };
    Ok(samples.into_iter().filter_map(judge).collect())
}

/// In both directions, as a checkout and then a commit would, but in a temporary folder.
fn try_filter(git: &Git, file: &str) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path().display();
    git.run(&["checkout-index", &format!("--prefix={folder}/"), "--", file])?;
    git.run(&[
        "hash-object",
        &format!("--path={file}"),
        &format!("{folder}/{file}"),
    ])
    .map(drop)
}
