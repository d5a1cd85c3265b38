//! Making a history that is fit to deliver out of a worker's tree and commits.

use std::collections::BTreeMap;

use anyhow::Context;

use super::{Author, Branch, private::Guard};
use crate::git::{Git, Oid, closing::without_closing, ids::GitPath, one_line};

/// More than anyone would review. Each costs a few processes.
const MAX_COMMITS_KEPT: usize = 500;
pub const TASK_TRAILER: &str = "Onit-Task: ";

/// What a worker has left.
pub struct Work<'w> {
    pub tree: Oid,
    /// Its `HEAD`, and what it was merging.
    pub parents: &'w [Oid],
    /// The commits of others that it was asked to merge.
    pub incoming: Option<&'w Oid>,
    /// The tip when its turn began.
    pub start: &'w Oid,
}

impl Author {
    pub fn trailers(&self) -> [String; 2] {
        [
            format!("{TASK_TRAILER}{}", one_line(self.task.as_str())),
            format!("Onit-Caller: {}", one_line(&self.caller)),
        ]
    }
}

impl Branch {
    /// A commit with the work's tree. The worker's own commits lead to it, if they can be pushed.
    pub(super) fn seal(
        &self,
        work: &Work<'_>,
        guard: &Guard<'_>,
        title: &str,
    ) -> anyhow::Result<Oid> {
        let floor = &self.state.floor;
        let kept = match self.is_in(floor, work.parents)? {
            true => self.keep_commits(work, guard)?,
            false => None,
        };
        let parents = match kept {
            Some(parents) => parents,
            None => self.squashed_parents(floor, work.parents, work.incoming)?,
        };
        match &parents[..] {
            [only] if self.at.git.tree_of(only)? == work.tree => Ok(only.clone()),
            all => self.commit(&work.tree, &Vec::from_iter(all), title),
        }
    }

    /// For one commit on top of `onto` that stands for all of `heads`. It still has what they took in.
    pub(super) fn squashed_parents(
        &self,
        onto: &Oid,
        heads: &[Oid],
        incoming: Option<&Oid>,
    ) -> anyhow::Result<Vec<Oid>> {
        let mut taken = Vec::new();
        if let Some(incoming) = incoming
            && self.is_in(incoming, heads)?
        {
            taken.push(incoming.clone());
        }
        for head in heads {
            taken.extend(self.at.git.merge_base(head, &self.state.base)?);
        }
        let mut parents = vec![onto.clone()];
        for commit in taken {
            if !self.is_in(&commit, &parents)? {
                parents.push(commit);
            }
        }
        Ok(parents)
    }

