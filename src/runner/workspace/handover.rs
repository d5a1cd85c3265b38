//! Passing work from one agent to another in the same repository.

use onit_actors::{
    content::Contents,
    model::{Caller, Handover, Message, Part},
};
use serde::Deserialize;
use serde_json::{Map, json};

use super::{CheckoutGuard, Worktree, patch, remote};
use crate::runner::is_delegating_agent;

/// In the metadata of the part that tells of it.
const KEY: &str = "onit.handover";
/// A small part of any model's window. The peer can ask git for the rest.
const MAX_DIFF_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub struct Commits {
    pub base: String,
    pub head: String,
}

/// For the peer's worker to read, and for its runner to act on.
pub fn handover_part(Handover { base, head, diff }: &Handover, contents: &mut Contents) -> Part {
    let diff = match diff.as_str() {
        "" => "They do not differ.".into(),
        diff => format!("`git diff {base} {head}` shows the change:\n\n{diff}"),
    };
    let note = format!("\nThe sender's work is the commit {head}, and its base is {base}. {diff}");
    let metadata = json!({ KEY: { "base": base, "head": head } });
    Part::Text(
        contents.add_text(note),
        Map::from_iter([("metadata".into(), metadata)]),
    )
}

impl Commits {
    /// The latest in these messages. No other caller may choose the commit that a turn starts from.
    pub fn in_messages(messages: &[Message], caller: &Caller) -> Option<Self> {
        let parts = messages.iter().flat_map(|message| &message.parts);
        let found = parts
            .rev()
            .find_map(|part| part.fields().get("metadata")?.get(KEY));
        Self::deserialize(found.filter(|_| is_delegating_agent(caller))?).ok()
    }
}

impl CheckoutGuard {
    /// The work as it stands, committed or not.
    pub async fn hand_over(&self) -> anyhow::Result<Handover> {
        let base = match &self.base {
            Some(base) => base.clone(),
            None => self.files.baseline().await?.start.unwrap_or("HEAD".into()),
        };
        let (git, head) = (&self.files.git, self.files.snapshot("HEAD").await?);
        let base = remote::resolve(git, &base).await?;
        let diff = patch::start_of_diff(git, &base, &head, MAX_DIFF_BYTES).await?;
        Ok(Handover { base, head, diff })
    }
}

impl Worktree {
    /// Gives the worktree this commit's files, unless its own work is built on them already.
    /// Other work of its own stays in the branch's history.
    pub(super) async fn start_from(&self, commit: &str) -> anyhow::Result<()> {
        let (git, branch) = (&self.files.git, self.name.reference());
        self.commit("Save the work of an interrupted turn").await?;
        let (tip, mut baseline) = (
            remote::resolve(git, &branch).await?,
            self.files.baseline().await?,
        );
        let shared = git.ask(&["merge-base", &tip, commit]).await?;
        let has_own_work = baseline.start.as_ref() != Some(&tip) && shared.as_ref() != Some(&tip);
        // The delegator has taken back work that it had handed over.
        let earlier = baseline.start.as_deref().filter(|it| *it != commit);
        let has_gone_back = match earlier {
            Some(earlier) => git
                .ask(&["merge-base", "--is-ancestor", commit, earlier])
                .await?
                .is_some(),
            None => false,
        };
        let new_tip = match shared {
            _ if !has_own_work => commit.into(),
            Some(shared) if shared == commit && !has_gone_back => return Ok(()),
            _ => {
                let (tree, message) = (
                    format!("{commit}^{{tree}}"),
                    "Start from the delegator's work",
                );
                git.run(&[
                    "commit-tree",
                    &tree,
                    "-p",
                    commit,
                    "-p",
                    &tip,
                    "-m",
                    message,
                ])
                .await?
            }
        };
        self.check_out(&new_tip).await?;
        git.run(&["update-ref", &branch, &new_tip, &tip]).await?;
        git.run(&["symbolic-ref", "HEAD", &branch]).await?;
        baseline.start = Some(commit.into());
        baseline.update(self.files.baseline_file.clone()).await
    }
}
