//! One task as the operator sees it: what was said, and beside it what happened.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use onit_actors::{
    journal::{Action, ContentReader, Entry, Journal, JournalError, TaskRow},
    lifecycle::Spending,
    model::{ConversationId, Role, TaskId},
};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Live,
    files::{ShownFile, files_in},
    timeline::DescribedEntry,
};
use crate::http::OPERATOR;

#[derive(Serialize)]
pub struct TaskOverview {
    #[serde(flatten)]
    pub row: TaskRow,
    /// `None` unless the task is live.
    pub actor: Option<Live>,
}

#[derive(Serialize)]
pub struct TaskReport {
    #[serde(flatten)]
    overview: TaskOverview,
    #[serde(flatten)]
    work: WorkReport,
    messages: Vec<ShownMessage>,
    timeline: Vec<DescribedEntry>,
}

/// What is kept of all the task's attempts.
#[derive(Serialize)]
pub struct WorkReport {
    tools: BTreeSet<String>,
    conversation_id: Option<ConversationId>,
    folder: Option<String>,
    branch: Option<String>,
    usage: Option<Spending>,
}

#[derive(Serialize)]
struct ShownMessage {
    at: Timestamp,
    role: Role,
    /// A string, or a reference to one.
    text: Value,
    files: Vec<ShownFile>,
    /// A caller's `message_id` and `parts`, or a reply's `serial`, `kind`, `delivery` and `artifacts`.
    #[serde(flatten)]
    details: Map<String, Value>,
}

impl WorkReport {
    pub async fn read(journal: &Journal, task: &TaskId) -> Result<Self, JournalError> {
        let work = journal.work_of(task.clone()).await?;
        Ok(Self {
            branch: work.branch().map(Into::into),
            tools: work.tools,
            conversation_id: work.conversation,
            folder: work.folder,
            usage: journal.spending_of(task.clone()).await?,
        })
    }
}

impl TaskReport {
    pub fn new(
        overview: TaskOverview,
        work: WorkReport,
        mut timeline: Vec<Entry>,
        actions: Vec<Action>,
        content: ContentReader<'_>,
    ) -> rusqlite::Result<Self> {
        let mut messages = take_messages(&mut timeline, content)?;
        for action in actions {
            let is_its = |it: &&mut ShownMessage| {
                it.details
                    .get("message_id")
                    .is_some_and(|id| id.as_str() == action.subject.as_deref())
            };
            if let Some(message) = messages.iter_mut().find(is_its) {
                message.details.insert("sender".into(), OPERATOR.into());
            }
            let place = timeline.partition_point(|it| it.at < action.at);
            timeline.insert(place, entry_for(action));
        }
        Ok(Self {
            overview,
            work,
            messages,
            timeline: timeline.into_iter().map(DescribedEntry::from).collect(),
        })
    }

    /// For a reader that fetches files one by one.
    pub fn leave_out_parts(&mut self) {
        for message in &mut self.messages {
            message
                .details
                .retain(|name, _| name != "parts" && name != "artifacts");
        }
    }
}

fn entry_for(
    Action {
        at,
        action,
        subject,
        ..
    }: Action,
) -> Entry {
    let fields = [
        ("event", OPERATOR.into()),
        ("action", action.into()),
        ("subject", subject.into()),
    ];
    Entry {
        at,
        note: fields
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect(),
    }
}

/// Moves the texts out of the timeline, so that the report holds each of them once.
fn take_messages(
    timeline: &mut [Entry],
    content: ContentReader<'_>,
) -> rusqlite::Result<Vec<ShownMessage>> {
    let mut messages: Vec<ShownMessage> = Vec::new();
    let (mut replies, mut file_count) = (HashMap::new(), 0);
    for Entry { at, note } in timeline {
        let files = files_in(note)
            .zip(file_count + 1..)
            .map(|(file, number)| file.show(number, content));
        let files = files.collect::<rusqlite::Result<Vec<_>>>()?;
        file_count += files.len();
        let mut details = note.clone();
        note.remove("artifacts");
        let serial = note.get("serial").and_then(Value::as_u64);
        let event = details.remove("event").unwrap_or_default();
        let (role, text) = match event.as_str() {
            Some("heard") => (
                Role::Caller,
                text_of(&note.remove("parts").unwrap_or_default(), content)?,
            ),
            Some("wrote") => {
                replies.insert(serial, messages.len());
                details.remove("text");
                details.insert("delivery".into(), "pending".into());
                (Role::Worker, note.remove("text").unwrap_or("".into()))
            }
            Some("delivered" | "dropped") => {
                if let Some(&index) = replies.get(&serial) {
                    messages[index].details.insert("delivery".into(), event);
                }
                continue;
            }
            _ => continue,
        };
        messages.push(ShownMessage {
            at: *at,
            role,
            text,
            files,
            details,
        });
    }
    Ok(messages)
}

/// A line for each part. A file is named, and its bytes are left to `parts`.
fn text_of(parts: &Value, content: ContentReader<'_>) -> rusqlite::Result<Value> {
    let line = |part: &Value| match (content.text(&part["text"])?, part.get("raw")) {
        (Some(text), _) => Ok(text),
        (None, Some(_)) => Ok(format!(
            "[{}]",
            part["filename"].as_str().unwrap_or("a file")
        )),
        (None, None) => content.json(part),
    };
    let lines = parts.as_array().into_iter().flatten().map(line);
    Ok(lines.collect::<Result<Vec<_>, _>>()?.join("\n").into())
}
