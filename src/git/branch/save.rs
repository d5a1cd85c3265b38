//! Putting a worktree's snapshot on the branch.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use onit_actors::model::{Change, Handover, LeftOut, Omission, TaskId};
use serde::{Deserialize, Serialize};

use super::{
    Branch,
    patch::{PatchFile, diff},
    seal::Work,
    state::{Conflict, Edit, Fates, OpenTurn},
};
use crate::git::{
    Oid, Place,
    error::refusal,
    folders::remove_all,
    helper::Step,
    ids::GitPath,
    snapshot::{Findings, Snapshot},
    worktree::{Position, Seen},
};

/// A small part of any model's window. The peer can ask git for the rest.
const MAX_DIFF_BYTES: u64 = 64 << 10;
/// A larger file is no text that a merge has marked.
const MAX_MARKED_BYTES: u64 = 16 << 20;

/// At the end of a turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct Save {
    pub place: Place,
    /// The subject of a commit for what the worker has not committed.
    pub title: String,
    /// The task that completes with this, if all goes well.
    pub completes: Option<TaskId>,
    /// A worker has run, so its work must be there.
    pub needs_snapshot: bool,
    pub fates: Fates,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// It has no patch yet.
    pub change: Change,
    /// `None` without `git.patch`.
    pub patch: Option<PatchFile>,
    pub conflicts: Vec<String>,
    /// The paths that it touches, and may not.
    pub protected: Vec<String>,
}

/// During a turn, so that a peer can see the work so far.
#[derive(Serialize, Deserialize)]
pub struct HandOver {
    pub place: Place,
    pub title: String,
    /// Where the work starts, if it came from another agent.
    pub inherited_base: Option<Oid>,
}

impl Step for Save {
    type Output = Saved;

    fn take(self) -> anyhow::Result<Saved> {
        let mut branch = Branch::open(self.place)?;
        let is_taken = branch.take_snapshot(&self.title)?;
        ensure!(
            is_taken || !self.needs_snapshot || branch.state.turn.is_none(),
            "the worktree is gone"
        );
        branch.drop_unjudged_history(&self.title)?;
        branch.close_turn();
        branch.apply_fates(&self.fates)?;
        branch.state.offered = self.completes;
        let is_shown = branch.show()?;
        branch.store_state()?;
        let (state, place) = (&branch.state, &branch.at.place);
        remove_all(&place.snapshot_file())?;
        if !is_shown
            && state.conflict.is_none()
            && place.config.push.is_none()
            && !place.config.patch
        {
            return Err(refusal(format!(
                "The operator has {} checked out, so the work cannot be put on it. The next task does that.",
                state.branch
            )));
        }
        let has_work = state.tip != state.settled;
        let changes = match state.patch_base == state.tip {
            true => Vec::new(),
            false => branch.at.git.changes(&state.patch_base, &state.tip)?,
        };
        Ok(Saved {
            protected: if has_work {
                branch.protected_paths(&changes)?
            } else {
                Vec::new()
            },
            change: Change {
                start: state.start.to_string(),
                base: state.patch_base.to_string(),
                head: state.tip.to_string(),
                branch: has_work.then(|| state.branch.clone()),
                pushed: state.remote.as_ref() == Some(&state.tip),
                left_out: state.left_out.clone(),
                patch: None,
                pull_request: None,
                // With hooks alone, an answer that changes nothing has no word on checks.
                checks: branch
                    .checks()
                    .filter(|_| has_work || !place.check.is_empty()),
                changed_tests: branch.changed_tests(&changes),
            },
            patch: place
                .config
                .patch
                .then(|| branch.write_patch(changes))
                .transpose()?,
            conflicts: state.conflicts(),
        })
    }
}

impl Step for HandOver {
    type Output = Handover;

    fn take(self) -> anyhow::Result<Handover> {
        let mut branch = Branch::open(self.place)?;
        branch.take_snapshot(&self.title)?;
        branch.show()?;
        branch.store_state()?;
        // Should the worktree vanish later, this must not pass for the turn's whole work.
        if !branch.at.place.in_pod {
            remove_all(&branch.at.place.snapshot_file())?;
        }
        let (git, state) = (&branch.at.git, &branch.state);
        if state.conflict.is_some() {
            return Err(refusal(format!(
                "finish the merge in {} first",
                state.conflicts().join(", ")
            )));
        }
        // The peer gets it from there, wherever the branch stands.
        branch
            .at
            .served
            .git
            .fetch(&branch.at.folder.to_string_lossy(), [&*state.tip])
            .bytes()?;
        let is_ahead = |fork: &&Oid| git.is_ancestor(&state.start, fork).unwrap_or(false);
        let base = self
            .inherited_base
            .as_ref()
            .or(state.fork.as_ref().filter(is_ahead))
            .unwrap_or(&state.start);
        let diff = diff(git, &[base, &state.tip], MAX_DIFF_BYTES)?;
        let end = if diff.len() as u64 > MAX_DIFF_BYTES {
            "\n(The rest is left out here.)\n"
        } else {
            ""
        };
        Ok(Handover {
            base: base.to_string(),
            head: state.tip.to_string(),
            diff: String::from_utf8_lossy(&diff).into_owned() + end,
        })
    }
}

