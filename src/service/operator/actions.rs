//! What the operator can do to a task: start, add to, cancel, retry and open it, and decide its requests.

use jiff::Timestamp;
use onit_actors::{
    content::Contents,
    journal::ActionKind,
    lifecycle::{Disposition, Request, Ruling, Verdict},
    model::{AgentName, ApprovalId, Caller, ContextId, Decision, MessageId, Part, TaskId},
    supervisor::Route,
};
use serde::Deserialize;
use serde_json::Map;

use super::{
    Operator,
    answers::{TaskNamed, TaskOpening},
};
use crate::{
    a2a,
    authority::embedded::{Header, Intake, Posted, Refusal, SendRequest, StoredMessage},
    base::{new_id, received::off_thread_if_large},
    runner::is_delegating_agent,
    service::{NO_SUCH_AGENT, NO_SUCH_TASK, OPERATOR, Problem, caller_named},
};

#[derive(Deserialize)]
pub struct OperatorMessage {
    pub text: String,
    #[serde(default)]
    agent: AgentName,
    /// The task in whose conversation a new one is to be.
    after: Option<TaskId>,
    message_id: Option<MessageId>,
}

impl Operator {
    pub async fn start(&self, message: OperatorMessage) -> Result<TaskNamed, Problem> {
        let Some(after) = message.after.clone() else {
            let intake = self.intake_of(&message.agent)?;
            return self
                .send(&intake, caller_named(OPERATOR), None, None, message)
                .await;
        };
        let (intake, earlier) = self.find_in_inbox(after).await?;
        ensure_not_delegated(&earlier)?;
        self.send(
            &intake,
            earlier.sender(),
            None,
            Some(earlier.context),
            message,
        )
        .await
    }

    /// The operator speaks for the task's own caller, and the message's metadata says so.
    pub async fn follow_up(
        &self,
        id: TaskId,
        message: OperatorMessage,
    ) -> Result<TaskNamed, Problem> {
        let (intake, task) = self.find_in_inbox(id).await?;
        self.send(&intake, task.sender(), Some(task.id), None, message)
            .await
    }

    pub async fn cancel(&self, id: TaskId, discards: bool) -> Result<Verdict, Problem> {
        let now = Timestamp::now();
        // Only the inbox has a task whose actor never started, and only the journal has Inkbox's.
        let agent = match self.agents.inbox.header(&id).await? {
            Some(header) => header.agent,
            None => self.find(id.clone()).await?.agent,
        };
        let agent = self.agents.get(&agent).ok_or(Refusal::Ended)?;
        let verdict = match self.agents.intake(&agent) {
            Some(intake) => intake.cancel_as_operator(id.clone(), discards).await?,
            None => {
                self.gateway
                    .submit(Route::to_known(&id), Request::OperatorCancel { discards })
                    .await?
            }
        };
        match verdict.disposition {
            Disposition::Stale => Err(NO_SUCH_TASK),
            Disposition::Stopped => Err(Problem::Conflict(verdict.reason.to_string().into())),
            Disposition::Canceled
            | Disposition::Admitted
            | Disposition::Duplicate
            | Disposition::Ignored => {
                self.record(now, ActionKind::Cancel, Some(&id), None).await;
                Ok(verdict)
            }
        }
    }

    pub async fn retry(
        &self,
        id: TaskId,
        message_id: Option<MessageId>,
    ) -> Result<TaskNamed, Problem> {
        let (intake, old) = self.find_in_inbox(id.clone()).await?;
        if !old.state.is_terminal() {
            return Err(Problem::conflict("the task has not ended: cancel it first"));
        }
        ensure_not_delegated(&old)?;
        let (now, message) = (Timestamp::now(), operators_message(message_id, Vec::new())?);
        let sent = message.id.clone();
        let Posted { task, position } = intake.retry(old, message).await?;
        if position.is_some() {
            self.record(now, ActionKind::Retry, Some(&id), Some(task.id.as_str()))
                .await;
            self.record(
                now,
                ActionKind::Message,
                Some(&task.id),
                Some(sent.as_str()),
            )
            .await;
        }
        Ok(TaskNamed { task_id: task.id })
    }

