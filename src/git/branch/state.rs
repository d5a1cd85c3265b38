//! What is known of a conversation's branch. One file has it all, so each step changes it whole or not at all.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use onit_actors::model::{LeftOut, TaskId, TaskRef};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::git::{
    Oid, Place,
    folders::read_json,
    ids::GitPath,
    worktree::{Position, Seen},
};

#[derive(Serialize, Deserialize)]
pub struct State {
    /// As its last turn had it, for when its agent is gone.
    pub place: Place,
    pub author: Author,
    pub used_at: SystemTime,
    /// Its name in the worktree, and on the remote.
    pub branch: String,
    /// What the caller asked it to start from.
    pub from: Option<String>,
    /// Whether a worker has ever run on it.
    pub has_run: bool,

    /// As last fetched.
    pub base: Oid,
    /// The full name of the base's ref.
    pub base_ref: Option<String>,
    /// Its name on its remote, if it is a remote's branch.
    pub base_branch: Option<String>,
    /// The latest commit of the base that the tip has.
    pub fork: Option<Oid>,
    pub start: Oid,
    /// It has all the work that is saved.
    pub tip: Oid,
    /// Others may have this commit, so it stays in the history.
    pub floor: Oid,
    /// Where the remote's branch was last seen.
    pub remote: Option<Oid>,
    /// Where the served repository's branch was last seen.
    pub shown: Option<Oid>,
    /// The delegator's commit that it last started from.
    pub handed: Option<Oid>,

    /// The tip when a task last completed.
    pub settled: Oid,
    /// That, with all that has come from others since. The patch starts here.
    pub patch_base: Oid,
    /// The turns since then that have changed anything, oldest first.
    pub edits: Vec<Edit>,
    /// The task whose last turn would complete it. Whether it did is known only later.
    pub offered: Option<TaskId>,

    pub turn: Option<OpenTurn>,
    pub seen: Option<Seen>,
    pub left_out: Vec<LeftOut>,
    pub conflict: Option<Conflict>,
}

/// Whose work a commit is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Author {
    pub task: TaskId,
    pub caller: String,
}

/// A turn whose end is not saved yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenTurn {
    pub id: Uuid,
    /// The tip when it began.
    pub start: Oid,
    /// `None` if no task asked for it.
    pub task: Option<TaskId>,
}

#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub task: TaskId,
    pub before: Oid,
    pub after: Oid,
}

/// A merge that is unfinished. None of it is on the branch.
#[derive(Default, Serialize, Deserialize)]
pub struct Conflict {
    pub paths: BTreeSet<GitPath>,
    /// What others have added to the branch, if that is what conflicts.
    pub incoming: Option<Incoming>,
    /// Where a worker has left it.
    pub resume: Option<Position>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Incoming {
    pub source: Source,
    pub from: Oid,
    pub to: Oid,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Remote,
    Served,
}

/// What has become of the tasks that a [`Summary`] names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fates {
    pub is_offer_taken: bool,
    pub discarded: BTreeSet<TaskId>,
}

/// What onit needs to know before it takes a step.
pub struct Summary {
    pub place: Place,
    pub branch: String,
    pub base_branch: Option<String>,
    pub idle_for: Duration,
    /// The task whose turn is not saved yet.
    pub at_work: Option<TaskId>,
    pub offered: Option<TaskId>,
    /// The tasks whose work could still be discarded.
    pub editors: BTreeSet<TaskId>,
}

impl State {
    pub fn file(place: &Place) -> PathBuf {
        place.branch_folder().join("state.json")
    }

    pub fn new(
        place: &Place,
        start: Oid,
        (base, base_ref): (Oid, Option<String>),
        fork: Option<Oid>,
    ) -> Self {
        Self {
            place: place.clone(),
            author: Author::default(),
            used_at: SystemTime::now(),
            branch: place.name.branch(),
            from: None,
            has_run: false,
            base,
            base_ref,
            base_branch: None,
            fork,

            tip: start.clone(),
            floor: start.clone(),
            settled: start.clone(),
            patch_base: start.clone(),
            start,
            remote: None,
            shown: None,
            handed: None,
            edits: Vec::new(),
            offered: None,
            turn: None,
            seen: None,
            left_out: Vec::new(),
            conflict: None,
        }
    }

    pub fn last_seen(&mut self, source: Source) -> &mut Option<Oid> {
        match source {
            Source::Remote => &mut self.remote,
            Source::Served => &mut self.shown,
        }
    }

    /// From now on the patch starts at the tip.
    pub fn settle(&mut self) {
        (self.settled, self.patch_base, self.floor) =
            (self.tip.clone(), self.tip.clone(), self.tip.clone());
        self.edits.clear();
    }

    pub fn conflicts(&self) -> Vec<String> {
        let paths = self.conflict.iter().flat_map(|conflict| &conflict.paths);
        paths.map(GitPath::to_string).collect()
    }
}

impl Author {
    pub fn of(task: &TaskRef) -> Self {
        Self {
            task: task.id.clone(),
            caller: task.caller.handle.clone(),
        }
    }
}

impl Summary {
    /// `None` if the conversation has no repository yet.
    pub fn read(place: &Place) -> anyhow::Result<Option<Self>> {
        let Some(state) = read_json::<State>(&State::file(place))? else {
            return Ok(None);
        };
        // A file that is added by hand counts as use too.
        let touched = fs::metadata(place.worktree().folder).and_then(|folder| folder.modified());
        Ok(Some(Self {
            idle_for: touched
                .map_or(state.used_at, |at| at.max(state.used_at))
                .elapsed()
                .unwrap_or_default(),
            place: state.place,
            at_work: state.turn.and_then(|it| it.task),
            offered: state.offered,
            editors: state.edits.into_iter().map(|edit| edit.task).collect(),
            branch: state.branch,
            base_branch: state.base_branch,
        }))
    }
}
