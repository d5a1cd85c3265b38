//! A peer's task, reduced to what a worker is told of it.

use a2a_types::{Message, Part, PartContent, Task, TaskState as Wire};
use onit_actors::{
    content::Contents,
    model::{self, MAX_ANSWER_BYTES, PeerView, TaskState},
};
use serde_json::Map;

use crate::a2a::client::reading::{is_active, last_word, text};

/// As many as a caller may send in one message.
const MAX_FILES: usize = 1000;

/// What a peer's task shows, and the files in that.
pub struct PeerReply {
    pub view: PeerView,
    pub files: Vec<model::Part>,
    /// What those refer to, unless that is stored already.
    pub contents: Contents,
}

pub fn of_task(task: Task) -> PeerReply {
    let said = last_word(&task);
    let attached = task.artifacts.iter().flatten().flat_map(|it| &it.parts);
    let (files, contents) = match is_active(&task.status) {
        true => Default::default(),
        false => files_in(
            attached
                .clone()
                .chain(said.into_iter().flat_map(|it| &it.parts)),
        ),
    };
    let attached = Some(describe(attached)).filter(|_| task.status.state == Wire::Completed);
    let words = said.map(|message| describe(&message.parts));
    // Some agents put the result in artifacts, some in the last message, and some half in each.
    let text = match (attached.unwrap_or_default(), words.unwrap_or_default()) {
        (attached, _) if task.status.message.is_none() && !attached.is_empty() => attached,
        (attached, words) if attached.contains(&words) => attached,
        (attached, words) if attached.is_empty() => words,
        (attached, words) => format!("{words}\n{attached}"),
    };
    let question_id = said.map(|message| message.message_id.clone());
    let changed_at = || format!("{:?}", task.status.timestamp);
    let view = PeerView {
        question_id: question_id.unwrap_or_else(changed_at),
        text: within_limit(text),
        state: state(&task.status.state),
        task: Some(task.id.into()),
    };
    PeerReply {
        view,
        files,
        contents,
    }
}

pub fn of_bare_answer(answer: &Message) -> PeerReply {
    let view = PeerView {
        task: None,
        state: TaskState::Completed,
        text: within_limit(describe(&answer.parts)),
        question_id: String::new(),
    };
    let (files, contents) = files_in(&answer.parts);
    PeerReply {
        view,
        files,
        contents,
    }
}

/// What stands for a file in a result's text.
pub fn file_line(name: Option<&str>) -> String {
    format!("[file: {}]", name.unwrap_or("with no name"))
}

fn files_in<'a>(parts: impl IntoIterator<Item = &'a Part>) -> (Vec<model::Part>, Contents) {
    let mut contents = Contents::default();
    let file = |part: &Part| {
        let PartContent::Raw(bytes) = &part.content else {
            return None;
        };
        let mut fields = Map::new();
        for (key, value) in [
            ("filename", &part.filename),
            ("mediaType", &part.media_type),
        ] {
            fields.extend(value.clone().map(|it| (key.into(), it.into())));
        }
        Some(model::Part::File(contents.add_file(bytes.clone()), fields))
    };
    let files = parts.into_iter().filter_map(file).take(MAX_FILES).collect();
    (files, contents)
}

fn describe<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let line = |part: &Part| match &part.content {
        PartContent::Raw(_) => file_line(part.filename.as_deref()),
        _ => text([part]),
    };
    parts.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn within_limit(mut text: String) -> String {
    if text.len() > MAX_ANSWER_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ANSWER_BYTES));
        text += "\n[onit has cut this at 8 MiB]";
    }
    text
}

fn state(state: &Wire) -> TaskState {
    match state {
        Wire::Submitted => TaskState::Submitted,
        Wire::Working => TaskState::Working,
        Wire::InputRequired => TaskState::InputRequired,
        Wire::AuthRequired => TaskState::AuthRequired,
        Wire::Completed => TaskState::Completed,
        Wire::Failed => TaskState::Failed,
        Wire::Canceled => TaskState::Canceled,
        Wire::Rejected => TaskState::Rejected,
        Wire::Unspecified => TaskState::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn said(text: &str) -> Value {
        json!({ "messageId": text, "role": "ROLE_AGENT", "parts": [{ "text": text }] })
    }

    #[test]
    fn the_result_is_found_wherever_the_peer_puts_it() {
        let artifacts = json!([{ "artifactId": "a", "parts": [{ "text": "result" }] }]);
        let none = || Value::Null;
        for (state, message, history, artifacts, expected) in [
            (
                "COMPLETED",
                none(),
                json!([said("update")]),
                artifacts.clone(),
                "result",
            ),
            (
                "COMPLETED",
                said("Done."),
                none(),
                artifacts.clone(),
                "Done.\nresult",
            ),
            (
                "COMPLETED",
                said("result"),
                none(),
                artifacts.clone(),
                "result",
            ),
            (
                "COMPLETED",
                none(),
                json!([said("result")]),
                none(),
                "result",
            ),
            (
                "INPUT_REQUIRED",
                none(),
                json!([said("Which?")]),
                artifacts,
                "Which?",
            ),
            ("CANCELED", none(), json!([said("update")]), none(), ""),
        ] {
            let status = json!({ "state": format!("TASK_STATE_{state}"), "message": message });
            let task = json!({
                "id": "t", "contextId": "c", "status": status,
                "history": history, "artifacts": artifacts,
            });

            let view = of_task(serde_json::from_value(task).expect("a task")).view;

            assert_eq!(view.text, expected);
        }
    }
}
