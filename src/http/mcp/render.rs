//! A task as a model reads it. Some clients show it only `structuredContent`, and others only
//! `content`, so each has all of it.

use std::pin::pin;

use futures_util::TryStreamExt;
use onit_actors::{
    content::{Reference, Text, decode_base64},
    journal::Journal,
    model::{CHANGES_ARTIFACT, Part, Role, TaskState},
};
use serde_json::{Value, json};

use crate::{
    authority::embedded::{Header, InboxTask},
    http::{Problem, a2a::Error},
};

/// Codex shows its model about 40 KB of a result, and leaves out the middle of a longer one.
const PATCH_PAGE_BYTES: usize = 24 << 10;

pub async fn task(
    task: &InboxTask,
    branch: Option<String>,
    patch_offset: usize,
    journal: &Journal,
) -> Result<Value, Error> {
    let (header, id) = (&task.header, &task.header.id);
    let mut shown = json!({ "task_id": id, "context_id": header.context, "state": header.state });
    let mut next = next_step(header.state).to_owned();
    let artifacts = task.events.iter().flat_map(|event| &event.artifacts);
    let (changes, others): (Vec<_>, Vec<_>) =
        artifacts.partition(|it| it.artifact_id == CHANGES_ARTIFACT);
    let mut patch = None;
    if let Some(changes) = changes.last() {
        shown["changes"] = Value::Null;
        for part in &changes.parts {
            match part {
                // What is so long that it is stored apart would crowd out the patch.
                Part::Data(data, _) if Reference::of(data).is_none() => {
                    shown["changes"] = data.clone();
                    if Reference::of(&data["files"]).is_some() {
                        shown["changes"]["files"] = Value::Null;
                    }
                }
                Part::File(file, _) => {
                    let (page, words) = patch_page(file, patch_offset, journal).await?;
                    next += &words;
                    patch = page;
                }
                Part::Data(..) | Part::Text(..) | Part::Url(..) | Part::Other(_) => {}
            }
        }
    }
    if !others.is_empty() {
        next += " It has attachments, which `onit get TASK_ID --save FOLDER` fetches.";
    }
    if let Some(branch) = branch {
        shown["branch"] = branch.into();
    }
    shown["next"] = next.trim().into();

    let summary = Value::from(shown.to_string());
    shown["text"] = last_words(task);
    let mut blocks = vec![summary, shown["text"].clone()];
    if let Some(patch) = patch {
        shown["patch"] = patch.into();
        blocks.push(shown["patch"].clone());
    }
    blocks.retain(|text| text != "");
    Ok(result(blocks, shown))
}

pub fn brief(task: &Header, title: Option<String>) -> Value {
    let text = title.unwrap_or_default();
    json!({ "task_id": task.id, "context_id": task.context, "state": task.state, "text": text })
}

pub fn list(tasks: Vec<Value>) -> Value {
    let shown = json!({ "tasks": tasks });
    result(vec![shown.to_string().into()], shown)
}

fn result(blocks: Vec<Value>, structured: Value) -> Value {
    let block = |text| json!({ "type": "text", "text": text });
    let content: Vec<_> = blocks.into_iter().map(block).collect();
    json!({ "content": content, "structuredContent": structured, "isError": false })
}

fn next_step(state: TaskState) -> &'static str {
    match state {
        TaskState::Submitted | TaskState::Working => {
            "It is not done yet. Call get_task with wait_seconds to wait for it."
        }
        TaskState::InputRequired => "It asks a question. Answer with reply.",
        _ => "",
    }
}

/// The answer, question or cause, or else the latest update. It may be a reference.
fn last_words(task: &InboxTask) -> Value {
    match task.events.last().and_then(|event| event.message.as_ref()) {
        Some((Role::Worker, message)) => {
            let text = message.parts.iter().find_map(Part::text);
            text.cloned().map_or("".into(), Value::from)
        }
        _ if task.header.state == TaskState::Canceled => "The task was canceled.".into(),
        _ => "".into(),
    }
}

/// A page of the patch, if that is text, and what to do with it.
async fn patch_page(
    file: &Text,
    offset: usize,
    journal: &Journal,
) -> Result<(Option<String>, String), Error> {
    const BY_COMMAND: &str =
        "`onit get TASK_ID --apply`, with this server's URL and your token, applies all of it.";
    let mut bytes = read(file, offset, PATCH_PAGE_BYTES + 1, journal).await?;
    let has_more = bytes.len() > PATCH_PAGE_BYTES;
    if has_more {
        let is_start_of_character = |byte: &u8| byte & 0xc0 != 0x80;
        let end = bytes[..PATCH_PAGE_BYTES]
            .iter()
            .rposition(|byte| *byte == b'\n');
        let end = end
            .map(|it| it + 1)
            .or(bytes.iter().rposition(is_start_of_character));
        bytes.truncate(end.unwrap_or(PATCH_PAGE_BYTES));
    }
    let next_offset = offset + bytes.len();
    let Ok(page) = String::from_utf8(bytes) else {
        return Ok((None, format!(" Its patch is not UTF-8 text. {BY_COMMAND}")));
    };
    let words = match has_more {
        true => format!(" The patch goes on: call get_task with patch_offset {next_offset}. {BY_COMMAND}"),
        false => " To take its change, save the patch and run `git apply` on it at the top of your checkout.".into(),
    };
    Ok((Some(page), words))
}

async fn read(
    file: &Text,
    offset: usize,
    count: usize,
    journal: &Journal,
) -> Result<Vec<u8>, Problem> {
    let stored = match file {
        Text::Stored(stored) => Reference::clone(stored),
        Text::Inline(raw) => {
            return Ok(decode_base64(raw)
                .unwrap_or_default()
                .into_iter()
                .skip(offset)
                .take(count)
                .collect());
        }
    };
    let (mut pieces, mut bytes, mut to_skip) =
        (pin!(journal.stream_bytes(stored)), Vec::new(), offset);
    while bytes.len() < count
        && let Some(piece) = pieces.try_next().await?
    {
        bytes.extend(piece.iter().skip(to_skip).take(count - bytes.len()));
        to_skip = to_skip.saturating_sub(piece.len());
    }
    Ok(bytes)
}
