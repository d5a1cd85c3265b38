//! Shows an inbox task in A2A's terms.
//!
//! Clients disagree on where a result is. All of them find it if it is an artifact and the last
//! message of the history, and if a completed task has no status message to hide it.

use std::time::SystemTime;

use a2a_types as wire;
use onit_actors::model::{Artifact, Part, Role, TaskState};
use serde::Deserialize;

use crate::authority::embedded::{Header, InboxEvent, InboxTask};

/// The task, with at most the newest `history_length` messages.
pub fn task(task: &InboxTask, history_length: Option<usize>) -> wire::Task {
    let newest_first = task
        .events
        .iter()
        .rev()
        .filter_map(|event| message(&task.header, event));
    let mut history: Vec<_> = newest_first
        .take(history_length.unwrap_or(usize::MAX))
        .collect();
    history.reverse();

    let mut all: Vec<wire::Artifact> = Vec::new();
    for artifact in task.events.iter().flat_map(artifacts) {
        all.retain(|older| older.artifact_id != artifact.artifact_id);
        all.push(artifact);
    }

    wire::Task {
        id: task.header.id.to_string(),
        context_id: task.header.context.to_string(),
        status: status(&task.header, task.header.state, task.events.last()),
        artifacts: (!all.is_empty()).then_some(all),
        history: (!history.is_empty()).then_some(history),
        metadata: None,
    }
}

/// An event as a stream tells it. The status comes last, since it may close the stream.
pub fn updates(task: &Header, event: &InboxEvent) -> impl Iterator<Item = wire::StreamResponse> {
    let artifacts = artifacts(event).map(|artifact| {
        wire::StreamResponse::ArtifactUpdate(wire::TaskArtifactUpdateEvent {
            task_id: task.id.to_string(),
            context_id: task.context.to_string(),
            artifact,
            append: None,
            last_chunk: Some(true),
            metadata: None,
        })
    });
    artifacts.chain([wire::StreamResponse::StatusUpdate(
        wire::TaskStatusUpdateEvent {
            task_id: task.id.to_string(),
            context_id: task.context.to_string(),
            status: status(task, event.state, Some(event)),
            metadata: None,
        },
    )])
}

fn status(task: &Header, now: TaskState, cause: Option<&InboxEvent>) -> wire::TaskStatus {
    wire::TaskStatus {
        state: state(now),
        message: cause.and_then(|event| status_message(task, event)),
        timestamp: cause.and_then(|event| Some(SystemTime::try_from(event.at).ok()?.into())),
    }
}

fn status_message(task: &Header, event: &InboxEvent) -> Option<wire::Message> {
    match event.message {
        Some((Role::Worker, _)) if event.state != TaskState::Completed => message(task, event),
        _ => None,
    }
}

fn message(task: &Header, event: &InboxEvent) -> Option<wire::Message> {
    let (role, stored) = event.message.as_ref()?;
    Some(wire::Message {
        message_id: stored.id.to_string(),
        context_id: Some(task.context.to_string()),
        task_id: Some(task.id.to_string()),
        role: match role {
            Role::Caller => wire::Role::User,
            Role::Worker => wire::Role::Agent,
        },
        parts: stored.parts.iter().map(part).collect(),
        metadata: stored.metadata.clone().map(FromIterator::from_iter),
        extensions: stored.extensions.clone(),
        reference_task_ids: stored.reference_task_ids.clone(),
    })
}

/// What the worker attached to an event, and then its answer if the event completed the task.
fn artifacts(event: &InboxEvent) -> impl Iterator<Item = wire::Artifact> {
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
    event
        .artifacts
        .iter()
        .cloned()
        .chain(answer)
        .map(|artifact| wire::Artifact {
            artifact_id: artifact.artifact_id,
            name: artifact.name,
            description: artifact.description,
            parts: artifact.parts.iter().map(part).collect(),
            metadata: artifact.metadata.map(FromIterator::from_iter),
            extensions: None,
        })
}

/// Parts are checked on their way in. One that was not is still shown, as data.
fn part(Part(fields): &Part) -> wire::Part {
    wire::Part::deserialize(fields).unwrap_or_else(|_| wire::Part::data(fields.clone().into()))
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
