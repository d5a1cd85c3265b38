//! Where a new conversation starts. A caller can name what is on the remote, what it sends, and the
//! served repository's own branches. The conversation's repository holds nothing else.

use std::fs::File;

use onit_actors::model::WorkError;
use serde::{Deserialize, Serialize};

use super::{Repositories, state::State};
use crate::{
    a2a::start::Asked,
    git::{
        Oid, classify,
        error::{refusal, remote_down},
        folders::{remove_all, unless_missing},
        served::Listing,
        snapshot::skip_to_pack,
        store::fetch_ref,
    },
};

const FETCHED: &str = "refs/onit/start";
const REMOTES_BRANCHES: &str = "refs/onit/all";

#[derive(Default, Serialize, Deserialize)]
pub struct Start {
    /// If the caller has sent a bundle, it is in the place's exchange file.
    pub asked: Asked,
    /// A delegator's commit, which the served repository has.
    pub handover: Option<Oid>,
}

impl Repositories {
    pub(super) fn start(
        &self,
        start: &Start,
        listing: &Listing,
        is_offline: bool,
    ) -> anyhow::Result<State> {
        let (base, asked) = (self.base(listing, None, is_offline)?, &start.asked);
        let from = asked
            .from
            .as_ref()
            .map(|name| self.find(name, listing))
            .transpose()?;
        let pushed = asked
            .branch
            .as_ref()
            .map(|name| self.find_branch(name))
            .transpose()?
            .flatten();
        let nearest = self.nearest(&asked.ancestors)?;
        let commit = match (from, &pushed, &asked.branch) {
            (Some(from), Some(pushed), _) if !self.git.is_ancestor(pushed, &from)? => {
                match self.git.is_ancestor(&from, pushed)? {
                    true => pushed.clone(),
                    false => {
                        return Err(refusal(
                            "The commit to start from and the branch to push to have gone separate ways.",
                        ));
                    }
                }
            }
            (Some(from), ..) => from,
            (None, Some(pushed), _) => pushed.clone(),
            (None, None, Some(name)) => {
                return Err(refusal(format!(
                    "The remote has no branch {name:?}. To make it, also say where to start from."
                )));
            }
            (None, None, None) => nearest.unwrap_or(base.0.clone()),
        };
        let (fork, is_base) = (self.git.merge_base(&commit, &base.0)?, commit == base.0);
        let mut state = State::new(&self.place, commit, base, fork);
        state.from = asked
            .from
            .clone()
            .or(asked.branch.clone())
            .or((!is_base).then(|| state.start.to_string()));
        state.branch = asked.branch.clone().unwrap_or(state.branch);
        state.remote = pushed;
        Ok(state)
    }

    /// A conversation starts once. A later task may only say what is true of it already.
    pub(super) fn check_later_start(
        &self,
        start: &Start,
        state: &State,
        listing: &Listing,
    ) -> anyhow::Result<()> {
        let asked = &start.asked;
        if state.branch != self.place.name.branch() {
            self.check_allowed(&state.branch)?;
        }
        let is_elsewhere = match asked.from.as_ref().filter(|_| asked.from != state.from) {
            Some(name) => !self
                .git
                .is_ancestor(&self.find(name, listing)?, &state.tip)?,
            None => false,
        };
        if is_elsewhere
            || asked
                .branch
                .as_ref()
                .is_some_and(|name| *name != state.branch)
        {
            return Err(refusal(
                "This context's work has started elsewhere. Send the task in a new context.",
            ));
        }
        if self.first_known(&asked.ancestors)?.is_none() {
            self.nearest(&asked.ancestors)?;
        }
        Ok(())
    }

