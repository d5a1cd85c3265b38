//! Shows an inbox task in A2A's terms.
//!
//! Clients disagree on where a result is. All of them find it if it is an artifact and the last
//! message of the history, and if a completed task has no status message to hide it.

use std::{collections::HashSet, time::SystemTime};

use a2a_types as wire;
use onit_actors::model::{Artifact, Part, Role, TaskState};
use serde_json::{Map, Value, json};

use super::object;
use crate::authority::embedded::{Header, InboxEvent, InboxTask};

/// The task, with at most the newest `history_length` messages.
pub fn task(task: &InboxTask, history_length: Option<usize>) -> Value {
    let (header, newest_first) = (&task.header, task.events.iter().rev());
    let messages = newest_first.clone().filter_map(|it| message(header, it));
    let history = messages.take(history_length.unwrap_or(usize::MAX));

    // A newer artifact replaces one with the same id.
    let mut ids = HashSet::new();
    let all = newest_first.flat_map(|event| artifacts(event).rev());
    let current = all.filter(|artifact| ids.insert(artifact["artifactId"].to_string()));

    object([
        ("id", header.id.as_str().into()),
        ("contextId", header.context.as_str().into()),
        ("status", status(header, header.state, task.events.last())),
        ("artifacts", oldest_first(current)),
        ("history", oldest_first(history)),
    ])
}

/// An event as a stream tells it. The status comes last, since it may close the stream.
pub fn updates(task: &Header, event: &InboxEvent) -> impl Iterator<Item = Value> {
    let update = |name, mut fields: Value| {
        fields["taskId"] = task.id.as_str().into();
        fields["contextId"] = task.context.as_str().into();
        object([(name, fields)])
    };
    let status = object([("status", status(task, event.state, Some(event)))]);
    artifacts(event)
        .map(|artifact| object([("artifact", artifact), ("lastChunk", true.into())]))
        .map(move |fields| update("artifactUpdate", fields))
        .chain([update("statusUpdate", status)])
}

fn oldest_first(newest_first: impl Iterator<Item = Value>) -> Value {
    let mut items: Vec<_> = newest_first.collect();
    items.reverse();
    (!items.is_empty()).then_some(items).into()
}

fn status(task: &Header, now: TaskState, cause: Option<&InboxEvent>) -> Value {
    let mut status = json!(wire::TaskStatus {
        state: state(now),
        message: None,
        timestamp: cause.and_then(|event| Some(SystemTime::try_from(event.at).ok()?.into())),
    });
    if let Some(message) = cause.and_then(|event| status_message(task, event)) {
        status["message"] = message;
    }
    status
}

fn status_message(task: &Header, event: &InboxEvent) -> Option<Value> {
    match event.message {
        Some((Role::Worker, _)) if event.state != TaskState::Completed => message(task, event),
        _ => None,
    }
}

fn message(task: &Header, event: &InboxEvent) -> Option<Value> {
    let (role, stored) = event.message.as_ref()?;
    let role = match role {
        Role::Caller => wire::Role::User,
        Role::Worker => wire::Role::Agent,
    };
    Some(object([
        ("messageId", stored.id.as_str().into()),
        ("contextId", task.context.as_str().into()),
        ("taskId", task.id.as_str().into()),
        ("role", json!(role)),
        ("parts", stored.parts.iter().map(part).collect()),
        ("metadata", stored.metadata.clone().into()),
        ("extensions", stored.extensions.clone().into()),
        ("referenceTaskIds", stored.reference_task_ids.clone().into()),
    ]))
}

/// What the worker attached to an event, and then its answer if the event completed the task.
fn artifacts(event: &InboxEvent) -> impl DoubleEndedIterator<Item = Value> {
    let completion = event
        .message
        .as_ref()
        .filter(|_| event.state == TaskState::Completed);
    let answer = completion.map(|(_, stored)| Artifact {
        artifact_id: stored.id.to_string(),
        parts: stored.parts.clone(),
        name: Some("answer".into()),
        description: None,
        metadata: None,
    });
    let all = event.artifacts.iter().cloned().chain(answer);
    all.map(|artifact| {
        object([
            ("artifactId", artifact.artifact_id.into()),
            ("name", artifact.name.into()),
            ("description", artifact.description.into()),
            ("parts", artifact.parts.iter().map(part).collect()),
            ("metadata", artifact.metadata.into()),
        ])
    })
}

/// Parts were given the standard spelling on their way in.
fn part(part: &Part) -> Value {
    let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    let mut part = part.clone();
    part.fields_mut()
        .retain(|name, value| name != "metadata" || !is_empty(value));
    json!(part)
}

fn state(state: TaskState) -> wire::TaskState {
    match state {
        TaskState::Submitted => wire::TaskState::Submitted,
        TaskState::Working => wire::TaskState::Working,
        TaskState::InputRequired => wire::TaskState::InputRequired,
        TaskState::AuthRequired => wire::TaskState::AuthRequired,
        TaskState::Completed => wire::TaskState::Completed,
        TaskState::Failed => wire::TaskState::Failed,
        TaskState::Canceled => wire::TaskState::Canceled,
        TaskState::Rejected => wire::TaskState::Rejected,
        TaskState::Unknown => wire::TaskState::Unspecified,
    }
}
