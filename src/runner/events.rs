//! What onit does about each of a host's events. Any of them may come again after a restart.

use std::time::Duration;

use onit_actors::{
    content::{Contents, Form},
    lifecycle::{Rejection, Remark, Report},
    model::{Intent, Outcome},
    ports::Observation,
};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::bytes::Bytes;

use super::{attempt::Attempt, delegation};
use crate::{
    base::received::off_thread_if_large,
    host::protocol::{Answer, End, Event, PeerRequest, Refusal},
};

const STORE_RETRY: Duration = Duration::from_secs(1);

impl Attempt<'_> {
    /// Gives the answer, should the event be a call.
    pub async fn take(&mut self, number: u64, event: Event, payload: Bytes) -> Answer {
        let (agent, link) = (self.runner.agent(), self.link.clone());
        let assignment = link.assignment();
        let report = match event {
            Event::Started(folder) => {
                self.has_started = true;
                Report::Started(folder)
            }
            Event::Conversation(id) => {
                if let Some(agent) = agent {
                    agent.remember(assignment, id.clone()).await;
                }
                Report::Conversation(id)
            }
            Event::Tool(name) => {
                self.note_answer();
                Report::Tool(name)
            }
            Event::Denied(tool) => Report::Remark(Remark::Denied(tool)),
            Event::Warning(warning) => Report::Remark(Remark::Warning(warning.words())),
            Event::Usage(mut spending) => {
                let priced = self.runner.price.map(|price| price.of(&spending));
                spending.cost_usd = spending.cost_usd.or(priced);
                if let Some((agent, usd)) = agent.zip(spending.conversation_cost_usd) {
                    agent.remember_cost(assignment, usd).await;
                }
                Report::Usage(spending)
            }
            Event::Asked { tool, request, at } => Report::Asked {
                number,
                tool,
                request,
                at,
            },
            Event::Withdrew(number) => Report::Withdrew(number),
            Event::Steered(message) => Report::Steered(message),
            other => return self.serve(number, other, payload).await,
        };
        link.report(number, report).await;
        match self.must_stop() {
            true => Err(Refusal::AttemptOver),
            false => Ok(Value::Null),
        }
    }

    /// A reset time shows that a refusal was for the account, not for the conversation.
    pub fn weigh_refusals(&self, end: &End) {
        match end {
            End::Answered(_) => self.note_answer(),
            End::Unavailable { resets_at, .. } if resets_at.is_some() => self.clear_conversation(),
            _ => {}
        }
    }

    async fn serve(&mut self, number: u64, event: Event, payload: Bytes) -> Answer {
        let (runner, link) = (self.runner, &self.link.clone());
        match event {
            Event::Working => {
                self.note_answer();
                link.observe(Observation::Working).await;
            }
            Event::SettingUp => {
                link.observe(Observation::Preparing("worker.git.setup"))
                    .await
            }
            Event::Piece => self.take_piece(payload).await,
            Event::Work(head) => self.take_work(number, head).await,
            Event::Session => self.take_session().await,
            Event::Outcome(
                Outcome {
                    intent: Intent::Complete | Intent::AskCaller,
                    ..
                },
                _,
            )
            | Event::Peers(PeerRequest::Send { .. })
                if let Some(cause) = &self.unsaved_work =>
            {
                return Err(Refusal::Conflict(format!(
                    "your work cannot be saved: {cause}"
                )));
            }
            Event::Outcome(outcome, sizes) => {
                let unpack = |payload: Bytes| move || contents_of(&payload, &sizes);
                let contents = off_thread_if_large(payload.len(), unpack(payload)).await;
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
            }
            Event::Peers(request) => {
                let perform = delegation::perform(request, self);
                return tokio::select! {
                    answer = perform => answer,
                    () = link.stopped() => Err(Refusal::AttemptOver),
                };
            }
            Event::Suspected {
                conversation,
                was_refused,
                first_message,
            } => {
                if let Some(agent) = runner.agent() {
                    let (assignment, suspect) = (link.assignment(), (&conversation, was_refused));
                    let history = agent.history_to_replace(assignment, suspect, &first_message);
                    return Ok(json!(history.await));
                }
            }
            _ => {}
        }
        Ok(Value::Null)
    }

    async fn name_outcome(&self, outcome: Outcome, contents: Contents) -> Result<(), Rejection> {
        let (journal, task) = (&self.runner.journal, &self.link.assignment().task);
        // Like the outcome itself, its files wait for a journal that cannot be written.
        while journal.store(task, contents.clone()).await.is_err() {
            if timeout(STORE_RETRY, self.link.stopped()).await.is_ok() {
                return Err(Rejection::AttemptOver);
            }
        }
        tokio::select! {
            biased;
            named = self.link.name_outcome(outcome) => named,
            () = self.link.stopped() => Err(Rejection::AttemptOver),
        }
    }

    fn note_answer(&self) {
        if let Some(agent) = self.runner.agent() {
            agent.refusals.note_answer();
        }
        self.clear_conversation();
    }

    fn clear_conversation(&self) {
        if let Some((agent, conversation)) = self.runner.agent().zip(self.resumes.as_ref()) {
            agent.refusals.forget(conversation);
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
