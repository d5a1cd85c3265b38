//! What the operator can do to a task: start, add to, cancel, retry and open it.

use actix_web::web::{Data, Json, Path};
use jiff::Timestamp;
use onit_actors::{
    content::Outline,
    lifecycle::{Ruling, Verdict},
    model::{AgentName, Caller, Part, TaskId},
    supervisor::Request,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Admin, NO_SUCH_TASK};
use crate::{
    a2a,
    authority::embedded::{Header, Intake, Refusal, SendRequest, StoredMessage},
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
}

pub async fn start(
    _: Authenticated,
    admin: Data<Admin>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let TextBody { text, agent } = read(body).await?;
    send(
        &admin,
        &intake_of(&admin, &agent)?,
        caller_named(OPERATOR),
        None,
        text,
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
        Some(task.id),
        read(body).await?.text,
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
) -> Result<Json<Value>, Problem> {
    let (intake, old) = find(&admin, id.into_inner()).await?;
    if !old.state.is_terminal() {
        return Err(Problem::Conflict("the task has not ended: cancel it first"));
    }
    if is_delegating_agent(&old.sender()) {
        return Err(Problem::Conflict(
            "another task delegated it, and would not hear of a new one: retry that task",
        ));
    }
    let (now, old_id, message) = (
        Timestamp::now(),
        old.id.clone(),
        operators_message(Vec::new()),
    );
    let sent = message.id.clone();
    let new = intake.retry(old, message).await.map_err(problem)?.task.id;
    admin
        .record(now, "retry", Some(&old_id), Some(new.as_str()))
        .await;
    admin
        .record(now, "message", Some(&new), Some(sent.as_str()))
        .await;
    Ok(Json(json!({ "task_id": new })))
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
    admin.agents.intake(&agent).ok_or(Problem::Conflict(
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
    task: Option<TaskId>,
    text: String,
) -> Result<Json<Value>, Problem> {
    // By way of JSON, so that a long text is set apart as a caller's would be.
    let outline = move |text| Outline::parse(json!([{ "text": text }]).to_string().as_bytes());
    let outlined = off_thread_if_large(text.len(), move || outline(text)).await;
    let Outline { value, contents } =
        outlined.map_err(|error| Problem::Malformed(error.to_string()))?;
    let message = operators_message(a2a::parse_parts(value).map_err(Problem::Malformed)?);
    let (now, sent) = (Timestamp::now(), message.id.clone());
    let sending = SendRequest {
        task,
        context: None,
        message,
        push: None,
    };
    let posted = intake.send_message(&caller, sending, contents.into()).await;
    let task = posted.map_err(problem)?.task.id;
    admin
        .record(now, "message", Some(&task), Some(sent.as_str()))
        .await;
    Ok(Json(json!({ "task_id": task })))
}

fn operators_message(parts: Vec<Part>) -> StoredMessage {
    StoredMessage {
        metadata: Some(Map::from_iter([("onit.sender".into(), OPERATOR.into())])),
        ..StoredMessage::new(new_id(), parts)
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
