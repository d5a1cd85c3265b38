//! What comes before and after an attempt, whatever the kind of worker.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use futures_util::FutureExt;
use onit_actors::{
    TurnLink,
    journal::{ContentReader, Journal},
    model::Message,
    ports::{Failure, Turn, TurnEnd, Worker},
};
use tempfile::TempDir;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    TurnRoutes,
    attempt::{Attempt, WorkerKind, end_before_start},
    files,
    input::Paragraph,
    redact::Redactor,
    scratch::Scratch,
    tokens::TurnHandle,
    workspace::{Worktree, Worktrees},
};

/// A service manager signals onit and its workers together. onit must notice its own signal
/// first, or it would fail a turn that ought to resume.
const TIME_TO_NOTICE_SHUTDOWN: Duration = Duration::from_millis(200);

pub struct Runner {
    pub kind: Box<dyn WorkerKind>,
    pub directory: PathBuf,
    pub worktrees: Option<Arc<Worktrees>>,
    pub journal: Journal,
    pub routes: TurnRoutes,
    pub scratch: Scratch,
    pub redactor: Redactor,
}

#[async_trait]
impl Worker for Runner {
    async fn run(&self, turn: Turn, link: TurnLink) -> TurnEnd {
        let must_stop = || link.stopped().now_or_never().is_some();
        if must_stop() {
            return TurnEnd::Stopped;
        }
        let end = match &self.worktrees {
            Some(worktrees) => {
                self.attempt_in_worktree(worktrees, turn, link.clone())
                    .await
            }
            None => self.attempt(turn, link.clone(), None).await,
        };
        let end = end.unwrap_or_else(|error| end_before_start(&error));
        if let TurnEnd::Failed {
            failure: Failure::Killed,
            ..
        } = end
        {
            let _ = timeout(TIME_TO_NOTICE_SHUTDOWN, link.stopped()).await;
        }
        // A program that exits with 0 on SIGTERM has still not finished its work.
        if must_stop() { TurnEnd::Stopped } else { end }
    }
}

impl Runner {
    /// What a stopped attempt leaves is committed by the next one, or when the worktree is removed.
    async fn attempt_in_worktree(
        &self,
        worktrees: &Worktrees,
        turn: Turn,
        link: TurnLink,
    ) -> anyhow::Result<TurnEnd> {
        let worktree = tokio::select! {
            entered = worktrees.enter(&turn) => entered.context("cannot prepare a worktree")?,
            () = link.stopped() => return Ok(TurnEnd::Stopped),
        };
        let mut end = self
            .attempt(turn, link.clone(), Some(worktree.clone()))
            .await?;
        let saved = tokio::select! {
            biased;
            () = link.stopped() => return Ok(TurnEnd::Stopped),
            saved = worktree.save_after_turn() => saved,
        };
        if let TurnEnd::Answered(text) = &mut end {
            saved.append_to(text);
        }
        Ok(end)
    }

    async fn attempt(
        &self,
        turn: Turn,
        link: TurnLink,
        worktree: Option<Arc<Worktree>>,
    ) -> anyhow::Result<TurnEnd> {
        let mut attempt = self.prepare(turn, link, worktree).await?;
        let end = self.kind.run(&attempt).await;
        // It may hold many files, and large ones.
        if let Some(folder) = attempt.scratch.take() {
            spawn_blocking(|| drop(folder)).await?;
        }
        let mut end = end?;
        if let TurnEnd::Failed { detail, .. } | TurnEnd::Unavailable { detail, .. } = &mut end {
            *detail = self.redactor.clean(detail, attempt.token.expose());
        }
        Ok(end)
    }

    async fn prepare(
        &self,
        turn: Turn,
        link: TurnLink,
        worktree: Option<Arc<Worktree>>,
    ) -> anyhow::Result<Attempt> {
        let (messages, scratch) = (turn.messages.clone(), self.scratch.clone());
        let needs_scratch = self.kind.needs_scratch();
        let unpack = move |db: &_| {
            Ok(Input::unpack(
                messages,
                &scratch,
                needs_scratch,
                ContentReader(db),
            ))
        };
        let Input {
            messages,
            scratch,
            files,
        } = self.journal.read(unpack).await??;
        let directory = match &worktree {
            Some(worktree) => worktree.directory().await?,
            None => self.directory.clone(),
        };
        let handle = TurnHandle::new(
            link.clone(),
            directory.clone(),
            worktree,
            (self.journal.clone(), turn.task.clone()),
        );
        Ok(Attempt {
            turn,
            messages,
            token: self.routes.issue_token(handle),
            link,
            directory,
            routes_url: self.routes.url(),
            scratch,
            files,
        })
    }
}

/// A turn's messages, read from the journal, and the folders that they needed.
struct Input {
    messages: Vec<Paragraph>,
    scratch: Option<TempDir>,
    files: Option<PathBuf>,
}

impl Input {
    fn unpack(
        mut messages: Vec<Message>,
        scratch: &Scratch,
        needs_scratch: bool,
        content: ContentReader<'_>,
    ) -> anyhow::Result<Self> {
        files::forget_paths(&mut messages);
        let has_files = files::any_in(&messages);
        let scratch = (has_files || needs_scratch).then(|| scratch.folder());
        let scratch = scratch
            .transpose()
            .context("cannot make a temporary folder")?;
        let files = scratch.as_ref().filter(|_| has_files);
        let files = files.map(|scratch| scratch.path().join("files"));
        if let Some(folder) = &files {
            let unpacked = files::unpack(&mut messages, folder, content);
            unpacked.context("cannot write the caller's files")?;
        }
        let paragraphs = messages.iter().map(|it| Paragraph::read(it, content));
        Ok(Self {
            messages: paragraphs.collect::<Result<_, _>>()?,
            scratch,
            files,
        })
    }
}