    fn find(&self, name: &str, listing: &Listing) -> anyhow::Result<Oid> {
        let unknown = || {
            refusal(format!(
                "There is no {name:?} to start from. It must be on the remote, or a branch or tag of the served repository."
            ))
        };
        if !self.is_ref_name(name)? {
            return Err(unknown());
        }
        if let Ok(commit) = Oid::parse(name) {
            self.take_bundle()?;
            return self.get(&[commit])?.ok_or_else(unknown);
        }
        let on_remote = || match self
            .served
            .split(name)
            .or(self.any_remote().map(|remote| (remote, name)))
        {
            Some((remote, name)) => {
                self.ask_remote(fetch_ref(&self.git, &self.folder, remote, name, FETCHED))
            }
            None => Ok(None),
        };
        let own = || {
            let names = ["", "refs/tags/", "refs/heads/", "refs/remotes/"]
                .map(|kind| format!("{kind}{name}"));
            let found = names.iter().find_map(|name| listing.public.get(name));
            found.map_or(Ok(None), |object| self.git.commit(object))
        };
        let abbreviated =
            || match name.len() >= 7 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                true => self
                    .fetch_all_branches()
                    .and_then(|()| self.git.commit(name)),
                false => Ok(None),
            };
        // What the operator's keys name comes first.
        let ways: [&dyn Fn() -> anyhow::Result<Option<Oid>>; 3] = match self.remote() {
            Some(_) => [&on_remote, &own, &abbreviated],
            None => [&own, &on_remote, &abbreviated],
        };
        ways.iter()
            .find_map(|way| way().transpose())
            .unwrap_or_else(|| Err(unknown()))
    }

    /// `None` if the remote lacks it.
    fn find_branch(&self, name: &str) -> anyhow::Result<Option<Oid>> {
        self.check_allowed(name)?;
        let remote = self.place.config.push.as_deref().unwrap_or_default();
        fetch_ref(
            &self.git,
            &self.folder,
            remote,
            &format!("refs/heads/{name}"),
            FETCHED,
        )
    }

    fn check_allowed(&self, branch: &str) -> anyhow::Result<()> {
        let key = self.place.agent.key("git.branches");
        match self.place.config.allows(branch) && self.is_ref_name(branch)? {
            true => Ok(()),
            false => Err(refusal(format!(
                "This agent may not push to {branch:?}. The operator can allow that in {key}."
            ))),
        }
    }

    /// Of a caller's commit and its ancestors, the first that can be had.
    fn nearest(&self, ancestors: &[String]) -> anyhow::Result<Option<Oid>> {
        if ancestors.is_empty() {
            return Ok(None);
        }
        let commits: Vec<_> = ancestors.iter().flat_map(|it| Oid::parse(it)).collect();
        let words = "Your checkout has no commit in common with this agent's repository. If it is the same one, push your commits, or send them with --from HEAD.";
        self.get(&commits)?.map(Some).ok_or_else(|| refusal(words))
    }

    fn get(&self, commits: &[Oid]) -> anyhow::Result<Option<Oid>> {
        let (known, best) = (self.first_known(commits)?, commits.first());
        let Some((remote, best)) = self
            .any_remote()
            .zip(best)
            .filter(|_| known.as_ref() != best)
        else {
            return Ok(known);
        };
        if let Some(found) =
            self.ask_remote(fetch_ref(&self.git, &self.folder, remote, best, FETCHED))?
        {
            return Ok(Some(found));
        }
        self.fetch_all_branches()?;
        self.first_known(commits)
    }

    fn first_known(
        &self,
        commits: &[impl std::ops::Deref<Target = str>],
    ) -> anyhow::Result<Option<Oid>> {
        let commits: Vec<_> = commits.iter().flat_map(|it| Oid::parse(it)).collect();
        if commits.is_empty() {
            return Ok(None);
        }
        let known = self.git.sizes(&commits)?;
        let first = commits.iter().find(|it| known.contains_key(it));
        first.map_or(Ok(None), |object| self.git.commit(object))
    }

    /// Takes the commits that the caller has sent. They may build on any that the remote has.
    fn take_bundle(&self) -> anyhow::Result<()> {
        let Some(mut bundle) = unless_missing(File::open(self.place.exchange_file()))? else {
            return Ok(());
        };
        for commit in skip_to_pack(&mut bundle)? {
            self.get(&[commit])?.ok_or_else(|| refusal("The commits that you sent build on one that this agent cannot get. Push them instead."))?;
        }
        let taken = self
            .git
            .call(&["index-pack", "--stdin", "--strict", "--fix-thin"])
            .reading(bundle)
            .bytes();
        taken.map(drop).map_err(|error| match classify(&error) {
            WorkError::Failed(_) => {
                refusal("The commits that you sent are damaged, or belong to another repository.")
            }
            other => other.into(),
        })
    }

    /// Those of other conversations stay out.
    fn fetch_all_branches(&self) -> anyhow::Result<()> {
        if let Some(remote) = self.any_remote() {
            remove_all(&self.folder.join(REMOTES_BRANCHES))?;
            let all = format!("+refs/heads/*:{REMOTES_BRANCHES}/*");
            let fetched = self.git.fetch(remote, [&all, "^refs/heads/onit/*"]).bytes();
            self.ask_remote(fetched.map(Some).map_err(remote_down))?;
        }
        Ok(())
    }

    fn any_remote(&self) -> Option<&str> {
        self.remote()
            .or(self.served.settings.remotes().find(|it| *it == "origin"))
    }

    /// A remote that no key names need not be in reach.
    fn ask_remote<T>(&self, answer: anyhow::Result<Option<T>>) -> anyhow::Result<Option<T>> {
        answer.or_else(|error| self.remote().map_or(Ok(None), |_| Err(error)))
    }

    /// Such a name is no option, pattern, refspec or expression.
    fn is_ref_name(&self, name: &str) -> anyhow::Result<bool> {
        let is_plain = name.len() < 256 && !name.starts_with(['-', '+']) && !name.contains('\0');
        Ok(is_plain
            && self
                .git
                .call(&["check-ref-format", &format!("refs/heads/{name}")])
                .answer()?
                .is_some())
    }
}
