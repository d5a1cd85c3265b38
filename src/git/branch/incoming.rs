//! Staying in step with others: what they add to the branch, on the remote or in the served repository.

use super::{
    Branch,
    state::{Conflict, Incoming, Source},
};
use crate::git::{
    Oid,
    store::{SERVED, fetch_ref},
};

const FETCHED: &str = "refs/onit/remote";

impl Branch {
    /// Takes in what the remote's branch has. A branch that has never had any work is not there.
    pub(super) fn fetch_own_branch(&mut self) -> anyhow::Result<()> {
        let (at, state) = (&self.at, &self.state);
        let may_be_there = state.tip != state.start || state.remote.is_some();
        let Some(remote) = at.place.config.push.as_ref().filter(|_| may_be_there) else {
            return Ok(());
        };
        match fetch_ref(
            &at.git,
            &at.folder,
            remote,
            &format!("refs/heads/{}", state.branch),
            FETCHED,
        )? {
            Some(theirs) => self.take_in(Source::Remote, theirs)?,
            None => self.state.remote = None,
        }
        Ok(())
    }

    /// Takes in what the user has committed to the served repository's branch, and then moves that to
    /// the tip. The answer is `false` if it cannot be moved.
    pub(super) fn show(&mut self) -> anyhow::Result<bool> {
        let actual = self.at.served.git.commit(&self.at.place.name.reference())?;
        if let Some(theirs) = actual.clone().filter(|_| actual != self.state.shown) {
            self.at.git.fetch(SERVED, [&*theirs]).bytes()?;
            self.take_in(Source::Served, theirs)?;
            if actual != self.state.shown {
                return Ok(false);
            }
        }
        let wanted = Some(self.state.tip.clone()).filter(|tip| *tip != self.state.start);
        if actual != wanted {
            self.store_state()?;
            let at = &self.at;
            if !at.served.set_branch(
                &at.place.name,
                actual.as_ref(),
                wanted.as_ref(),
                &at.folder,
            )? {
                return Ok(false);
            }
        }
        self.state.shown = wanted;
        Ok(true)
    }

    /// A conflict leaves the branch as it is, for the worker to finish the merge.
    pub(super) fn take_in(&mut self, source: Source, theirs: Oid) -> anyhow::Result<()> {
        let known = self.state.last_seen(source).clone();
        let is_with_worker = self
            .state
            .conflict
            .as_ref()
            .is_some_and(|it| it.resume.is_some());
        if known.as_ref() == Some(&theirs) || is_with_worker {
            return Ok(());
        }
        let (git, tip) = (&self.at.git, self.state.tip.clone());
        // After a forced push, what they have done is what differs from before it.
        let replaced = match known {
            Some(known) if !git.is_ancestor(&known, &theirs)? => Some(known),
            _ => None,
        };
        let from = match &replaced {
            Some(known) => known.clone(),
            None => git
                .merge_base(&tip, &theirs)?
                .unwrap_or(self.state.start.clone()),
        };
        let incoming = Incoming {
            source,
            from,
            to: theirs,
        };
        if incoming.from == tip {
            self.state.tip = incoming.to.clone();
        } else if incoming.from != incoming.to {
            let merged = git.merge(&incoming.from, &tip, &incoming.to)?;
            if !merged.conflicts.is_empty() {
                let paths = merged.conflicts.into_iter().collect();
                self.state.conflict = Some(Conflict {
                    paths,
                    incoming: Some(incoming),
                    resume: None,
                });
                return Ok(());
            }
            let parents = [&tip, &incoming.to];
            self.state.tip = self.commit(
                &merged.tree,
                &parents[usize::from(replaced.is_some())..],
                "Take in what others have added to the branch",
            )?;
        }
        if self.state.settled == tip {
            self.state.settled = self.state.tip.clone();
        }
        if replaced.is_some() {
            self.state.floor = incoming.to.clone();
        }
        self.state.conflict = None;
        self.count_in(incoming)
    }

    /// For a tip that has a worker's files, and may have the commits that it was asked to merge.
    pub(super) fn leave_out_others_work(&mut self, asked: Option<Incoming>) -> anyhow::Result<()> {
        match asked {
            Some(incoming) if self.at.git.is_ancestor(&incoming.to, &self.state.tip)? => {
                self.count_in(incoming)
            }
            // If the worker has backed out of that merge, it comes up again.
            _ => self.follow_fork(),
        }
    }

    /// For commits of others that the tip now has: they stay in its history, and out of its patch.
    pub(super) fn count_in(
        &mut self,
        Incoming { source, from, to }: Incoming,
    ) -> anyhow::Result<()> {
        self.move_patch_base(&from, &to)?;
        let (git, state) = (&self.at.git, &mut self.state);
        if git.is_ancestor(&state.floor, &to)? {
            state.floor = to.clone();
        } else if !git.is_ancestor(&to, &state.floor)? {
            state.floor = state.tip.clone();
        }
        *state.last_seen(source) = Some(to);
        self.follow_fork()
    }

    /// Keeps what has come from the base out of the patch.
    pub(super) fn follow_fork(&mut self) -> anyhow::Result<()> {
        let fork = self.at.git.merge_base(&self.state.tip, &self.state.base)?;
        if let Some((old, new)) = self.state.fork.clone().zip(fork.as_ref()) {
            self.move_patch_base(&old, new)?;
        }
        self.state.fork = fork;
        Ok(())
    }

    fn move_patch_base(&mut self, from: &Oid, to: &Oid) -> anyhow::Result<()> {
        let (git, patch_base) = (&self.at.git, &self.state.patch_base);
        if from == patch_base {
            self.state.patch_base = to.clone();
        } else if from != to {
            // In a file that conflicts, the caller has our side, to which the patch then applies.
            let tree = git.merge_preferring_ours(from, patch_base, to)?;
            self.state.patch_base = git.scratch_commit(&tree, &[to])?;
        }
        Ok(())
    }
}
