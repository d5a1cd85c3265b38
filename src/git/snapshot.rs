//! A worktree's files as they stand, on their way to the conversation's branch.
//!
//! The file is a line of JSON, the LFS contents that this lists, and a pack. A worker may have
//! written any of it.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::Path,
};

use anyhow::Context;
use onit_actors::model::{Omission, WorkError};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use uuid::Uuid;

use super::{
    Git, Oid, classify,
    error::refusal,
    folders::{create_private, unless_missing},
    ids::GitPath,
    lfs, one_line,
};

const MAX_HEADER_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The turn that the worktree was last brought up to date for. A released onit's had no id.
    pub turn: Option<Uuid>,
    /// It has the files. Its parents are `HEAD`, and what is being merged into that.
    pub commit: Oid,
    #[serde(flatten)]
    pub findings: Findings,
    /// With their sizes.
    pub lfs: Vec<(Oid, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// The parent is then where the rebase began.
    pub is_rebasing: bool,
    /// The worktree's tree, if the worker has only gone to look at another commit.
    pub checked_out: Option<Oid>,
    /// Git shows a conflict in these, and they hold one side of it.
    pub unmerged: BTreeSet<GitPath>,
    /// These have had a conflict, and may still hold its markers.
    pub suspects: BTreeSet<GitPath>,
    /// What `copy` and `setup` have added.
    pub private: BTreeSet<GitPath>,
    pub left_out: Vec<(GitPath, Omission)>,
    /// The submodules whose commit exists in this worktree alone.
    pub withheld: BTreeSet<GitPath>,
}

pub struct Snapshot {
    pub header: Header,
    rest: File,
}

impl Header {
    pub fn write(&self, file: &mut impl Write) -> anyhow::Result<()> {
        Ok(file.write_all(&[serde_json::to_vec(self)?, b"\n".into()].concat())?)
    }
}

impl Findings {
    /// What `copy` or `setup` has added, if this is that or lies in it.
    pub fn private_root(&self, path: &Path) -> Option<&GitPath> {
        path.ancestors().find_map(|it| self.private.get(it))
    }
}

impl Snapshot {
    pub fn open(file: &Path) -> anyhow::Result<Option<Self>> {
        let Some(mut rest) = unless_missing(File::open(file))? else {
            return Ok(None);
        };
        let mut line = Vec::new();
        BufReader::new((&rest).take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line)?;
        rest.seek(SeekFrom::Start(line.len() as u64))?;
        let header = serde_json::from_slice(&line).context("the snapshot cannot be read")?;
        Ok(Some(Self { header, rest }))
    }

    /// Checks its objects as a server checks a push, and gives them to the repository in `folder`.
    pub fn import(mut self, git: &Git, folder: &Path) -> anyhow::Result<Header> {
        for (content, size) in &self.header.lfs {
            lfs::keep(folder, content, (&self.rest).take(*size))?;
        }
        if self.rest.stream_position()? < self.rest.metadata()?.len() {
            git.call(&["index-pack", "--stdin", "--strict", "--fix-thin"])
                .reading(self.rest)
                .bytes()
                .map_err(|error| match classify(&error) {
                    WorkError::Failed(words) if words.contains("fsck error") => refusal(format!(
                        "The work has something that git refuses to share: {}.",
                        one_line(&words)
                    )),
                    _ => error,
                })?;
        }
        Ok(self.header)
    }
}

/// Stores what a pod has sent as `file`. With a `head` that is a bundle, as in protocol version 1.
pub fn keep_snapshot(sent: Option<File>, head: Option<Oid>, file: &Path) -> anyhow::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    let is_bundle = head.is_some();
    if let Some(commit) = head {
        Header {
            turn: None,
            commit,
            findings: Findings::default(),
            lfs: Vec::new(),
        }
        .write(&mut draft)?;
    }
    if let Some(mut sent) = sent {
        sent.rewind()?;
        if is_bundle {
            skip_to_pack(&mut sent)?;
        }
        io::copy(&mut sent, &mut draft)?;
    }
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// Reads a bundle as far as its pack, and gives the commits that this builds on.
pub fn skip_to_pack(bundle: &mut File) -> io::Result<Vec<Oid>> {
    let (mut reader, mut needed) = (BufReader::new(&*bundle), Vec::new());
    for line in (&mut reader)
        .split(b'\n')
        .take_while(|line| !line.as_ref().is_ok_and(Vec::is_empty))
    {
        let line = String::from_utf8_lossy(&line?).into_owned();
        needed.extend(
            line.strip_prefix('-')
                .and_then(|it| Oid::parse(it.split(' ').next()?).ok()),
        );
    }
    let start_of_pack = reader.stream_position()?;
    bundle.seek(SeekFrom::Start(start_of_pack))?;
    Ok(needed)
}
