//! A conversation's branch, in a bare repository of its own that no worker can write.

mod adopt;
mod agent_settings;
mod begin;
mod checks;
mod collect;
mod compare;
mod incoming;
mod pack;
mod patch;
mod preview;
mod private;
mod push;
mod save;
mod seal;
mod start;
mod state;
mod test_files;

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use anyhow::Context;

use self::state::State;
pub use self::{
    begin::{Begin, Begun},
    checks::{PlanCheck, PlannedCheck},
    collect::{Collect, Tidy},
    compare::{Compare, Compared},
    pack::Pack,
    patch::PatchFile,
    preview::{Diff, Preview},
    push::Push,
    save::{HandOver, Save, Saved},
    seal::TASK_TRAILER,
    start::Start,
    state::{Author, Fates, Summary},
};
use super::{
    Git, Oid, Place,
    folders::read_json,
    lfs,
    served::{Listing, Served},
    store::{self, Store},
    workbench::Workbench,
};
use crate::base::secret_file::write_whole;

/// All that a step works with, before it is known whether the conversation has begun.
struct Repositories {
    place: Place,
    served: Served,
    store: Store,
    folder: PathBuf,
    /// In the conversation's repository, with the operator's remotes and keys.
    git: Git,
    bench: Workbench,
}

struct Branch {
    at: Repositories,
    state: State,
}

impl Repositories {
    fn open(place: Place) -> anyhow::Result<Self> {
        let folder = place.branch_folder();
        let bench = Workbench::take(&folder, &folder)?;
        let served = Served::of(&place)?;
        let git = served.git_for_onit(&bench.temporary)?;
        let store = Store::open(place.data.store(), &served, &git)?;
        if !folder.join("shallow").is_symlink() {
            symlink(store.folder.join("shallow"), folder.join("shallow"))?;
        }
        store::init(&folder, &store::format_of(&served))?;
        store::borrow(&folder, &[&store.folder])?;
        Ok(Self {
            git: git.with("GIT_DIR", &folder),
            place,
            served,
            store,
            folder,
            bench,
        })
    }

    fn read_state(&self) -> anyhow::Result<Option<State>> {
        read_json(&State::file(&self.place)).context("the conversation's state cannot be read")
    }

    /// The base as it is now, and the full name of its ref if it has one. Without `git.base`
    /// it is the branch `followed`, or else `HEAD`.
    fn base(
        &self,
        listing: &Listing,
        followed: Option<&str>,
        is_offline: bool,
    ) -> anyhow::Result<(Oid, Option<String>)> {
        let key = self.place.agent.key("git.base");
        let name = self.place.config.base.as_deref();
        if let Some((remote, branch)) = name
            .and_then(|name| self.served.split(name))
            .filter(|_| !is_offline)
        {
            let fetched = self.store.fetch_base(remote, branch, &self.place.name);
            let base = fetched.with_context(|| format!("cannot get {key}"))?;
            let base =
                base.with_context(|| format!("cannot get {key}: {remote} has no branch {branch}"))?;
            return Ok((base, Some(format!("refs/remotes/{remote}/{branch}"))));
        }
        let own = followed
            .or(listing.head.as_deref())
            .filter(|_| name.is_none());
        if let Some((name, base)) = own.and_then(|name| listing.public.get_key_value(name)) {
            return Ok((base.clone(), Some(name.clone())));
        }
        let name = name.unwrap_or("HEAD");
        let base = self.served.git.commit(name)?;
        let base = base.with_context(|| {
            format!("cannot get {key}: {name:?} is neither a commit nor the branch of a remote")
        })?;
        if !listing.public.values().any(|known| *known == base) {
            self.store.take([&base], &self.served)?;
        }
        Ok((base, None))
    }

    /// The remote that the base is on, or else the one that branches go to.
    fn remote(&self) -> Option<&str> {
        let config = &self.place.config;
        let of_base = config
            .base
            .as_deref()
            .and_then(|base| self.served.split(base));
        of_base.map(|(remote, _)| remote).or(config.push.as_deref())
    }

    /// Sees that a worktree can check this commit out, since it has no way to the remote's LFS.
    fn get_lfs_contents(&self, commit: &Oid) -> anyhow::Result<()> {
        if self.served.settings.get("filter.lfs.clean").is_none() || !lfs::is_installed() {
            return Ok(());
        }
        let has = |content: &Oid| {
            [&self.folder, &self.store.folder]
                .iter()
                .any(|it| lfs::file_of(it, content).exists())
        };
        let mut is_whole = true;
        for content in lfs::contents_of(&self.git, commit)?
            .iter()
            .filter(|it| !has(it))
        {
            match fs::File::open(lfs::file_of(&self.served.repository.git_folder, content)) {
                Ok(file) => lfs::keep(&self.store.folder, content, file)?,
                Err(_) => is_whole = false,
            }
        }
        let remote = self.remote().or(self.served.settings.remotes().next());
        if let Some(remote) = remote.filter(|_| !is_whole) {
            // What the remote lacks too stays a pointer, as it would in any clone.
            self.git.call(&["lfs", "fetch", remote, commit]).output()?;
        }
        Ok(())
    }
}

impl Branch {
    /// For a conversation that has begun.
    fn open(place: Place) -> anyhow::Result<Self> {
        let at = Repositories::open(place)?;
        let state = at
            .read_state()?
            .context("the conversation's repository is gone")?;
        Self::new(at, state)
    }

    fn new(at: Repositories, mut state: State) -> anyhow::Result<Self> {
        // The last step may have been cut off just after it moved the served branch.
        if state.shown.as_ref() != Some(&state.tip)
            && state.tip != state.start
            && at.served.git.commit(&at.place.name.reference())?.as_ref() == Some(&state.tip)
        {
            state.shown = Some(state.tip.clone());
        }
        Ok(Self { at, state })
    }

    fn store_state(&self) -> anyhow::Result<()> {
        write_whole(
            &State::file(&self.at.place),
            &serde_json::to_vec(&self.state)?,
        )
    }
}
