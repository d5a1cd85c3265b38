//! Looking after onit's own pull requests: red CI, a conflict, and the end.

use std::mem;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Connector, Error, Result, brief,
    verdict::{self, Next},
};
use crate::{
    a2a::start::Asked,
    forge::{
        self,
        model::{CheckState, PullRequest},
        store::{Action, Pull, Request},
    },
    git::TASK_TRAILER,
};

/// The wait between two looks is this share of the time since anything happened, up to that many polls.
const QUIET_SHARE: u32 = 10;
const MOST_POLLS: u32 = 20;

pub(super) struct Look {
    since: Instant,
    due: Instant,
    /// The head and the base that git has found to merge well.
    merges: Option<(String, String)>,
}

impl Connector {
    pub(super) async fn watch_pulls(&mut self) -> Result<()> {
        let (pulls, hinted) = (
            self.store.open_pulls().await?,
            mem::take(&mut *self.forge.hinted_commits.lock()),
        );
        self.forge.status.lock().open_pull_requests = pulls.len();
        self.looks.retain(|number, _| {
            pulls
                .iter()
                .any(|it| it.number == *number && !hinted.contains(&it.head))
        });
        for pull in pulls {
            let (now, number) = (Instant::now(), pull.number);
            let mut look = self.looks.remove(&number).unwrap_or(Look {
                since: now,
                due: now,
                merges: None,
            });
            if look.due <= now {
                match self.look_at(pull.clone(), &mut look).await {
                    Err(Error::Forge(forge::Error::Refused(404 | 410, _))) => {
                        // It has been deleted, unless the token has lost the whole repository.
                        self.forge.api.default_branch().await?;
                        if forge::unless_refused(self.forge.api.pull_request(number).await)?
                            .is_none()
                        {
                            self.end(pull, None).await?;
                        }
                    }
                    looked => looked?,
                }
                look.due = now
                    + (look.since.elapsed() / QUIET_SHARE)
                        .min(self.forge.config.poll_seconds.0.saturating_mul(MOST_POLLS));
            }
            self.looks.insert(number, look);
        }
        Ok(())
    }

    async fn look_at(&self, mut pull: Pull, look: &mut Look) -> Result<()> {
        let api = &self.forge.api;
        // This comes first: a task that ends meanwhile may have pushed.
        let is_busy = !self.open_tasks(&pull.conversation).await?.is_empty();
        let seen = api.pull_request(pull.number).await?;
        if !seen.is_open() {
            return self.end(pull, Some(&seen)).await;
        }
        if seen.head.sha != pull.head {
            if !api
                .commit_message(&seen.head.sha)
                .await?
                .contains(TASK_TRAILER)
            {
                pull.last_push.clone_from(&seen.head.sha);
            }
            (pull.head, look.since) = (seen.head.sha.clone(), Instant::now());
            self.store.save_pull(&pull).await?;
        }
        let requests = self.store.requests_on(pull.number).await?;
        if is_busy || requests.iter().any(|it| it.action.is_some()) || self.is_capped(&requests) {
            look.since = Instant::now();
            return Ok(());
        }
        let (conflict, checks) = (
            format!("conflict-{}-{}", pull.number, pull.head),
            api.checks(&pull.head).await?,
        );
        let conflicts = if requests.iter().any(|it| it.id == conflict) {
            None
        } else {
            self.conflicts(&pull, &seen, look).await
        };
        let (mut request, start) = (self.request_about(&pull), |title: &str, text| {
            Some(Action::Start {
                text,
                asked: Asked {
                    title: Some(title.into()),
                    ..Asked::default()
                },
            })
        });
        (request.id, request.action) = match (conflicts, verdict::on_checks(&pull, &checks, &requests, self.forge.config.fix_rounds)) {
            (Some((base, files)), _) => (conflict, start("Resolve the conflict with the base", brief::conflict(pull.number, &base, &files))),
            (None, Next::Wait) => return Ok(()),
            (None, Next::Mend(id)) => {
                let failed: Vec<_> = checks.into_iter().filter(|it| it.state == CheckState::Failed).collect();
                request.round_of = Some(verdict::round_of(&pull));
                (id, start("Mend CI", brief::red_ci(pull.number, &pull.head, &failed, &api.failed_jobs(&pull.head).await?)))
            }
            (None, Next::GiveUp(id)) => (id, Some(Action::Say("CI is still red, and I have used up my tries. I go on once a person comments or pushes.".into()))),
        };
        request.is_run = matches!(request.action, Some(Action::Start { .. }));
        // A forge shows a push on its pull request only after a moment.
        if !request.is_run
            || self
                .runner
                .is_head(
                    &self.task_in(&pull.conversation),
                    &seen.head.branch,
                    &pull.head,
                )
                .await
        {
            self.store.save(&request).await?;
        }
        Ok(())
    }

    /// The base's name and the files. The forge's word is only a reason to ask git.
    async fn conflicts(
        &self,
        pull: &Pull,
        seen: &PullRequest,
        look: &mut Look,
    ) -> Option<(String, Vec<String>)> {
        let ends = (seen.head.sha.clone(), seen.base.sha.clone());
        if seen.mergeable != Some(false) || look.merges.as_ref() == Some(&ends) {
            return None;
        }
        let found = self
            .runner
            .conflicts(
                &self.task_in(&pull.conversation),
                &seen.base.branch,
                &seen.head.branch,
            )
            .await;
        let found = found
            .inspect_err(|error| {
                log::warn!("cannot tell whether {} conflicts: {error:#}", pull.url)
            })
            .ok()?;
        look.merges = found.is_none().then_some(ends);
        found
    }

    async fn end(&self, mut pull: Pull, seen: Option<&PullRequest>) -> Result<()> {
        let mut request = self.request_about(&pull);
        let closed_at = seen.and_then(|it| it.closed_at).unwrap_or_default();
        (request.id, request.action) = (
            format!("closed-{}-{}", pull.number, closed_at.as_second()),
            Some(Action::End),
        );
        if !self
            .store
            .requests_on(pull.number)
            .await?
            .iter()
            .any(|it| it.id == request.id)
        {
            self.store.save(&request).await?;
        }
        let is_merged = seen.is_some_and(|it| it.merged_at.is_some());
        pull.ending = Some(
            self.store
                .ending_of(&pull, Timestamp::now(), is_merged)
                .await?,
        );
        log::info!(
            "{} is {}",
            pull.url,
            if is_merged { "merged" } else { "closed" }
        );
        Ok(self.store.save_pull(&pull).await?)
    }

    fn request_about(&self, pull: &Pull) -> Request {
        Request {
            thread: pull.number,
            at: self.forge.api.now(),
            person: pull.person.clone(),
            conversation: pull.conversation.clone(),
            ..Request::default()
        }
    }
}
