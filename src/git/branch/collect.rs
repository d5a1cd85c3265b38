//! Removing the branches whose work is in the base.

use serde::{Deserialize, Serialize};

use super::{Branch, Fates, Repositories};
use crate::git::{
    Git, Login, Name, Oid, Place, folders::remove_all, helper::Step, leftovers, served::Served,
    store::Store, workbench::Workbench,
};

/// For an idle conversation that has no worktree.
#[derive(Serialize, Deserialize)]
pub struct Collect {
    pub place: Place,
    pub fates: Fates,
    /// As [`Tidy`] has just fetched it.
    pub base: Option<Oid>,
    /// Retention has dropped its tasks, so no one goes on from where its caller had it start.
    pub is_expired: bool,
    pub is_dry_run: bool,
}

/// For what one agent's conversations share. The name of its place stands for none of them.
#[derive(Serialize, Deserialize)]
pub struct Tidy {
    pub place: Place,
    pub is_dry_run: bool,
}

impl Step for Collect {
    /// Why it stays, if it does.
    type Output = Option<String>;

    fn take(self) -> anyhow::Result<Option<String>> {
        let at = Repositories::open(self.place.clone())?;
        let at = match at.read_state()? {
            Some(state) => {
                let mut branch = Branch::new(at, state)?;
                let reason = self.reason_to_keep(&mut branch)?;
                if reason.is_some() {
                    return Ok(reason);
                }
                branch.at
            }
            None => at,
        };
        if !self.is_dry_run {
            at.store.forget(&at.place.name)?;
            remove_all(&at.old_notes())?;
            // Without it, what is left of the rest after a crash is no conversation.
            remove_all(&super::State::file(&at.place))?;
            remove_all(&at.folder)?;
        }
        Ok(None)
    }
}

impl Collect {
    fn reason_to_keep(&self, branch: &mut Branch) -> anyhow::Result<Option<String>> {
        let (name, keep) = (&self.place.name, |reason: &str| Ok(Some(reason.into())));
        let actual = branch.at.served.git.commit(&name.reference())?;
        if branch.state.shown.is_some() && actual.is_none() {
            // The operator has deleted it.
            return Ok(None);
        }
        if !self.is_dry_run {
            branch.apply_fates(&self.fates)?;
            branch.show()?;
            branch.store_state()?;
        }
        let (at, state) = (&branch.at, &branch.state);
        if state.conflict.is_some() {
            return keep("a merge is unfinished");
        } else if state.tip == state.start && state.from.is_some() && !self.is_expired {
            return keep("its caller chose where it starts, and may go on from there");
        } else if state.tip != state.start {
            let base = match self
                .base
                .clone()
                .filter(|_| self.place.config.base.is_some())
            {
                Some(base) => base,
                None => {
                    let listing = at.served.list()?;
                    at.store.mirror(&listing.public, &at.served)?;
                    let followed = state
                        .base_ref
                        .as_ref()
                        .and_then(|name| listing.public.get(name));
                    followed.unwrap_or(&state.base).clone()
                }
            };
            if !is_merged(&at.git, &state.tip, &base)? {
                return keep("its work is not in the base");
            }
        }
        match &state.shown {
            Some(shown)
                if !self.is_dry_run
                    && !at.served.set_branch(name, Some(shown), None, &at.folder)? =>
            {
                keep("it is checked out")
            }
            _ => Ok(None),
        }
    }
}

impl Step for Tidy {
    /// The base, if `git.base` names one that can be had.
    type Output = Option<Oid>;

    fn login(&self) -> Option<&dyn Login> {
        self.place.login.as_deref()
    }

    fn take(self) -> anyhow::Result<Option<Oid>> {
        let place = &self.place;
        if !self.is_dry_run {
            leftovers::tidy(place)?;
        }
        let bench = Workbench::take(&place.data.0, &place.data.0)?;
        let served = Served::of(place)?;
        let store = Store::open(
            place.data.store(),
            &served,
            &served.git_for_onit(&bench.temporary)?,
        )?;
        let name = place.config.base.as_deref();
        let fetched = name
            .and_then(|it| served.split(it))
            .and_then(|(remote, branch)| store.fetch_base(remote, branch, &place.name).ok()?);
        let known = name.map_or(Ok(None), |name| served.git.commit(name))?;
        if let Some(known) = &known {
            store.take([known], &served)?;
        }
        let base = fetched.or(known);
        if !self.is_dry_run {
            self.drop_earlier_branches(&served, &store, base.as_ref())?;
            store.tidy()?;
        }
        Ok(base)
    }
}

impl Tidy {
    /// Of the merged ones that an earlier release has left, with no repository of their own.
    fn drop_earlier_branches(
        &self,
        served: &Served,
        store: &Store,
        base: Option<&Oid>,
    ) -> anyhow::Result<()> {
        let Some(base) = base else {
            return Ok(());
        };
        let in_use: Vec<_> = self
            .place
            .data
            .with_siblings()
            .iter()
            .flat_map(|(_, data)| data.names())
            .collect();
        let listed = served.git.run(&[
            "for-each-ref",
            "--format=%(refname:lstrip=3) %(objectname)",
            "refs/heads/onit",
        ])?;
        for (name, tip) in listed.lines().filter_map(|line| line.split_once(' ')) {
            let tip = Oid::parse(tip)?;
            // The store has its commits only if the base may have them.
            if let Some(name) = Name::parse(name).filter(|name| !in_use.contains(name))
                && store.git.commit(&tip)?.is_some()
                && store.git.is_ancestor(&tip, base)?
            {
                served.set_branch(&name, Some(&tip), None, &store.folder)?;
            }
        }
        Ok(())
    }
}

/// Whether the base has all of its work, by a merge, a rebase or a squash.
fn is_merged(git: &Git, tip: &Oid, base: &Oid) -> anyhow::Result<bool> {
    let merged = git.merge_commits(base, tip)?;
    Ok(merged.conflicts.is_empty() && merged.tree == git.tree_of(base)?)
}
