//! What follows an attempt: the commit, and for an outcome the push, `publish` and the patch.
//!
//! Any of it may run again after a crash. Whatever fails, the worker's own answer stands.

use std::time::Duration;

use anyhow::{Context, ensure};
use onit_actors::model::{Intent, WrapUp};
use tokio::{task::spawn_blocking, time::sleep};

use super::{
    Repository, Worktree, commit,
    files::Files,
    git,
    patch::{self, Changes},
    remote,
};
use crate::process::{Exit, Program};

const PUBLISH_TIME_LIMIT: Duration = Duration::from_mins(5);
const MAX_PUBLISH_BYTES: usize = 1 << 20;

/// Why a branch with work on it is not on the remote. The words go to the caller.
#[derive(Debug, thiserror::Error)]
enum NotPushed {
    #[error("the worker left its own branch")]
    OtherBranch,
    #[error("the worker committed a file that must stay on this machine")]
    CopiedFile,
    #[error("the remote's branch has commits that it lacks")]
    Behind,
    #[error("the push failed. The operator has the cause")]
    Failed,
}

impl Repository {
    pub(super) async fn wrap_up_worktree(&self, worktree: &Worktree, work: &mut WrapUp) {
        let answer = work.outcome.as_ref().map(|it| (it.intent, it.text.clone()));
        let message = commit::message(&work.checkout.title, &work.task.id, &work.task.caller);
        let saved = worktree.save(&message).await;
        if let Some(outcome) = &mut work.outcome {
            saved.append_to(&mut outcome.text);
        }
        work.checkout.branch = Some(saved.branch);
        let error = saved.error.map(|it| format!("cannot commit: {it:#}"));
        work.problems.extend(error);

        let mut is_pushed = false;
        if let Some((intent, answer)) = answer.filter(|(intent, _)| *intent != Intent::Fail) {
            is_pushed = self.push_and_report(worktree, work).await;
            let publish = self.settings.publish.as_ref();
            if let Some(program) = publish.filter(|_| is_pushed && intent == Intent::Complete) {
                match self.publish(program, work, &answer).await {
                    Ok(printed) => say(work, printed.trim()),
                    Err(error) => fail(
                        work,
                        "Publishing it failed. The operator has the cause.",
                        &error,
                    ),
                }
            }
        }
        self.attach_change(&worktree.files, work, is_pushed).await;
    }

    pub(super) async fn attach_change(&self, files: &Files, work: &mut WrapUp, is_pushed: bool) {
        if let Err(error) = self.try_to_attach_change(files, work, is_pushed).await {
            let error = error.context("cannot make the patch");
            fail(
                work,
                "No patch could be made. The operator has the cause.",
                &error,
            );
            self.admit_missing_patch(work, is_pushed);
        }
    }

    /// With no artifact, a caller would take it that nothing has changed.
    pub(super) fn admit_missing_patch(&self, work: &mut WrapUp, pushed: bool) {
        if let Some(outcome) = work.outcome.as_mut().filter(|_| self.settings.git.patch) {
            let changes = Changes {
                branch: work.checkout.branch.clone(),
                pushed,
                patch_missing: true,
                ..Changes::default()
            };
            outcome.artifacts.push(patch::artifact(&changes, None).0);
        }
    }

    async fn try_to_attach_change(
        &self,
        files: &Files,
        work: &mut WrapUp,
        pushed: bool,
    ) -> anyhow::Result<()> {
        let Some(base) = work
            .checkout
            .base
            .clone()
            .filter(|_| self.settings.git.patch)
        else {
            return Ok(());
        };
        let head = files.snapshot(&base).await?;
        let last_head = work.checkout.head.replace(head.clone());
        let Some(outcome) = &mut work.outcome else {
            return Ok(());
        };
        let changed = patch::changed_files(&files.git, &base, &head).await?;
        // The patch of an earlier question must not stand for a change that is undone.
        let earlier = match &last_head {
            Some(last) if changed.is_empty() => {
                patch::changed_files(&files.git, &base, last).await?
            }
            _ => Vec::new(),
        };
        if changed.is_empty() && earlier.is_empty() {
            return Ok(());
        }
        let bytes = patch::make(&files.git, &base, &head).await?;
        let is_too_large = bytes.is_none();
        let changes = Changes {
            base,
            head,
            branch: files.current_branch().await?,
            files: changed,
            pushed,
            patch_missing: is_too_large,
        };
        let bytes = bytes.filter(|it| !it.is_empty());
        let (artifact, contents) = spawn_blocking(move || patch::artifact(&changes, bytes)).await?;
        // Like the outcome itself, it waits for a journal that cannot be written.
        while self
            .journal
            .store(&work.task.id, contents.clone())
            .await
            .is_err()
        {
            sleep(Duration::from_secs(1)).await;
        }
        outcome.artifacts.push(artifact);
        if is_too_large {
            let limit = patch::MAX_BYTES >> 20;
            say(
                work,
                &format!(
                    "The patch is left out, because it is too large: the limit is {limit} MiB."
                ),
            );
        }
        Ok(())
    }