    /// A commit of onit's, which names its task and its caller.
    pub(super) fn commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        subject: &str,
    ) -> anyhow::Result<Oid> {
        let message = format!("{subject}\n\n{}\n", self.state.author.trailers().join("\n"));
        self.write_commit(
            &self.at.git.as_onit("AUTHOR"),
            tree,
            parents,
            message.into(),
        )
    }

    /// The files that the worker may have put together from two sides of a conflict, and committed.
    pub(super) fn merged_by_hand(&self, work: &Work<'_>) -> anyhow::Result<Vec<GitPath>> {
        let git = &self.at.git;
        if work.parents == [work.start.clone()] {
            return Ok(Vec::new());
        }
        if !self.is_in(work.start, work.parents)? {
            return Ok(git
                .changes(work.start, &work.tree)?
                .into_iter()
                .map(|it| it.path)
                .collect());
        }
        let merges = self.own_commits(work, &["--merges"])?;
        let list = [
            "diff-tree",
            "--stdin",
            "-r",
            "-c",
            "-z",
            "--name-only",
            "--no-commit-id",
        ];
        Ok(GitPath::all_in(
            &git.call(&list)
                .lines(merges.iter().map(|it| &**it))
                .bytes()?,
        ))
    }

    /// The work's parents, once each commit before them is fit to push. `None` if one cannot be.
    fn keep_commits(&self, work: &Work<'_>, guard: &Guard<'_>) -> anyhow::Result<Option<Vec<Oid>>> {
        let own = self.own_commits(work, &[])?;
        if own.len() > MAX_COMMITS_KEPT {
            return Ok(None);
        }
        let mut rewritten = BTreeMap::new();
        for id in own {
            let raw = self.at.git.call(&["cat-file", "commit", &id]).bytes()?;
            let commit = Commit::parse(&raw).context("a commit cannot be read")?;
            match commit.parents.first() {
                Some(parent) if guard.offenders(parent, &commit.tree)?.is_empty() => {}
                _ => return Ok(None),
            }
            let parents: Vec<_> = commit
                .parents
                .iter()
                .map(|it| rewritten.get(it).unwrap_or(it))
                .collect();
            let is_signed = commit.is_signed || !self.at.served.settings.signs_commits();
            if !(is_signed
                && self.is_attributed(commit.message)
                && self.harmless(commit.message).is_none()
                && parents.iter().copied().eq(&commit.parents))
            {
                let new = self.rewrite(&commit, &parents)?;
                rewritten.insert(id, new);
            }
        }
        Ok(Some(
            work.parents
                .iter()
                .map(|it| rewritten.get(it).unwrap_or(it).clone())
                .collect(),
        ))
    }

    /// Oldest first. Those of the store are the operator's.
    fn own_commits(&self, work: &Work<'_>, options: &[&str]) -> anyhow::Result<Vec<Oid>> {
        if work.parents == [self.state.floor.clone()] {
            return Ok(Vec::new());
        }
        let mut list = [&["rev-list", "--reverse", "--topo-order"], options].concat();
        list.extend(work.parents.iter().map(|it| &**it));
        list.extend([
            "--not",
            &self.state.floor,
            &self.state.base,
            "--alternate-refs",
        ]);
        list.extend(work.incoming.map(|it| &**it));
        self.at.git.call(&list).oids()
    }

    /// An earlier task of the conversation may have made it.
    fn is_attributed(&self, message: &[u8]) -> bool {
        let ([_, caller], message) = (
            self.state.author.trailers(),
            String::from_utf8_lossy(message),
        );
        message.lines().any(|line| line == caller)
            && message.lines().any(|line| line.starts_with(TASK_TRAILER))
    }

    fn rewrite(&self, commit: &Commit<'_>, parents: &[&Oid]) -> anyhow::Result<Oid> {
        let (git, mut message) = (&self.at.git, commit.message.to_vec());
        if !self.is_attributed(&message) {
            let [task, caller] = self.state.author.trailers();
            let add = [
                "interpret-trailers",
                "--no-divider",
                "--if-exists=replace",
                "--trailer",
                &task,
                "--trailer",
                &caller,
            ];
            message = git
                .call(&add)
                .input([message.trim_ascii_end(), b"\n"].concat())
                .bytes()?;
        }
        let [name, email, date] = &commit.author;
        let git = match name.is_empty() {
            true => git.as_onit("AUTHOR"),
            false => git
                .with("GIT_AUTHOR_NAME", name)
                .with("GIT_AUTHOR_EMAIL", email),
        };
        self.write_commit(
            &git.with("GIT_AUTHOR_DATE", format!("@{date}")),
            &commit.tree,
            parents,
            message,
        )
    }

    /// A forge takes a signature for good only if the committer is its key's owner.
    fn write_commit(
        &self,
        git: &Git,
        tree: &Oid,
        parents: &[&Oid],
        message: Vec<u8>,
    ) -> anyhow::Result<Oid> {
        let (git, signing) = match self.at.served.settings.signs_commits() {
            true => (git.clone(), "--gpg-sign"),
            false => (git.as_onit("COMMITTER"), "--no-gpg-sign"),
        };
        let mut create = vec!["commit-tree", signing, tree];
        create.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        git.call(&create)
            .input(self.harmless(&message).unwrap_or(message))
            .oid()
    }

    /// `None` if it is so already. On a forge, only the issue that has asked for the work may be closed by it.
    fn harmless(&self, message: &[u8]) -> Option<Vec<u8>> {
        self.at.place.forge_url.as_ref()?;
        let message = String::from_utf8_lossy(message);
        Some(without_closing(&message))
            .filter(|it| *it != message)
            .map(Into::into)
    }

    fn is_in(&self, commit: &Oid, heads: &[Oid]) -> anyhow::Result<bool> {
        let mut answers = heads
            .iter()
            .map(|head| self.at.git.is_ancestor(commit, head));
        answers
            .find(|answer| !matches!(answer, Ok(false)))
            .unwrap_or(Ok(false))
    }
}

struct Commit<'c> {
    tree: Oid,
    parents: Vec<Oid>,
    /// The name, the address and the date.
    author: [String; 3],
    is_signed: bool,
    message: &'c [u8],
}

impl<'c> Commit<'c> {
    fn parse(raw: &'c [u8]) -> Option<Self> {
        let end = memchr::memmem::find(raw, b"\n\n").unwrap_or(raw.len());
        let headers = String::from_utf8_lossy(&raw[..end]);
        let all = |name: &'static str| {
            headers
                .lines()
                .filter_map(move |line| line.strip_prefix(name))
        };
        let (name, rest) = all("author ").next()?.split_once('<')?;
        let (email, date) = rest.split_once("> ")?;
        Some(Self {
            tree: Oid::parse(all("tree ").next()?).ok()?,
            parents: all("parent ")
                .map(|it| Oid::parse(it).ok())
                .collect::<Option<_>>()?,
            author: [name.trim(), email, date].map(Into::into),
            is_signed: all("gpgsig").next().is_some(),
            message: raw.get(end + 2..).unwrap_or_default(),
        })
    }
}
