//! Comparing, editing and merging trees, with no checkout.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use tempfile::TempDir;

use super::{
    Git, Oid,
    ids::{GitPath, fields},
};

const SUBMODULE_MODE: &str = "160000";

/// One side of a change.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub mode: String,
    pub object: Oid,
}

#[derive(Clone)]
pub struct Changed {
    pub path: GitPath,
    pub old: Entry,
    pub new: Entry,
}

pub struct Merged {
    /// It has git's markers in the files that conflict.
    pub tree: Oid,
    pub conflicts: Vec<GitPath>,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }

    /// `None` for a submodule, and for the missing side of a change.
    pub fn blob(&self) -> Option<&Oid> {
        Some(&self.object).filter(|object| !object.is_null() && !self.is_submodule())
    }
}

impl Git {
    /// Either side may be a commit or a tree.
    pub(super) fn changes(&self, old: &Oid, new: &Oid) -> anyhow::Result<Vec<Changed>> {
        let compare = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
            old,
            new,
        ];
        let listing = self.call(&compare).bytes()?;
        let all: Vec<_> = fields(&listing).collect();
        let parse = |[about, path]: &[&[u8]; 2]| {
            // It is `:MODE MODE OBJECT OBJECT STATUS`, with the old mode and object first.
            let words: Vec<_> = str::from_utf8(about)
                .ok()?
                .strip_prefix(':')?
                .split(' ')
                .collect();
            let side = |index: usize| {
                let object = Oid::parse(words.get(index + 2)?).ok()?;
                Some(Entry {
                    mode: words[index].into(),
                    object,
                })
            };
            Some(Changed {
                path: GitPath::from_bytes(path),
                old: side(0)?,
                new: side(1)?,
            })
        };
        let changes: Option<_> = all.as_chunks().0.iter().map(parse).collect();
        changes.context("git diff-tree printed something else")
    }

    /// The same git with an index of its own, which lasts as long as the folder.
    pub fn with_new_index(&self) -> anyhow::Result<(Self, TempDir)> {
        let folder = tempfile::tempdir()?;
        Ok((
            self.with("GIT_INDEX_FILE", folder.path().join("index")),
            folder,
        ))
    }

    /// The tree with these entries. A missing one takes its path out.
    pub(super) fn edit_tree<'e>(
        &self,
        tree: &Oid,
        entries: impl IntoIterator<Item = (&'e GitPath, &'e Entry)>,
    ) -> anyhow::Result<Oid> {
        let line = |(path, Entry { mode, object }): (&GitPath, &Entry)| {
            [
                format!("{mode} {object}\t").as_bytes(),
                path.as_bytes(),
                b"\0",
            ]
            .concat()
        };
        let lines: Vec<u8> = entries.into_iter().flat_map(line).collect();
        if lines.is_empty() {
            return Ok(tree.clone());
        }
        let (git, _index) = self.with_new_index()?;
        git.run(&["read-tree", tree])?;
        git.call(&["update-index", "--replace", "-z", "--index-info"])
            .input(lines)
            .bytes()?;
        git.call(&["write-tree"]).oid()
    }

    /// A commit for onit's own use, which is never delivered.
    pub(super) fn scratch_commit(&self, tree: &Oid, parents: &[&Oid]) -> anyhow::Result<Oid> {
        let tree = format!("{tree}^{{tree}}");
        let mut create = vec!["commit-tree", "--no-gpg-sign", "-m", "Snapshot", &tree];
        create.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.as_onit("AUTHOR")
            .as_onit("COMMITTER")
            .call(&create)
            .oid()
    }

    /// Puts what has changed from `base` to `theirs` into `ours`. Each may be a commit or a tree.
    pub(super) fn merge(&self, base: &Oid, ours: &Oid, theirs: &Oid) -> anyhow::Result<Merged> {
        // `--merge-base` would do, but needs git 2.40.
        let base = self.scratch_commit(base, &[])?;
        self.merge_commits(
            &self.scratch_commit(ours, &[&base])?,
            &self.scratch_commit(theirs, &[&base])?,
        )
    }

    pub(super) fn merge_commits(&self, ours: &Oid, theirs: &Oid) -> anyhow::Result<Merged> {
        let merge = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            "--allow-unrelated-histories",
            ours,
            theirs,
        ];
        // It exits with 1 for a conflict too, and then still prints the tree.
        let output = self.call(&merge).output()?;
        let mut printed = fields(&output.stdout);
        let tree = printed
            .next()
            .filter(|_| matches!(output.status.code(), Some(0 | 1)));
        let tree = tree.ok_or_else(|| output.error("git merge-tree"))?;
        Ok(Merged {
            tree: Oid::parse(&String::from_utf8_lossy(tree))?,
            conflicts: printed.map(GitPath::from_bytes).collect(),
        })
    }

    /// The same as [`merge`](Self::merge), with our side of each file that conflicts.
    pub(super) fn merge_preferring_ours(
        &self,
        base: &Oid,
        ours: &Oid,
        theirs: &Oid,
    ) -> anyhow::Result<Oid> {
        let Merged { tree, conflicts } = self.merge(base, ours, theirs)?;
        let (conflicts, changes) = (BTreeSet::from_iter(conflicts), self.changes(ours, &tree)?);
        let undone = changes.iter().filter(|it| conflicts.contains(&it.path));
        self.edit_tree(&tree, undone.map(|it| (&it.path, &it.old)))
    }

    /// The sizes of those objects that there are.
    pub(super) fn sizes<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o Oid>,
    ) -> anyhow::Result<BTreeMap<Oid, u64>> {
        let ask = self.call(&["cat-file", "--batch-check=%(objectname) %(objectsize)"]);
        let answer = ask
            .lines(objects.into_iter().map(|object| &**object))
            .text()?;
        let parse = |line: &str| {
            let (object, size) = line.split_once(' ')?;
            Some((Oid::parse(object).ok()?, size.parse().ok()?))
        };
        Ok(answer.lines().filter_map(parse).collect())
    }

    /// Shows `visit` each of those objects that is no larger than `max_bytes`.
    pub(super) fn read_small<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o Oid>,
        max_bytes: u64,
        mut visit: impl FnMut(&Oid, &[u8]),
    ) -> anyhow::Result<()> {
        const BYTES_AT_ONCE: u64 = 64 << 20;
        let small: Vec<_> = self
            .sizes(objects)?
            .into_iter()
            .filter(|(_, size)| *size <= max_bytes)
            .collect();
        for batch in small.chunks((BYTES_AT_ONCE / max_bytes).max(1) as usize) {
            // With an empty format, each object has only a line break before and after it.
            let read = self
                .call(&["cat-file", "--batch="])
                .lines(batch.iter().map(|(object, _)| &**object));
            let all = read.bytes()?;
            let mut rest = all.as_slice();
            for (object, size) in batch {
                let framed = rest
                    .split_off(..*size as usize + 2)
                    .context("git cat-file ended early")?;
                visit(object, &framed[1..framed.len() - 1]);
            }
        }
        Ok(())
    }
}
