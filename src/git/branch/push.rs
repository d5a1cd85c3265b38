//! Pushing the branch, with the operator's credentials and never by force.

use std::collections::BTreeSet;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Branch;
use crate::git::{
    Login, Oid, Place,
    error::{refusal, remote_down},
    helper::Step,
    lfs, one_line,
};

/// Of a remote's own words.
const MAX_REASON_CHARS: usize = 1000;
/// Forges warn of a file from this size on.
const LARGE_FILE_BYTES: u64 = 50 << 20;
/// A remote that says this has had a race or a full disk, and has no rule against the push.
const PASSING: [&str; 5] = [
    "failed to update ref",
    "failed to lock",
    "cannot lock ref",
    "unpacker error",
    "incorrect old value",
];
/// These come with no verdict on the ref.
const TOO_LARGE: [&str; 4] = ["exceed", "too large", "HTTP 413", "Size must be"];

#[derive(Serialize, Deserialize)]
pub struct Push {
    pub place: Place,
    /// The commit that was saved last. No other is pushed, but for one with the same files.
    pub head: Oid,
    pub title: String,
}

enum Verdict {
    Accepted,
    Behind,
    Refused(String),
}

impl Step for Push {
    /// The commit that the remote has. `None` if the branch has first had to take in what others added.
    type Output = Option<String>;

    fn login(&self) -> Option<&dyn Login> {
        self.place.login.as_deref()
    }

    fn take(self) -> anyhow::Result<Option<String>> {
        let mut branch = Branch::open(self.place)?;
        let git = &branch.at.git;
        if branch.state.tip != self.head
            && git.tree_of(&branch.state.tip)? != git.tree_of(&self.head)?
        {
            return Ok(None);
        }
        let mut verdict = branch.push()?;
        if let Verdict::Refused(_) = verdict {
            // What the remote objects to may be in an earlier commit alone.
            verdict = branch.push_squashed(&self.title)?.unwrap_or(verdict);
        }
        let tip = branch.state.tip.clone();
        let pushed = match verdict {
            Verdict::Accepted => {
                (branch.state.remote, branch.state.floor) = (Some(tip.clone()), tip.clone());
                Some(tip.to_string())
            }
            Verdict::Behind => {
                branch.catch_up_with_remote(&self.title)?;
                None
            }
            Verdict::Refused(reason) => {
                return Err(refusal(format!(
                    "The remote refused the push: {reason}{}",
                    branch.largest_file()?
                )));
            }
        };
        branch.show()?;
        branch.store_state()?;
        Ok(pushed)
    }
}

