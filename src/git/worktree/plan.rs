//! What a conversation's branch tells its worktree before a turn.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    base::os_path,
    git::{Oid, served::Refs},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The turn's snapshots carry it.
    pub turn: Uuid,
    pub branch: String,
    pub position: Position,
    /// A worker has left a merge unfinished there. A worktree that has it still stays as it is.
    pub resumes: bool,
    pub seen: Option<Seen>,
    pub base: Oid,
    /// The latest commit of the base that the branch has. No worker and no caller wrote it.
    pub fork: Oid,
    /// The served repository's branches and tags, and the base as it was just fetched.
    pub refs: Refs,
    /// From the top of the repository to where the worker runs.
    #[serde(with = "os_path")]
    pub subfolder: PathBuf,
    /// For the worker's own commits.
    pub trailers: [String; 2],
    pub rules: Rules,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub head: Oid,
    /// What is being merged into it.
    pub merge: Option<Oid>,
    /// The tree of the files, if a worker has edited them since.
    pub files: Option<Oid>,
}

/// The last snapshot that the branch has taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub turn: Uuid,
    pub tree: Oid,
}

/// How the served repository treats files. Each text is that of one of git's files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    pub format: String,
    pub settings: String,
    pub remotes: Vec<String>,
    pub ignored: String,
    /// The operator's, which the repository's `.gitattributes` override.
    pub attributes: String,
    /// Those of `info/attributes`, which override them.
    pub own_attributes: String,
    /// What the worker's git ignores in its folder, and onit's does not.
    #[serde(default)]
    pub placeholders: Vec<String>,
}
