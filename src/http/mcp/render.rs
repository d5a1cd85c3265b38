//! A task as a model reads it. Some clients show it only `structuredContent`, and others only
//! `content`, so each has all of it.

use std::collections::BTreeMap;

use onit_actors::{
    content::{Reference, Text},
    journal::Journal,
    model::{Artifact, CHANGES_ARTIFACT, Part, Role, TaskState, is_review},
};
use serde_json::{Value, json};

use super::page::{Page, Source};
use crate::{
    authority::embedded::{Header, InboxTask},
    http::a2a::Error,
};

/// For all of a result's pages. Codex shows its model about 40 KB, and leaves out the middle of more.
const ROOM: usize = 28 << 10;
/// They leave a patch its share.
const ROOM_FOR_TEXT: usize = 16 << 10;
const ROOM_FOR_REVIEWS: usize = 6 << 10;
/// For each of the lists in `changes`.
const ROOM_FOR_LIST: usize = 2 << 10;
const BY_COMMAND: &str =
    "`onit get TASK_ID --apply`, with this server's URL and your token, applies all of it.";

/// Where a caller reads on. By default it gets the start of everything.
#[derive(Default)]
pub struct Position {
    pub text_offset: usize,
    pub patch_offset: usize,
    /// The text is then this review's.
    pub review: Option<String>,
}

pub async fn task(
    task: &InboxTask,
    branch: Option<String>,
    at: Position,
    journal: &Journal,
) -> Result<Value, Error> {
    let (header, id) = (&task.header, &task.header.id);
    let mut shown = json!({ "task_id": id, "context_id": header.context, "state": header.state });
    let (mut next, mut room) = (next_step(header.state).to_owned(), ROOM);
    // A later one replaces an earlier one of the same id.
    let artifacts = task.events.iter().flat_map(|event| &event.artifacts);
    let artifacts: BTreeMap<_, _> = artifacts.map(|it| (it.artifact_id.as_str(), it)).collect();
    let reviews: BTreeMap<_, _> = artifacts
        .iter()
        .filter(|(id, _)| is_review(id))
        .filter_map(|(id, it)| Some((*id, it.parts.first()?.text()?)))
        .collect();
    let changes = artifacts
        .get(CHANGES_ARTIFACT)
        .map(|it| (facts_in(it), patch_in(it)));
    let reads_text = at.text_offset > 0 || at.review.is_some();
    let patch = changes
        .as_ref()
        .and_then(|(_, patch)| *patch)
        .filter(|_| !reads_text || at.patch_offset > 0);

    let mut text = String::new();
    if at.patch_offset == 0 {
        let whole = match &at.review {
            Some(id) => Text::clone(
                reviews
                    .get(id.as_str())
                    .ok_or_else(|| "the task has no such review".to_owned())?,
            ),
            None => last_words(task),
        };
        let has_company = !reads_text && (patch.is_some() || !reviews.is_empty());
        let page = Page::read(
            Source::Text(&whole),
            at.text_offset,
            if has_company { ROOM_FOR_TEXT } else { ROOM },
            journal,
        )
        .await?;
        let page =
            page.ok_or_else(|| "text_offset must be one that a result has named".to_owned())?;
        next.extend(
            page.next
                .map(|offset| reading_on(at.review.as_deref(), offset)),
        );
        (room, text) = (room - page.size(), page.text);
    }
    if at.patch_offset == 0 && !reads_text {
        for (id, review) in &reviews {
            if let Some(page) = Page::read(
                Source::Text(review),
                0,
                ROOM_FOR_REVIEWS / reviews.len(),
                journal,
            )
            .await?
            {
                next.extend(page.next.map(|offset| reading_on(Some(id), offset)));
                room -= page.size();
                shown["reviews"][id] = page.text.into();
            }
        }
    }
    if let Some((facts, _)) = &changes {
        shown["changes"] = facts.clone();
    }
    let is_pushed = changes
        .as_ref()
        .is_some_and(|(facts, _)| facts["pushed"] == true && facts["branch"].is_string());
    if is_pushed {
        next += " Its change is pushed. To take it, `git fetch` the branch that `changes` names. Do not retype a patch.";
    }
    let mut patch_text = None;
    if let Some(patch) = patch {
        let page = Page::read(Source::File(patch), at.patch_offset, room, journal).await?;
        next += &match &page {
            None => format!(" Its patch is not UTF-8 text. {BY_COMMAND}"),
            Some(Page { next: Some(offset), .. }) => format!(" The patch goes on: call get_task with patch_offset {offset}. {BY_COMMAND}"),
            Some(_) if is_pushed => String::new(),
            Some(_) => " To take its change, save the patch and run `git apply` on it at the top of your checkout.".into(),
        };
        patch_text = page.map(|it| it.text);
    }
    if artifacts.len() > reviews.len() + usize::from(changes.is_some()) {
        next += " It has attachments, which `onit get TASK_ID --save FOLDER` fetches.";
    }
    if let Some(branch) = branch {
        shown["branch"] = branch.into();
    }
    shown["next"] = next.trim().into();

    let mut blocks = vec![shown.to_string().into(), text.as_str().into()];
    shown["text"] = text.into();
    if let Some(patch) = patch_text {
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

fn reading_on(review: Option<&str>, offset: usize) -> String {
    match review {
        Some(id) => {
            format!(" {id} goes on: call get_task with review {id:?} and text_offset {offset}.")
        }
        None => format!(" The text goes on: call get_task with text_offset {offset}."),
    }
}

/// The answer, question or cause, or else the latest update.
fn last_words(task: &InboxTask) -> Text {
    match task.events.last().and_then(|event| event.message.as_ref()) {
        Some((Role::Worker, message)) => message
            .parts
            .iter()
            .find_map(Part::text)
            .cloned()
            .unwrap_or("".into()),
        _ if task.header.state == TaskState::Canceled => "The task was canceled.".into(),
        _ => "".into(),
    }
}

/// A list that would crowd out the patch is null.
fn facts_in(changes: &Artifact) -> Value {
    let data = changes.parts.iter().find_map(|part| {
        if let Part::Data(data, _) = part {
            Some(data)
        } else {
            None
        }
    });
    let mut facts = data
        .filter(|it| Reference::of(it).is_none())
        .cloned()
        .unwrap_or_default();
    for fact in facts
        .as_object_mut()
        .into_iter()
        .flat_map(|it| it.values_mut())
    {
        if Reference::of(fact).is_some() || fact.to_string().len() > ROOM_FOR_LIST {
            *fact = Value::Null;
        }
    }
    facts
}

fn patch_in(changes: &Artifact) -> Option<&Text> {
    changes.parts.iter().find_map(|part| {
        if let Part::File(file, _) = part {
            Some(file)
        } else {
            None
        }
    })
}
