//! Telling each thread what has become of its requests, once.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use onit_actors::{
    journal::ContentReader,
    model::{Kind, Part, Role, TaskState},
};
use tokio::time::Instant;

use super::{Connector, Error, Result};
use crate::{
    a2a::KIND_KEY,
    authority::embedded::{InboxEvent, Refusal, Watch},
    forge::{
        self,
        store::{Action, Request},
        text::{inert, marker},
        unless_refused,
    },
};

/// A comment whose answer was lost may still be on its way for this long.
const TIME_TO_ARRIVE: SignedDuration = SignedDuration::from_secs(5);
/// In polls, after a refusal such as that of a locked thread.
const HELD_FOR: u32 = 4;
const PROGRESS: &str = "progress";
const ENDED: &str = "This work has ended.";
/// Its updates are all alike, and a long queue's would use up the forge's limits.
const QUEUED: &str = "The task is queued";

impl Connector {
    /// Takes every open request as far as it goes. `watches` gets one for each task that may bring news.
    pub(super) async fn advance(&mut self, watches: &mut Vec<Watch>) -> Result<()> {
        let mut admitted = Ok(());
        for mut request in self.store.open_requests().await? {
            admitted = self.admit(&mut request).await;
            if admitted.is_err() {
                break;
            }
        }
        let requests = self.store.open_requests().await?;
        self.forge.status.lock().open_requests = requests.len();
        watches.extend(
            requests
                .iter()
                .filter_map(|it| Some(self.intake.inbox().watch(it.task.as_ref()?))),
        );
        for mut request in requests {
            if self
                .held
                .get(&request.id)
                .is_some_and(|(until, _)| Instant::now() < *until)
            {
                continue;
            }
            self.held.remove(&request.id);
            match self.tell(&mut request).await {
                Err(Error::Forge(refusal @ forge::Error::Refused(..))) => {
                    self.on_refusal(request, refusal).await?
                }
                told => told?,
            }
        }
        admitted
    }

    async fn on_refusal(&mut self, mut request: Request, refusal: forge::Error) -> Result<()> {
        // A token that has lost the repository gets 404 too.
        self.forge.api.default_branch().await?;
        let cause = format!("cannot post on #{}: {refusal}", request.thread);
        if unless_refused(self.forge.api.comments(request.thread).await)?.is_none()
            && !matches!(refusal, forge::Error::Refused(403, _))
        {
            log::warn!("{}: {cause}. It is gone", self.forge.config.repository);
            request.action.take_if(|it| matches!(it, Action::Say(_)));
            self.store
                .save(&Request {
                    receipt: None,
                    task: None,
                    ..request
                })
                .await?;
        } else {
            let wait = self
                .forge
                .config
                .poll_seconds
                .0
                .saturating_mul(HELD_FOR)
                .min(Duration::from_hours(1));
            self.held.insert(request.id, (Instant::now() + wait, cause));
        }
        Ok(())
    }

    async fn tell(&self, request: &mut Request) -> Result<()> {
        match request.action.clone() {
            None => {}
            Some(Action::Free) => return self.free(request).await,
            Some(Action::Say(words)) => {
                if self.post_once(request, "reply", &words).await?.is_some() {
                    (request.action, request.receipt) = (None, None);
                    self.store.save(request).await?;
                }
                return Ok(());
            }
            Some(_) => return Ok(()),
        }
        if let Some(post) = request.receipt.take() {
            // The comment may be gone, or reactions turned off.
            unless_refused(self.forge.api.react(post).await)?;
            self.store.save(request).await?;
        }
        let Some(task) = &request.task else {
            return Ok(());
        };
        match self
            .intake
            .inbox()
            .task(&request.conversation.caller, task, Some(0))
            .await
        {
            Ok(mut task) => match task.events.pop().filter(|it| it.position > request.told) {
                Some(event) => self.tell_event(request, event).await,
                None => Ok(()),
            },
            Err(Refusal::Missing) => self
                .tell_end(
                    request,
                    "outcome",
                    "The task has ended, and is no longer kept.",
                    true,
                )
                .await
                .map(drop),
            Err(refusal) => Err(refusal.into()),
        }
    }

