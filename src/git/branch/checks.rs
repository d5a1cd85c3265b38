//! What a change must pass, and what it takes to try a commit.

use std::{collections::BTreeSet, fs};

use onit_actors::model::{CheckKind, Checks};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Branch, test_files::is_test_or_script};
use crate::{
    base::shell,
    git::{Hooks, Oid, Place, Plan, helper::Step, tree::Changed, worktree::Position},
};

/// Few enough for the task's record.
const MAX_NAMED: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct PlanCheck {
    pub place: Place,
    pub commit: Oid,
    /// The commit without the change.
    pub since: Oid,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedCheck {
    /// For a worktree at the commit.
    pub plan: Plan,
    pub since: Oid,
    pub hooks: Hooks,
    /// What git would give `pre-push`: the remote's name, and a line of input.
    pub push: (String, String),
    /// The same for the same files, checked in the same way.
    pub fingerprint: String,
}

impl Step for PlanCheck {
    type Output = PlannedCheck;

    fn take(self) -> anyhow::Result<PlannedCheck> {
        let branch = Branch::open(self.place)?;
        let (at, state, config) = (&branch.at, &branch.state, &branch.at.place.config);
        let (mut plan, hooks) = (branch.plan(at.served.list()?.public), branch.hooks());
        plan.position = Position {
            head: self.commit.clone(),
            merge: None,
            files: None,
        };
        // An address in place of a name may hold a login.
        let remote = config
            .push
            .as_deref()
            .filter(|it| at.served.settings.remotes().any(|known| known == *it));
        let theirs = state
            .remote
            .as_ref()
            .map_or("0".repeat(self.commit.len()), Oid::to_string);
        let line = format!(
            "refs/heads/{0} {1} refs/heads/{0} {theirs}\n",
            state.branch, self.commit
        );
        let way = (
            at.git.tree_of(&self.commit)?,
            &at.place.check,
            &config.copy,
            &config.setup,
        );
        let mut hash = Sha256::new_with_prefix(serde_json::to_vec(&way)?);
        for file in hooks.files() {
            hash.update(fs::read(hooks.root.join(&*file))?);
        }
        Ok(PlannedCheck {
            plan,
            since: self.since,
            hooks,
            push: (remote.unwrap_or("origin").into(), line),
            fingerprint: hex::encode(hash.finalize()),
        })
    }
}

impl Branch {
    pub(super) fn hooks(&self) -> Hooks {
        Hooks::find(&self.at.served, &self.at.place.config)
    }

    /// `None` if there are none.
    pub(super) fn checks(&self) -> Option<Checks> {
        let (mut kinds, command) = (self.hooks().kinds, &self.at.place.check);
        kinds.extend((!command.is_empty()).then_some(CheckKind::Command));
        (!kinds.is_empty()).then(|| Checks {
            kinds,
            command: shell::line(command),
            ..Checks::default()
        })
    }

    pub(super) fn changed_tests(&self, changes: &[Changed]) -> Vec<String> {
        let (subfolder, command) = (&self.at.served.repository.subfolder, &self.at.place.check);
        let is_one = |it: &&Changed| {
            let path = it.path.strip_prefix(subfolder).unwrap_or(&it.path);
            !it.old.object.is_null() && is_test_or_script(&path.to_string_lossy(), command)
        };
        changes
            .iter()
            .filter(is_one)
            .take(MAX_NAMED)
            .map(|it| it.path.to_string())
            .collect()
    }

    /// Commits that a caller has sent, or a delegator made, count too if a push would bring them along.
    pub(super) fn protected_paths(&self, changes: &[Changed]) -> anyhow::Result<Vec<String>> {
        let (git, state, config) = (&self.at.git, &self.state, &self.at.place.config);
        if config.protected().is_empty() {
            return Ok(Vec::new());
        }
        let brings_start =
            config.push.is_some() && !self.unpushed(&state.start, &["-1"])?.is_empty();
        let brought = match git
            .merge_base(&state.tip, &state.base)?
            .filter(|_| brings_start)
        {
            Some(fork) => git.changes(&fork, &state.tip)?,
            None => Vec::new(),
        };
        let paths: BTreeSet<_> = changes
            .iter()
            .chain(&brought)
            .map(|it| it.path.to_string())
            .collect();
        Ok(paths
            .into_iter()
            .filter(|it| config.protects(it))
            .take(MAX_NAMED)
            .collect())
    }

    /// Hooks and `protected` judge the files as they end up. So a secret that a later commit has
    /// taken out again would be pushed unseen.
    pub(super) fn drop_unjudged_history(&mut self, title: &str) -> anyhow::Result<()> {
        let (git, state, config) = (&self.at.git, &self.state, &self.at.place.config);
        let onto = state.remote.clone().unwrap_or(state.start.clone());
        let is_guarded = !config.protected().is_empty() || !self.hooks().kinds.is_empty();
        if config.push.is_none() || !is_guarded || state.conflict.is_some() || state.tip == onto {
            return Ok(());
        }
        let changes = git.changes(&onto, &state.tip)?;
        let judged: BTreeSet<_> = changes
            .iter()
            .map(|it| &it.new.object)
            .chain([&state.tip])
            .collect();
        let only_files = [
            "--objects",
            "--no-object-names",
            "--filter=object:type=blob",
            &format!("^{onto}"),
        ];
        if self
            .unpushed(&state.tip, &only_files)?
            .iter()
            .any(|it| !judged.contains(it))
        {
            self.squash_onto(&onto, title)?;
            self.state.floor = onto;
        }
        Ok(())
    }

    /// What `rev-list` finds in the commit, and in none of the remote's or the operator's.
    fn unpushed(&self, commit: &Oid, options: &[&str]) -> anyhow::Result<Vec<Oid>> {
        let mut list = [
            &["rev-list"],
            options,
            &[commit, "--not", &self.state.base, "--alternate-refs"],
        ]
        .concat();
        list.extend(self.state.remote.as_deref());
        self.at.git.call(&list).oids()
    }
}
