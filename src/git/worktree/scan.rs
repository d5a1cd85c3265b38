//! Reading a worktree's files into a tree. The worker may be running, so its own index stays as it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::Path,
};

use onit_actors::model::Omission;
use tempfile::TempDir;

use super::{Opened, is_placeholder};
use crate::git::{
    Git, Oid,
    error::is_lasting,
    folders::{remove_all, unless_missing},
    ids::{GitPath, fields},
    snapshot::Findings,
};

pub struct Scan {
    pub tree: Oid,
    pub findings: Findings,
    /// Its index has that tree.
    pub git: Git,
    pub index_folder: TempDir,
}

/// What `git ls-files` says of the index and the files.
#[derive(Default)]
struct Listing {
    changed: BTreeSet<GitPath>,
    untracked: Vec<GitPath>,
    /// Untracked folders with a repository of their own.
    nested: Vec<GitPath>,
    submodules: BTreeMap<GitPath, Oid>,
    /// With the objects of each side.
    unmerged: BTreeMap<GitPath, Vec<Oid>>,
    resolved: BTreeSet<GitPath>,
    /// Marked `assume-unchanged` or `skip-worktree`.
    unwatched: Vec<GitPath>,
}

impl Opened {
    pub(super) fn scan(&self) -> anyhow::Result<Scan> {
        let (git, index_folder) = self.git.with_new_index()?;
        let (original, copy) = (
            self.at.git_folder().join("index"),
            index_folder.path().join("index"),
        );
        match unless_missing(fs::symlink_metadata(&original))?.filter(fs::Metadata::is_file) {
            Some(_) => copy_index(&original, &copy)?,
            None => drop(git.run(&["read-tree", &self.record.tree])?),
        }
        let mut listing = match list(&git) {
            // The worker has damaged its index. The files are the work.
            Err(error) if is_lasting(&error) && self.may_repair => {
                [original, copy].iter().try_for_each(|it| remove_all(it))?;
                git.run(&["read-tree", &self.record.tree])?;
                list(&git)?
            }
            other => other?,
        };
        listing.unwatched.retain(|path| self.is_file(path));
        if !listing.unwatched.is_empty() {
            update_index(&git, &["--no-assume-unchanged"], &listing.unwatched)?;
            update_index(&git, &["--no-skip-worktree"], &listing.unwatched)?;
            listing = list(&git)?;
        }
        let findings = self.stage(&git, listing)?;
        Ok(Scan {
            tree: git.call(&["write-tree"]).oid()?,
            findings,
            git,
            index_folder,
        })
    }

    fn stage(&self, git: &Git, listing: Listing) -> anyhow::Result<Findings> {
        let mut findings = Findings {
            private: self.record.private.clone(),
            suspects: &listing.resolved | &self.record.suspects,
            ..Findings::default()
        };
        let mut added = Vec::new();
        for path in listing.untracked.iter().chain(&listing.nested) {
            let file = self.at.folder.join(&**path);
            match findings.private_root(path).cloned() {
                Some(root) if self.record.is_touched(&file) => {
                    findings.left_out.push((root, Omission::Private))
                }
                Some(_) => {}
                None if file.is_dir() && !file.is_symlink() => {
                    findings.left_out.push((path.clone(), Omission::Repository))
                }
                None => added.extend((!is_placeholder(&file)).then_some(path)),
            }
        }
        let mut changed: BTreeSet<_> = listing
            .changed
            .iter()
            .chain(listing.unmerged.keys())
            .collect();
        for (path, commit) in &listing.submodules {
            if !listing.unmerged.contains_key(path) && self.at.folder.join(&**path).is_dir() {
                changed.remove(path);
                added.extend(
                    self.look_into_submodule(path, commit, &mut findings)?
                        .then_some(path),
                );
            }
        }
        let (present, gone): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| self.is_file(path));
        // First, since a folder or a link may have taken the place of what is gone.
        update_index(git, &["--force-remove"], gone)?;
        update_index(
            git,
            &["--add", "--replace"],
            present.into_iter().chain(added),
        )?;
        if !listing.unmerged.is_empty() {
            let staged = git.call(&["ls-files", "-z", "--stage"]).bytes()?;
            let is_one_side = |(_, object, path): &(&str, Oid, GitPath)| {
                listing
                    .unmerged
                    .get(path)
                    .is_some_and(|sides| sides.contains(object))
            };
            findings.unmerged.extend(
                fields(&staged)
                    .filter_map(parse_entry)
                    .filter(is_one_side)
                    .map(|(.., path)| path),
            );
            findings.unmerged.extend(
                listing
                    .unmerged
                    .keys()
                    .filter(|path| listing.submodules.contains_key(*path))
                    .cloned(),
            );
            findings.suspects.extend(listing.unmerged.into_keys());
        }
        Ok(findings)
    }

    /// Or a link. What lies beyond a link is not the worktree's.
    fn is_file(&self, path: &Path) -> bool {
        let found = fs::symlink_metadata(self.at.folder.join(path));
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| *it != Path::new(""));
        found.is_ok_and(|it| it.is_file() || it.is_symlink())
            && !folders.any(|it| self.at.folder.join(it).is_symlink())
    }
}

/// Git rereads a file that is as new as its index, so a copy must look no newer.
pub(super) fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    let written = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(written)
}

fn list(git: &Git) -> anyhow::Result<Listing> {
    let ask = [
        "ls-files",
        "-z",
        "-v",
        "--stage",
        "--resolve-undo",
        "--modified",
        "--others",
        "--exclude-standard",
    ];
    let (printed, mut listing) = (git.call(&ask).bytes()?, Listing::default());
    for (tag, line) in fields(&printed).filter_map(|line| Some((line[0], line.get(2..)?))) {
        match tag {
            b'?' if line.ends_with(b"/") => listing.nested.push(GitPath::from_bytes(line)),
            b'?' => listing.untracked.push(GitPath::from_bytes(line)),
            // Nearly all are plain files of which there is nothing to say.
            b'H' if !line.starts_with(b"160000") => {}
            _ => listing.add(tag, line),
        }
    }
    Ok(listing)
}

impl Listing {
    fn add(&mut self, tag: u8, line: &[u8]) {
        let Some((mode, object, path)) = parse_entry(line) else {
            return;
        };
        if mode == "160000" && tag != b'U' {
            self.submodules.insert(path.clone(), object.clone());
        }
        match tag {
            b'H' => {}
            b'C' => drop(self.changed.insert(path)),
            b'M' => self.unmerged.entry(path).or_default().push(object),
            b'U' => drop(self.resolved.insert(path)),
            _ => self.unwatched.push(path),
        }
    }
}

/// It is `MODE OBJECT STAGE<tab>PATH`.
pub(super) fn parse_entry(line: &[u8]) -> Option<(&str, Oid, GitPath)> {
    let (about, path) = line.split_at(memchr::memchr(b'\t', line)?);
    let mut words = str::from_utf8(about).ok()?.split(' ');
    Some((
        words.next()?,
        Oid::parse(words.next()?).ok()?,
        GitPath::from_bytes(&path[1..]),
    ))
}

fn update_index<'p>(
    git: &Git,
    options: &[&str],
    paths: impl IntoIterator<Item = &'p GitPath>,
) -> anyhow::Result<()> {
    let paths = GitPath::join_all(paths);
    if !paths.is_empty() {
        git.call(&[&["update-index"], options, &["-z", "--stdin"]].concat())
            .input(paths)
            .bytes()?;
    }
    Ok(())
}
