//! What an agent has said in a task. Agents differ in where they put it.

use a2a_types::{Message, Part, PartContent, Role, Task, TaskState, TaskStatus};

pub fn is_active(status: &TaskStatus) -> bool {
    matches!(status.state, TaskState::Submitted | TaskState::Working)
}

/// The message with which the agent stopped the task.
pub fn last_word(task: &Task) -> Option<&Message> {
    if is_active(&task.status) {
        return None;
    }
    let latest = task.history.iter().flatten().last();
    // A caller's cancel leaves whatever update happened to be last.
    let answer =
        latest.filter(|m| m.role == Role::Agent && task.status.state != TaskState::Canceled);
    task.status.message.as_ref().or(answer)
}

/// Each part but a file's bytes, on a line of its own.
pub fn text<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let lines = parts.into_iter().filter_map(|part| match &part.content {
        PartContent::Text(text) | PartContent::Url(text) => Some(text.clone()),
        PartContent::Data(data) => Some(data.to_string()),
        PartContent::Raw(_) => None,
    });
    lines.collect::<Vec<_>>().join("\n")
}