    pub async fn open(&self, id: TaskId) -> Result<TaskOpening, Problem> {
        let (task, now) = (self.find(id.clone()).await?, Timestamp::now());
        let agent = self.agents.get(&task.agent).ok_or(NO_SUCH_AGENT)?;
        let record = self
            .journal
            .load_record(id.clone())
            .await?
            .ok_or(NO_SUCH_TASK)?;
        let opening = agent
            .runner
            .opening(&record)
            .await
            .map_err(Problem::failed)?;
        self.record(now, ActionKind::Open, Some(&id), None).await;
        Ok(TaskOpening {
            opening,
            state: task.state,
        })
    }

    pub async fn decide(
        &self,
        id: ApprovalId,
        decision: Decision,
        remembers: bool,
    ) -> Result<Verdict, Problem> {
        let task = self.journal.requester_of(id.clone()).await?;
        let task = task.ok_or(Problem::NotFound("there is no such request"))?;
        let ruling = Ruling {
            decision,
            name: Some(self.name.clone()),
            remembers,
        };
        let verdict = self
            .gateway
            .submit(Route::to_known(&task), Request::Decide(id, ruling))
            .await?;
        match verdict.disposition == Disposition::Admitted {
            true => Ok(verdict),
            false => Err(Problem::Conflict(verdict.reason.to_string().into())),
        }
    }

    async fn send(
        &self,
        intake: &Intake,
        caller: Caller,
        task: Option<TaskId>,
        context: Option<ContextId>,
        OperatorMessage {
            text, message_id, ..
        }: OperatorMessage,
    ) -> Result<TaskNamed, Problem> {
        let mut contents = Contents::default();
        let (text, contents) =
            off_thread_if_large(text.len(), move || (contents.add_text(text), contents)).await;
        let message = operators_message(message_id, vec![Part::from_text(text)])?;
        let (now, sent) = (Timestamp::now(), message.id.clone());
        let sending = SendRequest {
            task,
            context,
            message,
            push: None,
        };
        let Posted { task, position } = intake
            .send_message(&caller, sending, contents.into())
            .await?;
        if position.is_some() {
            self.record(
                now,
                ActionKind::Message,
                Some(&task.id),
                Some(sent.as_str()),
            )
            .await;
        }
        Ok(TaskNamed { task_id: task.id })
    }

    fn intake_of(&self, agent: &AgentName) -> Result<Intake, Problem> {
        let agent = self.agent(agent)?;
        let intake = self.agents.intake(&agent).map(Intake::deduplicating);
        intake.ok_or(Problem::conflict(
            "with Inkbox, messages come only from Inkbox",
        ))
    }

    async fn find_in_inbox(&self, id: TaskId) -> Result<(Intake, Header), Problem> {
        let intake = self.intake_of(&self.find(id.clone()).await?.agent)?;
        let header = intake.inbox().header(&id).await?;
        Ok((intake, header.ok_or(NO_SUCH_TASK)?))
    }
}

/// An id that has come before gives the task that took it then.
fn operators_message(id: Option<MessageId>, parts: Vec<Part>) -> Result<StoredMessage, Problem> {
    let id = id.unwrap_or_else(new_id);
    if !(1..=a2a::ids::MAX_BYTES).contains(&id.as_str().len()) {
        return Err(Problem::Malformed(format!(
            "message_id must have 1 to {} bytes",
            a2a::ids::MAX_BYTES
        )));
    }
    Ok(StoredMessage {
        metadata: Some(Map::from_iter([("onit.sender".into(), OPERATOR.into())])),
        ..StoredMessage::new(id, parts)
    })
}

fn ensure_not_delegated(task: &Header) -> Result<(), Problem> {
    match is_delegating_agent(&task.sender()) {
        true => Err(Problem::conflict(
            "another task delegated this one, and would not hear of a new one: use that task",
        )),
        false => Ok(()),
    }
}
