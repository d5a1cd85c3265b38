//! Before a turn: bringing the branch in step with the base, with others, and with what became of earlier tasks.

use std::time::SystemTime;

use onit_actors::model::Checks;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Author, Branch, Fates, Repositories, Start,
    state::{OpenTurn, State},
};
use crate::git::{
    Login, Oid, Place, Plan,
    folders::remove_all,
    helper::Step,
    served::{Listing, Refs},
    settings::text_of,
    store::{SERVED, format_of},
    worktree::{Position, Rules},
};

#[derive(Serialize, Deserialize)]
pub struct Begin {
    pub place: Place,
    /// `None` if no task asks for it.
    pub author: Option<Author>,
    /// No remote is asked.
    pub is_offline: bool,
    pub start: Start,
    pub fates: Fates,
    /// Where the patch of a task from journal format 2 starts.
    pub patch_base: Option<Oid>,
}

#[derive(Serialize, Deserialize)]
pub struct Begun {
    pub plan: Plan,
    /// The files of a merge that the worker must finish.
    pub conflicts: Vec<String>,
    /// What the worktree knows the base by.
    pub base_name: Option<String>,
    /// The files in which the base has moved on, against the branch.
    pub base_conflicts: Vec<String>,
    pub checks: Option<Checks>,
    /// Whether the branch has other settings for Claude Code than the base. They could name programs to run beside its login.
    pub changes_settings: bool,
}

impl Step for Begin {
    type Output = Begun;

    fn login(&self) -> Option<&dyn Login> {
        self.place.login.as_deref().filter(|_| !self.is_offline)
    }

    fn take(self) -> anyhow::Result<Begun> {
        let at = Repositories::open(self.place.clone())?;
        let listing = at.served.list()?;
        at.store.mirror(&listing.public, &at.served)?;
        let known = match at.read_state()? {
            // The base may have moved on to mend the very `setup` that failed.
            Some(state) if !state.has_run && state.from.is_none() && !self.is_offline => None,
            Some(state) => Some(state),
            None => at.adopt(&listing)?,
        };
        let had = known
            .as_ref()
            .map(|state| (state.tip.clone(), state.base.clone()));
        let state = match known {
            Some(state) => self.go_on(&at, state, &listing)?,
            None => at.start(&self.start, &listing, self.is_offline)?,
        };
        remove_all(&self.place.exchange_file())?;
        let mut branch = Branch::new(at, state)?;
        branch.catch_up(self)?;
        let state = &branch.state;
        let (old_tip, old_base) = had.unzip();
        let has_worktree = branch.at.place.worktree().is_ready();
        for (commit, old) in [(&state.tip, old_tip), (&state.base, old_base)] {
            if !has_worktree || old.as_ref() != Some(commit) {
                branch.at.get_lfs_contents(commit)?;
            }
        }
        branch.open_turn(listing.public)
    }
}

impl Begin {
    fn go_on(
        &self,
        at: &Repositories,
        mut state: State,
        listing: &Listing,
    ) -> anyhow::Result<State> {
        if !self.is_offline {
            // Without `git.base`, it follows the branch that it started from for as long as that lasts.
            let followed = state
                .base_ref
                .as_deref()
                .filter(|it| listing.public.contains_key(*it));
            if followed.is_some() || self.place.config.base.is_some() {
                (state.base, state.base_ref) = at.base(listing, followed, false)?;
                // The base may have taken in the branch's own commits, which brings the tip nothing new.
                state.fork = at.git.merge_base(&state.tip, &state.base)?;
            }
            at.check_later_start(&self.start, &state, listing)?;
        }
        Ok(state)
    }
}

impl Branch {
    fn catch_up(&mut self, begin: Begin) -> anyhow::Result<()> {
        self.apply_fates(&begin.fates)?;
        if let Some(commit) = begin.patch_base
            // It may have been a snapshot, which git has pruned.
            && self.at.git.fetch(SERVED, [&*commit]).output()?.status.success()
        {
            (self.state.settled, self.state.patch_base) = (commit.clone(), commit);
        }
        if let Some(commit) = begin
            .start
            .handover
            .filter(|it| self.state.handed.as_ref() != Some(it))
        {
            self.take_over(commit)?;
        }
        if !begin.is_offline {
            self.fetch_own_branch()?;
        }
        let task = begin.author.as_ref().map(|author| author.task.clone());
        if let Some(author) = begin.author {
            (self.state.author, self.state.place, self.state.used_at) =
                (author, begin.place, SystemTime::now());
        }
        self.show()?;
        self.state.turn = Some(OpenTurn {
            id: Uuid::new_v4(),
            start: self.state.tip.clone(),
            task,
        });
        Ok(())
    }