impl Branch {
    fn push(&self) -> anyhow::Result<Verdict> {
        let (git, state) = (&self.at.git, &self.state);
        let remote = self
            .at
            .place
            .config
            .push
            .as_deref()
            .context("no remote is named")?;
        let contents = self.new_lfs_contents()?;
        // There is only so much room for arguments.
        for batch in Vec::from_iter(contents.iter().map(|it| &**it)).chunks(1000) {
            let output = git
                .call(&[&["lfs", "push", "--object-id", remote], batch].concat())
                .output()?;
            match output.status.success() {
                true => {}
                false if TOO_LARGE.iter().any(|it| output.stderr.contains(it)) => {
                    return Ok(Verdict::Refused(
                        "its LFS storage has no room for a file.".into(),
                    ));
                }
                false => return Err(remote_down(output.error("git lfs push"))),
            }
        }
        let refspec = format!("{}:refs/heads/{}", state.tip, state.branch);
        let push = [
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            remote,
            &refspec,
        ];
        let output = git.call(&push).output()?;
        if output.status.success() {
            return Ok(Verdict::Accepted);
        }
        // A line is `FLAG<tab>REFSPEC<tab>SUMMARY`.
        let listed = String::from_utf8_lossy(&output.stdout);
        let summary = listed
            .lines()
            .find_map(|line| line.strip_prefix("!\t")?.split_once('\t'))
            .unwrap_or_default()
            .1;
        let is_too_large = TOO_LARGE.iter().any(|it| output.stderr.contains(it));
        let rule = summary
            .strip_prefix("[remote rejected] ")
            .filter(|it| !PASSING.iter().any(|words| it.contains(words)));
        if summary.starts_with("[rejected]") {
            Ok(Verdict::Behind)
        } else if rule.is_some() || is_too_large {
            let said = output
                .stderr
                .lines()
                .filter_map(|line| line.strip_prefix("remote:"));
            let words = one_line(
                &said
                    .chain([rule.unwrap_or("(it is too large)")])
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            Ok(Verdict::Refused(
                words.chars().take(MAX_REASON_CHARS).chain(['.']).collect(),
            ))
        } else {
            Err(remote_down(
                output.error("git push").context(summary.to_owned()),
            ))
        }
    }

    /// `None` if that would be the same push. The worker's commits are given up only if it helps.
    fn push_squashed(&mut self, title: &str) -> anyhow::Result<Option<Verdict>> {
        let (tip, onto) = (
            self.state.tip.clone(),
            self.state
                .remote
                .clone()
                .unwrap_or(self.state.start.clone()),
        );
        if self
            .at
            .git
            .call(&["rev-list", "-1", &tip, "--not", &onto])
            .oids()?
            .is_empty()
        {
            return Ok(None);
        }
        self.squash_onto(&onto, title)?;
        self.store_state()?;
        let verdict = self.push();
        if !matches!(verdict, Ok(Verdict::Accepted)) {
            self.state.tip = tip;
            self.store_state()?;
        }
        verdict.map(Some)
    }

    fn catch_up_with_remote(&mut self, title: &str) -> anyhow::Result<()> {
        self.fetch_own_branch()?;
        match self
            .state
            .remote
            .clone()
            .filter(|_| self.state.conflict.is_none())
        {
            // The user has taken commits that were pushed off the served branch.
            Some(pushed) if !self.at.git.is_ancestor(&pushed, &self.state.tip)? => {
                self.squash_onto(&pushed, title)?;
                self.state.floor = pushed;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn squash_onto(&mut self, onto: &Oid, title: &str) -> anyhow::Result<()> {
        let parents = self.squashed_parents(onto, std::slice::from_ref(&self.state.tip), None)?;
        self.state.tip = self.commit(
            &self.at.git.tree_of(&self.state.tip)?,
            &Vec::from_iter(&parents),
            title,
        )?;
        Ok(())
    }

    /// Those of the conversation's own that the commits to push point to.
    fn new_lfs_contents(&self) -> anyhow::Result<BTreeSet<Oid>> {
        let (git, state, own) = (&self.at.git, &self.state, lfs::contents_in(&self.at.folder));
        if own.is_empty() {
            return Ok(own);
        }
        let known = state.remote.as_ref().unwrap_or(&state.base);
        let objects = git
            .call(&[
                "rev-list",
                "--objects",
                "--no-object-names",
                &state.tip,
                "--not",
                known,
            ])
            .oids()?;
        Ok(lfs::pointers(git, &objects)?
            .into_values()
            .filter(|it| own.contains(it))
            .collect())
    }

    /// A sentence, if the change has a file that a remote may well refuse.
    fn largest_file(&self) -> anyhow::Result<String> {
        let (git, state) = (&self.at.git, &self.state);
        let changes = git.changes(state.remote.as_ref().unwrap_or(&state.start), &state.tip)?;
        let sizes = git.sizes(changes.iter().filter_map(|it| it.new.blob()))?;
        let largest = changes
            .iter()
            .filter_map(|it| Some((*sizes.get(&it.new.object)?, &it.path)))
            .max();
        Ok(
            match largest.filter(|(size, _)| *size >= LARGE_FILE_BYTES) {
                Some((size, path)) => format!(
                    " The file {} has {} MiB.",
                    one_line(&path.to_string()),
                    size >> 20
                ),
                None => String::new(),
            },
        )
    }
}