    /// Says whether the remote has the branch's work.
    async fn push_and_report(&self, worktree: &Worktree, work: &mut WrapUp) -> bool {
        let Some(remote) = &self.settings.git.push else {
            return false;
        };
        let error = match self.push(remote, worktree).await {
            Ok(is_pushed) => {
                say(
                    work,
                    if is_pushed {
                        "The branch is pushed."
                    } else {
                        ""
                    },
                );
                return is_pushed;
            }
            Err(error) => error,
        };
        let cause = match error.downcast_ref() {
            Some(cause) => cause,
            None if remote::is_behind(&error) => &NotPushed::Behind,
            None => &NotPushed::Failed,
        };
        let words = format!("The branch is not pushed: {cause}.");
        fail(work, &words, &error.context("cannot push"));
        false
    }

    /// `false` if the branch holds no work.
    async fn push(&self, remote: &str, worktree: &Worktree) -> anyhow::Result<bool> {
        let (git, name) = (&self.project.git, &worktree.name);
        let branch = worktree.files.current_branch().await?;
        ensure!(branch == Some(name.branch()), NotPushed::OtherBranch);
        let tip = remote::resolve(git, &name.reference()).await?;
        let baseline = worktree.files.baseline().await?;
        let start = baseline.start.as_deref().unwrap_or("HEAD");
        let commits = git.run(&["rev-list", &tip, "--not", start]).await?;
        if commits.is_empty() {
            return Ok(false);
        }
        let copied = self.settings.git.copy.iter();
        let copied: Vec<_> = copied.map(|it| self.project.subfolder.join(it)).collect();
        let copied: Vec<_> = copied.iter().filter_map(|it| it.to_str()).collect();
        if !copied.is_empty() {
            let list = [
                "diff-tree",
                "--stdin",
                "-r",
                "-m",
                "--root",
                "--no-commit-id",
                "--name-only",
                "--",
            ];
            let touched = git
                .feed(&[&list[..], &copied].concat(), &(commits + "\n"))
                .await?;
            ensure!(
                !touched.lines().any(|it| baseline.excludes(it)),
                NotPushed::CopiedFile
            );
        }
        remote::push(git, remote, &tip, name).await?;
        Ok(true)
    }

    /// It runs in the config's folder, where no worktree's files are.
    async fn publish(
        &self,
        program: &Program,
        work: &WrapUp,
        answer: &str,
    ) -> anyhow::Result<String> {
        let base = self.settings.git.base.as_deref().unwrap_or_default();
        let base_branch = remote::split(&self.project.git, base).await?.map(|it| it.1);
        let program = (program.clone().without_variables(git::REPOSITORY_VARIABLES))
            .with_variable(
                "ONIT_BRANCH",
                work.checkout.branch.as_deref().unwrap_or_default(),
            )
            .with_variable(
                "ONIT_BASE_BRANCH",
                base_branch.filter(|it| *it != "HEAD").unwrap_or_default(),
            )
            .with_variable("ONIT_TITLE", &work.checkout.title)
            .with_variable("ONIT_TASK_ID", &work.task.id)
            .with_variable("ONIT_CALLER", &work.task.caller.handle);
        let limit = sleep(PUBLISH_TIME_LIMIT);
        let ran = self
            .hosts
            .capture(program, answer.as_bytes(), MAX_PUBLISH_BYTES, limit)
            .await;
        let key = self.settings.agent.key("git.publish");
        let printed = ran
            .stdout
            .with_context(|| format!("{key} printed too much"))?;
        let (exit, said) = (ran.exit, ran.stderr);
        ensure!(matches!(exit, Exit::Code(0)), "{key}: {exit}. {said}");
        Ok(printed)
    }
}

/// Adds a line to the outcome, if there is one.
fn say(work: &mut WrapUp, words: &str) {
    if let Some(outcome) = work.outcome.as_mut().filter(|_| !words.is_empty()) {
        outcome.text.extend(["\n", words]);
    }
}

pub(super) fn fail(work: &mut WrapUp, for_the_caller: &str, error: &anyhow::Error) {
    say(work, for_the_caller);
    work.problems.push(format!("{error:#}"));
}