    pub(super) fn apply_fates(&mut self, fates: &Fates) -> anyhow::Result<()> {
        if self.state.offered.take().is_some() && fates.is_offer_taken {
            self.state.settle();
        }
        while let Some(last) = self
            .state
            .edits
            .iter()
            .rposition(|it| fates.discarded.contains(&it.task))
        {
            let (edit, git) = (self.state.edits.remove(last), &self.at.git);
            self.state.conflict = None;
            self.state.tip = if edit.after == self.state.tip
                && git.is_ancestor(&self.state.floor, &edit.before)?
            {
                edit.before
            } else {
                let tree = git.merge_preferring_ours(&edit.after, &self.state.tip, &edit.before)?;
                self.commit(
                    &tree,
                    &[&self.state.tip],
                    "Discard the work of a canceled task",
                )?
            };
            self.follow_fork()?;
        }
        Ok(())
    }

    /// Gives the branch a delegator's files. Work of its own stays in its history.
    fn take_over(&mut self, commit: Oid) -> anyhow::Result<()> {
        let (git, state) = (&self.at.git, &self.state);
        git.fetch(SERVED, [&*commit]).bytes()?;
        if state.tip == state.start || git.is_ancestor(&state.tip, &commit)? {
            (self.state.start, self.state.tip) = (commit.clone(), commit.clone());
        } else {
            self.state.tip = self.commit(
                &git.tree_of(&commit)?,
                &[&commit, &state.tip],
                "Start from the delegator's work",
            )?;
        }
        self.state.fork = self.at.git.merge_base(&self.state.tip, &self.state.base)?;
        (self.state.handed, self.state.conflict) = (Some(commit), None);
        self.state.settle();
        Ok(())
    }

    fn open_turn(mut self, public: Refs) -> anyhow::Result<Begun> {
        let base = self
            .at
            .place
            .config
            .base
            .as_deref()
            .and_then(|it| self.at.served.split(it));
        self.state.base_branch = base
            .map(|(_, branch)| branch.into())
            .filter(|it| it != "HEAD");
        self.state.left_out.clear();
        self.store_state()?;
        let (state, git) = (&self.state, &self.at.git);
        let has_diverged = state.tip != state.start && state.fork.as_ref() != Some(&state.base);
        let base_conflicts = match has_diverged {
            true => git.merge_commits(&state.tip, &state.base)?.conflicts,
            false => Vec::new(),
        };
        let short = |name: &String| name.splitn(3, '/').last().map(Into::into);
        Ok(Begun {
            conflicts: state.conflicts(),
            base_name: self
                .at
                .place
                .config
                .base
                .clone()
                .or(state.base_ref.as_ref().and_then(short)),
            base_conflicts: base_conflicts.iter().map(ToString::to_string).collect(),
            checks: self.checks(),
            changes_settings: self.changes_settings()?,
            plan: self.plan(public),
        })
    }

    pub(super) fn plan(&self, mut refs: Refs) -> Plan {
        let (state, at) = (&self.state, &self.at);
        let conflict = state.conflict.as_ref();
        let incoming = conflict
            .and_then(|it| it.incoming.as_ref())
            .map(|it| it.to.clone());
        refs.extend(
            state
                .base_ref
                .clone()
                .map(|name| (name, state.base.clone())),
        );
        if let Some((remote, commit)) = at
            .place
            .config
            .push
            .as_ref()
            .zip(incoming.clone().or(state.remote.clone()))
            && at.served.settings.remotes().any(|known| known == remote)
        {
            refs.insert(format!("refs/remotes/{remote}/{}", state.branch), commit);
        }
        refs.remove(&format!("refs/heads/{}", state.branch));
        let (settings, repository) = (&at.served.settings, &at.served.repository);
        let own_file = |name| text_of(&repository.git_folder.join("info").join(name));
        Plan {
            turn: state.turn.as_ref().map(|turn| turn.id).unwrap_or_default(),
            branch: state.branch.clone(),
            position: conflict
                .and_then(|it| it.resume.clone())
                .unwrap_or(Position {
                    head: state.tip.clone(),
                    merge: incoming,
                    files: None,
                }),
            resumes: conflict.is_some_and(|it| it.resume.is_some()),
            seen: state.seen.clone(),
            fork: state.fork.clone().unwrap_or(state.base.clone()),
            base: state.base.clone(),
            refs,
            subfolder: repository.subfolder.clone(),
            trailers: state.author.trailers(),
            rules: Rules {
                format: format_of(&at.served),
                settings: settings.for_worktrees(),
                remotes: settings.remotes().map(Into::into).collect(),
                ignored: settings.file("core.excludesfile", "ignore", &repository.top)
                    + &own_file("exclude"),
                attributes: settings.file("core.attributesfile", "attributes", &repository.top),
                own_attributes: own_file("attributes"),
                placeholders: Vec::new(),
            },
        }
    }
}
