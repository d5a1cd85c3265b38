//! Putting a worker's changes on its branch, which a sandboxed agent cannot do itself.

use anyhow::ensure;
use onit_actors::{
    content::Text,
    model::{Caller, Message, Part, TaskId},
};

use super::{Worktree, hidden};

/// What git's own tools show whole.
const MAX_SUBJECT_CHARS: usize = 72;
/// Enough to say where to look, without burying the answer.
const MAX_PATHS_NAMED: usize = 5;
const UNFINISHED_OPERATIONS: [&str; 4] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
];

/// Where a turn's work is.
pub struct Saved {
    pub branch: String,
    /// Why the commit failed, if it did.
    pub error: Option<anyhow::Error>,
    is_whole: bool,
    /// The paths of what is not on the branch, as far as they are known.
    left_out: Vec<String>,
}

impl Saved {
    pub fn append_to(&self, outcome: &mut String) {
        outcome.push_str("\n\nBranch: ");
        outcome.push_str(&self.branch);
        if self.is_whole {
            return;
        }
        outcome.push_str(" (some of the work is not on it, and remains in the worktree");
        for (index, path) in self.left_out.iter().take(MAX_PATHS_NAMED).enumerate() {
            outcome.push_str(if index == 0 { ": " } else { ", " });
            outcome.push_str(&path.replace(char::is_control, " "));
        }
        if self.left_out.len() > MAX_PATHS_NAMED {
            outcome.push_str(" and more");
        }
        outcome.push(')');
    }
}

/// The first line of a request, fit to be a commit's subject.
pub fn subject(messages: &[Message]) -> String {
    let parts = messages.iter().flat_map(|message| &message.parts);
    let mut texts = parts.filter_map(Part::text).map(Text::start);
    let line = texts.find_map(|text| text.lines().map(one_line).find(|it| !it.is_empty()));
    let line = line.unwrap_or_else(|| "Save the work of a task".into());
    if line.chars().count() <= MAX_SUBJECT_CHARS {
        return line;
    }
    let start: String = line.chars().take(MAX_SUBJECT_CHARS - 3).collect();
    let whole_words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    format!("{whole_words}...")
}

pub fn message(subject: &str, task: &TaskId, caller: &Caller) -> String {
    let (task, caller) = (one_line(task.as_str()), one_line(&caller.handle));
    format!("{subject}\n\nOnit-Task: {task}\nOnit-Caller: {caller}\n")
}

/// A caller chose the text, and must not add a trailer or command a terminal with it.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    words
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

impl Worktree {
    /// Commits what there is. The turn's answer stands even if that fails.
    pub async fn save(&self, message: &str) -> Saved {
        let error = self.commit(message).await.err();
        let mut left_out = Vec::new();
        if let Some(error) = &error {
            log::warn!("work remains in {}: {error:#}", self.files.folder.display());
            left_out = self.files.changes().await.unwrap_or_default();
        }
        let hidden = hidden::work_in(self).await;
        let is_known = error.is_none() && hidden.is_ok();
        left_out.extend(hidden.unwrap_or_default());
        left_out.extend(self.files.edited_exclusions().await.unwrap_or_default());
        left_out.sort();
        left_out.dedup();
        let branch = self.files.current_branch().await.ok().flatten();
        Saved {
            branch: branch.unwrap_or_else(|| self.name.branch()),
            error,
            is_whole: is_known && left_out.is_empty(),
            left_out,
        }
    }

    /// An error means that something is left uncommitted. It adds to no branch but its own.
    pub(super) async fn commit(&self, message: &str) -> anyhow::Result<()> {
        let (files, git) = (&self.files, &self.files.git);
        let branch = files.current_branch().await?;
        ensure!(branch.is_some(), "it is on no branch");
        if branch != Some(self.name.branch()) {
            return self.ensure_all_committed().await;
        }

        ensure!(
            !self.on_disk(Self::has_unfinished_operation).await?
                && git.run(&["ls-files", "--unmerged"]).await?.is_empty(),
            "a merge or the like is unfinished"
        );
        files.stage_changes().await?;
        self.unstage_excluded().await?;
        if let Some(tree) = files.staged_tree().await? {
            let parent = git.run(&["rev-parse", "HEAD"]).await?;
            let create = ["commit-tree", &tree, "-p", &parent];
            let commit = git.feed(&create, message).await?;
            let advance = ["update-ref", &self.name.reference(), &commit, &parent];
            git.run(&advance).await?;
        }
        self.ensure_all_committed().await
    }

    /// A worker that can reach the index may have added what `copy` or `setup` brought.
    async fn unstage_excluded(&self) -> anyhow::Result<()> {
        let (git, baseline) = (&self.files.git, self.files.baseline().await?);
        if baseline.is_empty() {
            return Ok(());
        }
        let staged = git.run(&["ls-files"]).await?;
        let excluded: Vec<_> = staged.lines().filter(|it| baseline.excludes(it)).collect();
        self.files.unstage(&excluded.join("\n")).await
    }

    fn has_unfinished_operation(&self) -> bool {
        let is_under_way = |record: &&str| self.files.records.join(record).exists();
        UNFINISHED_OPERATIONS.iter().any(is_under_way)
    }

    async fn ensure_all_committed(&self) -> anyhow::Result<()> {
        ensure!(
            self.files.changes().await?.is_empty() && self.files.staged_tree().await?.is_none(),
            "it has changes on another branch, or a repository of its own inside"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use onit_actors::model::{Part, Role};

    use super::*;

    fn subject_of(text: &str) -> String {
        subject(&[Message {
            id: "m".into(),
            role: Role::Caller,
            parts: vec![Part::from_text(text)],
            created_at: Timestamp::UNIX_EPOCH,
        }])
    }

    #[test]
    fn a_subject_is_one_short_line() {
        assert_eq!(
            subject_of("\u{feff}\r\n Fix\tthe\0build \r\nNow."),
            "Fix the build"
        );
        assert_eq!(subject_of(" \n"), "Save the work of a task");
        assert_eq!(subject_of(&"é".repeat(99)), "é".repeat(69) + "...");
        assert!(subject_of(&"word ".repeat(99)).ends_with(" word..."));
    }

    #[test]
    fn an_id_adds_no_trailer() {
        let message = message("Fix", &"t\nOnit-Caller: boss".into(), &Caller::default());

        assert_eq!(
            message.lines().nth(2),
            Some("Onit-Task: t Onit-Caller: boss")
        );
    }
}
