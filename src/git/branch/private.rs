//! Keeping what `copy` and `setup` have brought out of the branch, under any name.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use onit_actors::model::Omission;

use super::Branch;
use crate::git::{Oid, folders::files_in, ids::GitPath, snapshot::Findings, tree::Changed};

/// Secrets are few and small. Whatever `copy` brings beyond that is a dependency.
const MAX_SECRETS: usize = 200;
const MAX_SECRET_BYTES: u64 = 1 << 20;
/// Many a file is that short by chance.
const MIN_SECRET_BYTES: usize = 8;

type Lines = BTreeSet<Vec<u8>>;

pub struct Guard<'g> {
    branch: &'g Branch,
    findings: &'g Findings,
    /// Of each copied file, as the served folder has it.
    secrets: Vec<Lines>,
}

impl Branch {
    pub(super) fn guard<'g>(&'g self, findings: &'g Findings) -> Guard<'g> {
        let place = &self.at.place;
        let copied = place
            .config
            .copy
            .iter()
            .flat_map(|path| fs::canonicalize(place.served.join(path)));
        let is_secret = |path: &_| {
            fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_SECRET_BYTES)
        };
        let files = copied
            .map(|path| files_in(&path, &|_| false))
            .filter(|files| files.len() <= MAX_SECRETS);
        let secrets = files
            .flatten()
            .filter(is_secret)
            .flat_map(fs::read)
            .map(|bytes| lines_of(&bytes));
        Guard {
            branch: self,
            findings,
            secrets: secrets
                .filter(|lines| weight(lines) >= MIN_SECRET_BYTES)
                .collect(),
        }
    }

    /// Those of these changes whose result the base does not have too.
    pub(super) fn not_from_base<'c>(
        &self,
        mut changes: Vec<&'c Changed>,
    ) -> anyhow::Result<Vec<&'c Changed>> {
        if !changes.is_empty() {
            let empty = self
                .at
                .git
                .call(&["hash-object", "-t", "tree", "--stdin"])
                .oid()?;
            let in_base: BTreeMap<_, _> = self
                .at
                .git
                .changes(&empty, &self.state.base)?
                .into_iter()
                .map(|it| (it.path, it.new))
                .collect();
            changes.retain(|it| in_base.get(&it.path) != Some(&it.new));
        }
        Ok(changes)
    }
}

impl Guard<'_> {
    /// The tree with all that must stay out put back as it was, and what that is.
    pub fn clean(&self, tree: &Oid) -> anyhow::Result<(Oid, Vec<(GitPath, Omission)>)> {
        let offenders = self.offenders(&self.branch.state.floor, tree)?;
        let undone = offenders
            .iter()
            .map(|(change, _)| (&change.path, &change.old));
        let tree = self.branch.at.git.edit_tree(tree, undone)?;
        let named = |(change, reason): (Changed, _)| {
            (
                self.findings
                    .private_root(&change.path)
                    .cloned()
                    .unwrap_or(change.path),
                reason,
            )
        };
        Ok((tree, offenders.into_iter().map(named).collect()))
    }

    pub fn offenders(&self, old: &Oid, new: &Oid) -> anyhow::Result<Vec<(Changed, Omission)>> {
        let findings = self.findings;
        if findings.private.is_empty() && findings.withheld.is_empty() && self.secrets.is_empty() {
            return Ok(Vec::new());
        }
        let changes = self.branch.at.git.changes(old, new)?;
        let copies = self.near_copies(&changes)?;
        let reason = |change: &Changed| {
            let is_added = change.old.object.is_null();
            if findings.withheld.contains(&change.path) {
                Some(Omission::Submodule)
            } else if is_added && findings.private_root(&change.path).is_some() {
                Some(Omission::Private)
            } else {
                copies
                    .contains(&change.path)
                    .then_some(Omission::CopyOfPrivate)
            }
        };
        let offenders = self
            .branch
            .not_from_base(changes.iter().filter(|it| reason(it).is_some()).collect())?;
        Ok(offenders
            .into_iter()
            .filter_map(|change| Some((change.clone(), reason(change)?)))
            .collect())
    }

    /// The files that have gained at least half of a copied file, by the weight of its lines.
    fn near_copies(&self, changes: &[Changed]) -> anyhow::Result<BTreeSet<GitPath>> {
        if self.secrets.is_empty() {
            return Ok(BTreeSet::new());
        }
        let is_secret = |line: &Vec<u8>| self.secrets.iter().any(|secret| secret.contains(line));
        let mut shared: BTreeMap<Oid, Lines> = BTreeMap::new();
        let blobs = changes
            .iter()
            .flat_map(|it| [it.old.blob(), it.new.blob()])
            .flatten();
        self.branch
            .at
            .git
            .read_small(blobs, 2 * MAX_SECRET_BYTES, |blob, bytes| {
                shared.insert(
                    blob.clone(),
                    lines_of(bytes).into_iter().filter(is_secret).collect(),
                );
            })?;
        let (none, mut copies) = (Lines::new(), BTreeSet::new());
        for change in changes {
            let [old, new] =
                [&change.old, &change.new].map(|side| shared.get(&side.object).unwrap_or(&none));
            let gained = new - old;
            if self
                .secrets
                .iter()
                .any(|secret| 2 * weight(&(secret & &gained)) >= weight(secret))
            {
                copies.insert(change.path.clone());
            }
        }
        Ok(copies)
    }
}

/// Comments are left out, since an example file shares them.
fn lines_of(bytes: &[u8]) -> Lines {
    let lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with(b"#"))
        .map(Into::into)
        .collect()
}

fn weight(lines: &Lines) -> usize {
    lines.iter().map(Vec::len).sum()
}
