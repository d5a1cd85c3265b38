//! What the operator can change: start a task, add a message to one, cancel one.

use actix_web::web::{Data, Json, Path};
use onit_actors::{
    content::Outline,
    lifecycle::{Ruling, Verdict},
    model::{Caller, TaskId},
    supervisor::Request,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Admin, NO_SUCH_TASK};
use crate::{
    a2a,
    authority::embedded::{Refusal, SendRequest, StoredMessage},
    base::{new_id, received::off_thread_if_large},
    http::{
        Authenticated, Body, Problem,
        access::{OPERATOR, caller_named},
    },
};

const MAX_BODY_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct TextBody {
    text: String,
}

pub async fn start(
    _: Authenticated,
    admin: Data<Admin>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    send(&admin, caller_named(OPERATOR), None, body).await
}

/// The operator speaks for the task's own caller, and the message's metadata says so.
pub async fn follow_up(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let task = admin.journal.summarize_task(id.into_inner()).await?;
    let task = task.ok_or(NO_SUCH_TASK)?;
    send(&admin, caller_named(&task.caller), Some(task.task_id), body).await
}

pub async fn cancel(
    _: Authenticated,
    admin: Data<Admin>,
    id: Path<TaskId>,
) -> Result<Json<Verdict>, Problem> {
    let id = id.into_inner();
    let verdict = match &admin.intake {
        Some(intake) => intake.cancel_as_operator(id).await.map_err(problem)?,
        None if admin.journal.summarize_task(id.clone()).await?.is_none() => {
            return Err(NO_SUCH_TASK);
        }
        None => admin.gateway.submit(&id, Request::OperatorCancel).await?,
    };
    match verdict.result {
        Ruling::Stale => Err(NO_SUCH_TASK),
        Ruling::Stopped => Err(Problem::Conflict(verdict.reason)),
        _ => Ok(Json(verdict)),
    }
}

async fn send(
    admin: &Admin,
    caller: Caller,
    task: Option<TaskId>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let by_inkbox = Problem::Conflict("with Inkbox, messages come only from Inkbox");
    let intake = admin.intake.as_ref().ok_or(by_inkbox)?;
    let parsed = body
        .read(MAX_BODY_BYTES)
        .await?
        .parse::<TextBody>()
        .await
        .ok();
    let parsed = parsed.filter(|parsed| !parsed.text.trim().is_empty());
    let parsed = parsed.ok_or_else(|| {
        Problem::Malformed(r#"the body must be {"text": "..."}, with some text"#.into())
    })?;
    // By way of JSON, so that a long text is set apart as a caller's would be.
    let outline = move |text| Outline::parse(json!([{ "text": text }]).to_string().as_bytes());
    let outlined = off_thread_if_large(parsed.text.len(), move || outline(parsed.text)).await;
    let Outline { value, contents } =
        outlined.map_err(|error| Problem::Malformed(error.to_string()))?;
    let parts = a2a::parse_parts(value).map_err(Problem::Malformed)?;
    let sending = SendRequest {
        task,
        context: None,
        message: StoredMessage {
            metadata: Some(Map::from_iter([("onit.sender".into(), OPERATOR.into())])),
            ..StoredMessage::new(new_id(), parts)
        },
        push: None,
    };
    let posted = intake
        .send_message(&caller, sending, contents.into())
        .await
        .map_err(problem)?;
    Ok(Json(json!({ "task_id": posted.task.id })))
}

fn problem(refusal: Refusal) -> Problem {
    match refusal {
        Refusal::Unavailable(cause) => cause.into(),
        Refusal::Ended => Problem::Conflict("the task has ended"),
        _ => NO_SUCH_TASK,
    }
}