impl Branch {
    /// `false` if there is none of the open turn.
    fn take_snapshot(&mut self, title: &str) -> anyhow::Result<bool> {
        let found = self
            .state
            .turn
            .clone()
            .zip(Snapshot::open(&self.at.place.snapshot_file())?);
        match found.filter(|(turn, snapshot)| snapshot.header.turn.is_none_or(|id| id == turn.id)) {
            Some((turn, snapshot)) => self.put_on_branch(snapshot, &turn, title).map(|()| true),
            None => Ok(false),
        }
    }

    /// Each snapshot of a turn takes the place of the one before.
    fn put_on_branch(
        &mut self,
        snapshot: Snapshot,
        turn: &OpenTurn,
        title: &str,
    ) -> anyhow::Result<()> {
        let git = &self.at.git;
        let header = snapshot.import(git, &self.at.folder)?;
        let parents = match header.turn {
            Some(_) => git
                .call(&["rev-parse", &format!("{}^@", header.commit)])
                .oids()?,
            None => vec![
                git.commit(&header.commit)?
                    .context("the snapshot names no commit")?,
            ],
        };
        let [head, merged @ ..] = &parents[..] else {
            bail!("the snapshot has no parent");
        };
        let (findings, guard) = (&header.findings, self.guard(&header.findings));
        let (tree, withheld) = guard.clean(&git.tree_of(&header.commit)?)?;
        let incoming = self
            .state
            .conflict
            .as_ref()
            .and_then(|it| it.incoming.clone());
        let work = Work {
            tree,
            parents: &parents,
            incoming: incoming.as_ref().map(|it| &it.to),
            start: &turn.start,
        };
        let unresolved = self.unresolved(&work, findings)?;
        let tip = match unresolved.is_empty() {
            true => Some(self.seal(&work, &guard, title)?),
            false => None,
        };
        let left_out = findings.left_out.iter().cloned().chain(withheld);
        self.state.left_out = LeftOut::list(
            left_out.map(|(path, reason): (GitPath, Omission)| (path.to_string(), reason)),
        );
        self.state.seen = Some(Seen {
            turn: turn.id,
            tree: findings.checked_out.clone().unwrap_or(work.tree.clone()),
        });
        self.state.has_run = true;
        let Some(tip) = tip else {
            let files = Some(work.tree).filter(|_| !findings.is_rebasing);
            let resume = Some(Position {
                head: head.clone(),
                merge: merged.first().cloned(),
                files,
            });
            self.state.conflict = Some(Conflict {
                paths: unresolved,
                incoming,
                resume,
            });
            return Ok(());
        };
        (self.state.tip, self.state.conflict) = (tip, None);
        self.leave_out_others_work(incoming)
    }

    fn close_turn(&mut self) {
        let state = &mut self.state;
        let turn = state.turn.take();
        if let Some((task, before)) = turn.and_then(|turn| Some((turn.task?, turn.start))) {
            state.used_at = std::time::SystemTime::now();

            if before != state.tip || state.conflict.is_some() {
                state.edits.push(Edit {
                    task,
                    before,
                    after: state.tip.clone(),
                });
            }
        }
    }

    /// The files in which a merge, a rebase or the like is unfinished.
    fn unresolved(
        &self,
        work: &Work<'_>,
        findings: &Findings,
    ) -> anyhow::Result<BTreeSet<GitPath>> {
        let (git, mut unresolved) = (&self.at.git, findings.unmerged.clone());
        let mut suspects = findings.suspects.clone();
        suspects.extend(self.state.conflict.iter().flat_map(|it| it.paths.clone()));
        suspects.extend(self.merged_by_hand(work)?);
        if !suspects.is_empty() {
            let changes = git.changes(work.start, &work.tree)?;
            let changes: Vec<_> = changes
                .iter()
                .filter(|it| suspects.contains(&it.path))
                .collect();
            let mut marked = BTreeSet::new();
            let blobs = changes
                .iter()
                .flat_map(|it| [it.old.blob(), it.new.blob()])
                .flatten();
            git.read_small(blobs, MAX_MARKED_BYTES, |blob, bytes| {
                marked.extend(has_markers(bytes).then(|| blob.clone()))
            })?;
            let newly = changes
                .iter()
                .filter(|it| marked.contains(&it.new.object) && !marked.contains(&it.old.object));
            let newly: Vec<_> = newly.copied().collect();
            unresolved.extend(
                self.not_from_base(newly)?
                    .into_iter()
                    .map(|it| it.path.clone()),
            );
        }
        if findings.is_rebasing && unresolved.is_empty() {
            unresolved.insert(GitPath::from_bytes(b"."));
        }
        Ok(unresolved)
    }
}

fn has_markers(text: &[u8]) -> bool {
    let has = |marker: &[u8]| {
        text.split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(marker))
    };
    has(b"<<<<<<< ") && has(b">>>>>>> ")
}
