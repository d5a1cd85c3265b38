//! Posting notifications. Each config has a cursor and a loop of its own, so a dead URL holds up nothing else.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use log::Level;
use onit_actors::{backoff::Backoff, content::Document, journal::JournalError};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Config, Guard, slots::Slots};
use crate::{
    a2a::A2A_JSON,
    authority::embedded::{Backlog, Due, Inbox, PushCursor, PushTarget},
    base::http_client,
    http::a2a::{legacy, render},
    service::Agents,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// An event that is older gets one more try, and is then skipped.
const RETRIED_FOR: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub struct Sender {
    inbox: Inbox,
    agents: Arc<Agents>,
    guard: Guard,
    http: reqwest::Client,
    slots: Arc<Slots>,
    backoff: Backoff,
}

enum Advance {
    Sent,
    CaughtUp,
    Over,
}

/// The cause holds neither the URL nor anything that the receiver wrote.
struct Undelivered {
    cause: String,
    /// The receiver will never take this notification, though it may take the next.
    is_final: bool,
}

impl Sender {
    pub fn new(agents: Arc<Agents>, config: &Config) -> reqwest::Result<Self> {
        let guard = Guard::new(config);
        // A proxy would resolve names itself, past the guard.
        let http = http_client::builder()
            .no_proxy()
            .dns_resolver(guard.clone());
        Ok(Self {
            inbox: agents.inbox.clone(),
            agents,
            guard,
            http: http.timeout(REQUEST_TIMEOUT).build()?,
            slots: Arc::default(),
            backoff: Backoff::new(config.retry_seconds.0, LONGEST_WAIT),
        })
    }

    /// Resumes every unfinished cursor, and starts each new one.
    pub async fn run(self) {
        let mut last_started = 0;
        loop {
            match self.inbox.cursors_after(last_started).await {
                Ok(cursors) => {
                    for cursor in cursors {
                        last_started = cursor.key;
                        tokio::spawn(self.clone().serve(cursor));
                    }
                }
                Err(error) => self.wait_for_journal(&error).await,
            }
        }
    }

    async fn serve(self, cursor: PushCursor) {
        let mut watch = self.inbox.watch(&cursor.task);
        let mut failures = 0;
        loop {
            // The slot comes first, so that a config deleted during the wait for one is not used.
            let step = self.slots.run(&cursor, failures > 0, self.step(&cursor));
            match step.await {
                Ok(Advance::Over) => return,
                Ok(Advance::Sent) => failures = 0,
                Ok(Advance::CaughtUp) => {
                    failures = 0;
                    watch.changed().await;
                }
                Err(cause) => {
                    let level = if failures == 0 {
                        Level::Warn
                    } else {
                        Level::Debug
                    };
                    let (task, wait) = (&cursor.task, self.backoff.wait(failures));
                    log::log!(
                        level,
                        "task {task:?}: a push will be retried in {wait:?}: {cause}"
                    );
                    failures += 1;
                    sleep(wait).await;
                }
            }
        }
    }

    async fn step(&self, cursor: &PushCursor) -> Result<Advance, String> {
        let backlog = self.inbox.backlog(cursor).await;
        match backlog.map_err(|error| error.to_string())? {
            Backlog::Due(due)
                if !self
                    .agents
                    .admits(&due.task.header.agent, cursor.caller.as_str()) =>
            {
                log::info!(
                    "task {:?}: its pushes end, since its caller has lost access",
                    cursor.task
                );
                self.inbox
                    .advance(cursor, true)
                    .await
                    .map(|()| Advance::Over)
                    .map_err(|error| error.to_string())
            }
            // Boxed, so that the thousands of loops that only wait stay small.
            Backlog::Due(due) => Box::pin(self.deliver(cursor, &due))
                .await
                .map(|()| Advance::Sent),
            Backlog::CaughtUp => Ok(Advance::CaughtUp),
            Backlog::Over => Ok(Advance::Over),
        }
    }

    /// Posts one event and moves the cursor past it, or says why it must be tried again.
    async fn deliver(&self, cursor: &PushCursor, due: &Due) -> Result<(), String> {
        let happened_at = due.task.events.last().map(|event| event.at);
        let is_old = happened_at.is_none_or(|at| at + RETRIED_FOR < Timestamp::now());
        for body in notifications(due) {
            match self.post(&due.target, &body).await {
                Ok(()) => {}
                Err(failed) if failed.is_final || is_old => {
                    log::warn!(
                        "task {:?}: a push was dropped: {}",
                        cursor.task,
                        failed.cause
                    );
                }
                Err(failed) => return Err(failed.cause),
            }
        }
        let was_last = due.task.header.state.is_terminal();
        let advanced = self.inbox.advance(cursor, was_last).await;
        advanced.map_err(|error| error.to_string())
    }

    async fn post(&self, target: &PushTarget, body: &Value) -> Result<(), Undelivered> {
        let retry = |cause: String| Undelivered {
            cause,
            is_final: false,
        };
        let allowed = self.guard.check_address_in(&target.url);
        allowed.map_err(|private| retry(private.to_string()))?;
        let content_type = if target.is_legacy {
            "application/json"
        } else {
            A2A_JSON
        };
        let mut request = self
            .http
            .post(target.url.clone())
            .header(CONTENT_TYPE, content_type);
        if let Some(token) = &target.token {
            request = request.header("X-A2A-Notification-Token", token);
        }
        if let (Some(scheme), Some(credentials)) = (&target.scheme, &target.credentials) {
            request = request.header(AUTHORIZATION, format!("{scheme} {credentials}"));
        }
        let request =
            http_client::with_document(request, Document::new(body), self.inbox.journal());
        let response = request.send().await;
        let status = response
            .map_err(|error| retry(http_client::describe(error)))?
            .status();
        status
            .is_success()
            .then_some(())
            .ok_or_else(|| Undelivered {
                cause: format!("the receiver answered {status}"),
                is_final: matches!(status.as_u16(), 400 | 410 | 413 | 415 | 422),
            })
    }

    async fn wait_for_journal(&self, error: &JournalError) {
        log::warn!("cannot read the push configs: {error}");
        sleep(self.backoff.wait(0)).await;
    }
}

/// The events of a stream, one a post. A client of 0.3 gets the whole task each time.
fn notifications(due: &Due) -> Vec<Value> {
    let whole = || render::task(&due.task, None);
    match due.task.events.last() {
        _ if due.target.is_legacy => vec![legacy::downgrade_task(whole())],
        Some(event) if !due.is_whole => render::updates(&due.task.header, event).collect(),
        _ => vec![json!({ "task": whole() })],
    }
}
