//! What onit does about each of a host's events. Any of them may come again after a restart.

use std::time::Duration;

use onit_actors::{
    content::{Contents, Form},
    lifecycle::fingerprint,
    model::{Intent, Outcome, Rejection, Report, ToolNote, WorkerCall},
};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::bytes::Bytes;

use super::{attempt::Attempt, delegation};
use crate::{
    base::received::off_thread_if_large,
    git,
    host::protocol::{Answer, Call, Event, FileEvent, PeerRequest, Refusal},
};

const STORE_RETRY: Duration = Duration::from_secs(1);

impl Attempt<'_> {
    /// Gives the answer, should the host wait for one.
    pub async fn take(&mut self, number: u64, event: Event, payload: Bytes) -> Answer {
        match event {
            Event::Report(report) => return self.take_report(number, report).await,
            Event::Call(call) => return self.answer(number, call, payload).await,
            Event::Tool(note) => self.take_note(note).await,
            Event::File(FileEvent::Piece) => self.take_piece(payload).await,
            Event::File(FileEvent::Snapshot) => self.take_work(number, Ok(None)).await,
            Event::File(FileEvent::Work(head)) => self.take_work(number, head.map(Some)).await,
            Event::File(FileEvent::Session) => self.take_session().await,
            Event::Result(_) => {
                log::warn!("a turn's host has sent the result of another kind of job")
            }
        }
        Ok(Value::Null)
    }

    /// A pod may send anything. The turn does not wait for a journal that cannot be written, which logs that itself.
    async fn take_note(&self, mut note: ToolNote) {
        let (runner, assignment) = (self.runner, self.link.assignment());
        if runner.config.log {
            note.line = note.line.map(|it| runner.clean(&it));
            let _ = runner
                .journal
                .log_tool(
                    assignment.task.id.clone(),
                    &assignment.attempt,
                    note.shortened(),
                )
                .await;
        }
    }

    async fn take_report(&mut self, number: u64, mut report: Report) -> Answer {
        self.has_started |= matches!(report, Report::Started(_));
        if let (Report::Usage(usage), Some(price)) = (&mut report, self.runner.config.price) {
            price.apply_to(usage);
        }
        if let Report::LastOutput(text) = &mut report {
            *text = self.runner.clean(text);
        }
        if let Report::Asked {
            tool,
            request,
            approved_by,
            ..
        } = &mut report
        {
            // If the journal cannot tell, someone is asked again.
            let found = self.runner.journal.approver_of(
                self.link.assignment().task.clone(),
                fingerprint(tool, request),
            );
            *approved_by = found.await.unwrap_or_default();
        }
        self.link.report(Some(number), report).await;
        match self.must_stop() {
            true => Err(Refusal::AttemptOver),
            false => Ok(Value::Null),
        }
    }

    async fn answer(&mut self, number: u64, call: Call, payload: Bytes) -> Answer {
        match call {
            Call::Outcome(
                Outcome {
                    intent: Intent::Complete | Intent::AskCaller,
                    ..
                },
                _,
            )
            | Call::Peers(PeerRequest::Send { .. })
                if let Some(cause) = &self.unsaved_work =>
            {
                Err(Refusal::Conflict(format!(
                    "your work cannot be saved: {cause}"
                )))
            }
            Call::Outcome(mut outcome, sizes) => {
                outcome.title = outcome.title.as_deref().and_then(git::title_of);
                let contents =
                    off_thread_if_large(payload.len(), move || contents_of(&payload, &sizes)).await;
                if !contents.covers(&json!(outcome.artifacts)) {
                    return Err(Refusal::Conflict(
                        "an artifact refers to content that did not come with it".into(),
                    ));
                }
                match self.name_outcome(outcome, contents).await {
                    // The last onit journaled it, and did not live to say so.
                    Err(Rejection::AlreadyDecided) if number <= self.last_old_event => {}
                    named => named?,
                }
                self.has_outcome = true;
                Ok(Value::Null)
            }
            Call::Peers(request) => tokio::select! {
                answer = delegation::perform(request, self) => answer,
                () = self.link.stopped() => Err(Refusal::AttemptOver),
            },
            Call::Suspected {
                was_refused,
                first_message,
            } => {
                let history = self.runner.history_to_replace(
                    self.link.assignment(),
                    was_refused,
                    &first_message,
                );
                Ok(json!(history.await))
            }
        }
    }

    async fn name_outcome(&self, outcome: Outcome, contents: Contents) -> Result<(), Rejection> {
        let (journal, task) = (&self.runner.journal, &self.link.assignment().task.id);
        // Like the outcome itself, its files wait for a journal that cannot be written.
        while journal.store(task, contents.clone()).await.is_err() {
            if timeout(STORE_RETRY, self.link.stopped()).await.is_ok() {
                return Err(Rejection::AttemptOver);
            }
        }
        tokio::select! {
            biased;
            named = self.link.call(WorkerCall::Outcome(outcome)) => named.map(drop),
            () = self.link.stopped() => Err(Rejection::AttemptOver),
        }
    }
}

/// Each is stored by its own hash, whatever its references say of its form.
fn contents_of(mut payload: &[u8], sizes: &[usize]) -> Contents {
    let mut contents = Contents::default();
    for bytes in sizes.iter().map_while(|size| payload.split_off(..*size)) {
        contents.add(bytes.into(), Form::Base64);
    }
    contents
}