    async fn tell_event(&self, request: &mut Request, event: InboxEvent) -> Result<()> {
        let message = event
            .message
            .filter(|(role, _)| *role == Role::Worker)
            .map(|(_, it)| it)
            .unwrap_or_default();
        let is_update = message.metadata.is_some_and(|it| {
            it.get(KIND_KEY)
                .is_some_and(|kind| *kind == Kind::Update.to_string())
        });
        let text = message
            .parts
            .iter()
            .find_map(Part::text)
            .cloned()
            .unwrap_or("".into());
        let text = self
            .runner
            .journal
            .read(move |db| ContentReader(db).text(&text))
            .await?;
        let words = match event.state {
            state if state.is_active() => None,
            TaskState::InputRequired => Some(format!(
                "I have a question. The next comment answers it.\n\n{text}"
            )),
            TaskState::Completed => Some(text.clone()),
            TaskState::Canceled => Some("The task was canceled.".into()),
            _ => Some(format!("The task has failed.\n\n{text}")),
        };
        let is_over = event.state.is_terminal();
        let is_told = match words {
            Some(words) => {
                self.tell_end(
                    request,
                    &if is_over {
                        "outcome".into()
                    } else {
                        format!("question-{}", event.position)
                    },
                    &words,
                    is_over,
                )
                .await?
            }
            None => {
                request.question = None;
                !is_update
                    || text.starts_with(QUEUED) && request.progress.is_some()
                    || self.show_progress(request, &text).await?
            }
        };
        if is_told {
            request.told = event.position;
            self.store.save(request).await?;
        }
        Ok(())
    }

    /// A question ends the work only for now. `false` if it must be tried again.
    async fn tell_end(
        &self,
        request: &mut Request,
        name: &str,
        words: &str,
        is_over: bool,
    ) -> Result<bool> {
        if request
            .posting
            .as_ref()
            .is_some_and(|(it, _)| it == PROGRESS)
            && !self.show_progress(request, ENDED).await?
        {
            return Ok(false);
        }
        if request.progress.is_some() {
            self.show_progress(
                request,
                if is_over {
                    ENDED
                } else {
                    "This work waits for an answer."
                },
            )
            .await?;
        }
        let Some(id) = self.post_once(request, name, words).await? else {
            return Ok(false);
        };
        request.question = Some(id).filter(|_| !is_over);
        request.task.take_if(|_| is_over);
        self.store.save(request).await?;
        Ok(true)
    }

    async fn show_progress(&self, request: &mut Request, words: &str) -> Result<bool> {
        match request.progress {
            // Someone may have deleted it.
            Some(id) => drop(unless_refused(
                self.forge
                    .api
                    .edit_comment(id, &body_of(request, PROGRESS, words))
                    .await,
            )?),
            None => request.progress = self.post_once(request, PROGRESS, words).await?,
        }
        Ok(request.progress.is_some())
    }

    /// Gives the comment's id, for the caller to journal. `None` while an earlier try may yet arrive.
    async fn post_once(
        &self,
        request: &mut Request,
        name: &str,
        words: &str,
    ) -> Result<Option<u64>> {
        let api = &self.forge.api;
        if let Some((_, since)) = request.posting.clone().filter(|(it, _)| it == name) {
            let (me, start, is_overdue) = (
                api.own_login().await?,
                body_of(request, name, ""),
                Timestamp::now().duration_since(since).abs() > TIME_TO_ARRIVE,
            );
            let found = api
                .comments(request.thread)
                .await?
                .into_iter()
                .find(|it| it.user.is(&me) && it.body.starts_with(start.trim_end()));
            if found.is_some() || !is_overdue {
                request.posting.take_if(|_| found.is_some());
                return Ok(found.map(|it| it.id));
            }
        }
        request.posting = Some((name.into(), Timestamp::now()));
        self.store.save(request).await?;
        let posted = api
            .comment(request.thread, &body_of(request, name, words))
            .await;
        if posted.is_err() {
            request.posting = Some((name.into(), Timestamp::now()));
            self.store.save(request).await?;
        }
        request.posting = None;
        Ok(Some(posted?))
    }
}

fn body_of(request: &Request, name: &str, words: &str) -> String {
    marker(&format!("{} {name}", request.id)) + &inert(words)
}
