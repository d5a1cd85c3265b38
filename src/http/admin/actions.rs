//! What the operator can do to a task: start, add to, cancel, retry and open it.

use actix_web::web::{Data, Json, Path};
use jiff::Timestamp;
use onit_actors::{
    content::Outline,
    lifecycle::{Ruling, Verdict},
    model::{AgentName, Caller, ContextId, MessageId, Part, TaskId},
    supervisor::Request,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Admin, NO_SUCH_TASK};
use crate::{
    a2a,
    authority::embedded::{Header, Intake, Posted, Refusal, SendRequest, StoredMessage},
    base::{new_id, received::off_thread_if_large},
    http::{
        Authenticated, Body, Problem,
        access::{OPERATOR, caller_named},
        agents::NO_SUCH_AGENT,
    },
    runner::is_delegating_agent,
};

const MAX_BODY_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct TextBody {
    text: String,
    #[serde(default)]
    agent: AgentName,
    /// The task in whose conversation a new one is to be.
    after: Option<TaskId>,
    message_id: Option<MessageId>,
}

#[derive(Default, Deserialize)]
struct RetryBody {
    message_id: Option<MessageId>,
}

pub async fn start(
    _: Authenticated,
    admin: Data<Admin>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let body = read(body).await?;
    let Some(after) = body.after.clone() else {
        return send(
            &admin,
            &intake_of(&admin, &body.agent)?,
            caller_named(OPERATOR),
            (None, None),
            body,
        )
        .await;
    };
    let (intake, earlier) = find(&admin, after).await?;
    ensure_not_delegated(&earlier)?;
    send(
        &admin,
        &intake,
        earlier.sender(),
        (None, Some(earlier.context)),
        body,
    )
    .await
}

/// The operator speaks for the task's own caller, and the message's metadata says so.
pub async fn follow_up(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let (intake, task) = find(&admin, id.into_inner()).await?;
    send(
        &admin,
        &intake,
        task.sender(),
        (Some(task.id), None),
        read(body).await?,
    )
    .await
}

pub async fn cancel(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<Json<Verdict>, Problem> {
    let (id, now) = (id.into_inner(), Timestamp::now());
    // Only the inbox has a task whose actor never started, and only the journal has Inkbox's.
    let agent = match admin.agents.inbox.header(&id).await.map_err(problem)? {
        Some(header) => header.agent,
        None => admin.find(id.clone()).await?.agent,
    };
    let agent = admin
        .agents
        .get(&agent)
        .ok_or_else(|| problem(Refusal::Ended))?;
    let verdict = match admin.agents.intake(&agent) {
        Some(intake) => intake
            .cancel_as_operator(id.clone())
            .await
            .map_err(problem)?,
        None => {
            admin
                .gateway
                .enter_as_operator(&id)
                .await?
                .submit(Request::OperatorCancel)
                .await?
        }
    };
    match verdict.result {
        Ruling::Stale => return Err(NO_SUCH_TASK),
        Ruling::Stopped => return Err(Problem::Conflict(verdict.reason)),
        _ => admin.record(now, "cancel", Some(&id), None).await,
    }
    Ok(Json(verdict))
}

pub async fn retry(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let (intake, old) = find(&admin, id.into_inner()).await?;
    if !old.state.is_terminal() {
        return Err(Problem::Conflict("the task has not ended: cancel it first"));
    }
    ensure_not_delegated(&old)?;
    let RetryBody { message_id } = body
        .read(MAX_BODY_BYTES)
        .await?
        .parse()
        .await
        .unwrap_or_default();
    let (now, message) = (Timestamp::now(), operators_message(message_id, Vec::new())?);
    let (old_id, sent) = (old.id.clone(), message.id.clone());
    let Posted { task, position } = intake.retry(old, message).await.map_err(problem)?;
    if position.is_some() {
        admin
            .record(now, "retry", Some(&old_id), Some(task.id.as_str()))
            .await;
        admin
            .record(now, "message", Some(&task.id), Some(sent.as_str()))
            .await;
    }
    Ok(Json(json!({ "task_id": task.id })))
}

pub async fn open(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<Json<Value>, Problem> {
    let (task, now) = (admin.find(id.into_inner()).await?, Timestamp::now());
    let (agent, id) = (
        admin.agents.get(&task.agent).ok_or(NO_SUCH_AGENT)?,
        task.summary.task_id,
    );
    let record = admin.journal.load_record(id.clone()).await?;
    let opening = agent.runner.opening(&record).await;
    let mut opening = json!(opening.map_err(|error| Problem::Failed(format!("{error:#}")))?);
    opening["state"] = json!(task.summary.state);
    admin.record(now, "open", Some(&id), None).await;
    Ok(Json(opening))
}

fn intake_of(admin: &Admin, agent: &AgentName) -> Result<Intake, Problem> {
    let agent = admin.agents.get(agent).ok_or(NO_SUCH_AGENT)?;
    admin
        .agents
        .intake(&agent)
        .map(Intake::deduplicating)
        .ok_or(Problem::Conflict(
            "with Inkbox, messages come only from Inkbox",
        ))
}

async fn find(admin: &Admin, id: TaskId) -> Result<(Intake, Header), Problem> {
    let intake = intake_of(admin, &admin.find(id.clone()).await?.agent)?;
    let header = intake.inbox().header(&id).await.map_err(problem)?;
    Ok((intake, header.ok_or(NO_SUCH_TASK)?))
}

async fn read(body: Body) -> Result<TextBody, Problem> {
    let parsed = body
        .read(MAX_BODY_BYTES)
        .await?
        .parse::<TextBody>()
        .await
        .ok();
    let parsed = parsed.filter(|parsed| !parsed.text.trim().is_empty());
    parsed.ok_or_else(|| {
        Problem::Malformed(r#"the body must be {"text": "..."}, with some text"#.into())
    })
}

async fn send(
    admin: &Admin,
    intake: &Intake,
    caller: Caller,
    (task, context): (Option<TaskId>, Option<ContextId>),
    TextBody {
        text, message_id, ..
    }: TextBody,
) -> Result<Json<Value>, Problem> {
    // By way of JSON, so that a long text is set apart as a caller's would be.
    let outline = move |text| Outline::parse(json!([{ "text": text }]).to_string().as_bytes());
    let outlined = off_thread_if_large(text.len(), move || outline(text)).await;
    let Outline { value, contents } =
        outlined.map_err(|error| Problem::Malformed(error.to_string()))?;
    let message = operators_message(
        message_id,
        a2a::parse_parts(value).map_err(Problem::Malformed)?,
    )?;
    let (now, sent) = (Timestamp::now(), message.id.clone());
    let sending = SendRequest {
        task,
        context,
        message,
        push: None,
    };
    let posted = intake.send_message(&caller, sending, contents.into()).await;
    let Posted { task, position } = posted.map_err(problem)?;
    if position.is_some() {
        admin
            .record(now, "message", Some(&task.id), Some(sent.as_str()))
            .await;
    }
    Ok(Json(json!({ "task_id": task.id })))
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
        true => Err(Problem::Conflict(
            "another task delegated this one, and would not hear of a new one: use that task",
        )),
        false => Ok(()),
    }
}

fn problem(refusal: Refusal) -> Problem {
    match refusal {
        Refusal::Unavailable(cause) => cause.into(),
        Refusal::OverBudget(cause) => Problem::OverBudget(cause),
        Refusal::Ended => Problem::Conflict("the task has ended"),
        _ => NO_SUCH_TASK,
    }
}
