//! Git LFS keeps a pointer in git, and the file's content in a folder beside git's objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::ensure;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Git, Oid, folders::files_in};

/// By its specification.
const MAX_POINTER_BYTES: u64 = 1024;

pub fn is_installed() -> bool {
    which::which("git-lfs").is_ok()
}

/// Where a repository keeps the content with this hash.
pub fn file_of(repository: &Path, content: &Oid) -> PathBuf {
    let steps = ["lfs", "objects", &content[..2], &content[2..4], content];
    repository.join(PathBuf::from_iter(steps))
}

/// The contents that a repository has of its own.
pub fn contents_in(repository: &Path) -> BTreeSet<Oid> {
    let files = files_in(&repository.join("lfs/objects"), &|_| false);
    files
        .iter()
        .filter_map(|file| Oid::parse(file.file_name()?.to_str()?).ok())
        .collect()
}

/// The contents that a checkout of this commit needs.
pub fn contents_of(git: &Git, commit: &Oid) -> anyhow::Result<BTreeSet<Oid>> {
    let search = [
        "grep",
        "--quiet",
        "--fixed-strings",
        "filter=lfs",
        commit,
        "--",
        ":(glob)**/.gitattributes",
    ];
    if git.call(&search).answer()?.is_none() {
        return Ok(BTreeSet::new());
    }
    let listed = git.run(&["lfs", "ls-files", "--long", commit])?;
    listed
        .lines()
        .filter_map(|line| line.split(' ').next())
        .map(Oid::parse)
        .collect()
}

/// The content that each of these objects points to, for those that are pointers.
pub fn pointers<'o>(
    git: &Git,
    objects: impl IntoIterator<Item = &'o Oid>,
) -> anyhow::Result<BTreeMap<Oid, Oid>> {
    let content_of = |bytes: &[u8]| {
        let text = str::from_utf8(bytes)
            .ok()?
            .strip_prefix("version https://git-lfs.")?;
        Oid::parse(
            text.lines()
                .find_map(|line| line.strip_prefix("oid sha256:"))?,
        )
        .ok()
    };
    let mut found = BTreeMap::new();
    git.read_small(objects, MAX_POINTER_BYTES, |object, bytes| {
        found.extend(content_of(bytes).map(|content| (object.clone(), content)));
    })?;
    Ok(found)
}

/// Gives a repository a copy of this content, if that is what its hash says.
pub fn keep(repository: &Path, content: &Oid, mut source: impl Read) -> anyhow::Result<()> {
    let file = file_of(repository, content);
    fs::create_dir_all(file.parent().unwrap_or(repository))?;
    let mut draft = NamedTempFile::new()?;
    io::copy(&mut source, &mut draft)?;
    let (mut written, mut hash, mut piece) = (File::open(&draft)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = written.read(&mut piece)? {
        hash.update(&piece[..length]);
    }
    ensure!(
        hex::encode(hash.finalize()) == **content,
        "the LFS object {content} is damaged"
    );
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}
