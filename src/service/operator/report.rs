//! Tasks as the operator sees them: a page of them, or one with all that was said and done.

use std::{collections::HashMap, mem};

use onit_actors::{
    content::Document,
    journal::{Action, ContentReader, Entry, Filter},
    lifecycle::Note,
    model::{Part, Role, TaskId},
};
use serde_json::json;

use super::{
    Operator,
    answers::{
        DeliveryState, MessageDetails, ShownMessage, TaskOverview, TaskPage, TaskReport, ToolLog,
    },
    files::files_in,
    timeline,
};
use crate::{
    git::Diff,
    service::{OPERATOR, Problem},
};

impl Operator {
    pub async fn list(&self, filter: Filter, limit: usize) -> Result<TaskPage, Problem> {
        let mut found = self.journal.list_tasks(filter, limit + 1).await?;
        let has_more = found.len() > limit;
        found.truncate(limit);
        Ok(TaskPage {
            next_cursor: found
                .last()
                .filter(|_| has_more)
                .map(|last| last.key.to_string()),
            tasks: found.into_iter().map(|row| self.with_status(row)).collect(),
        })
    }

    pub async fn brief(&self, id: TaskId) -> Result<TaskOverview, Problem> {
        Ok(self.with_status(self.find(id).await?))
    }

    pub async fn diff(&self, id: TaskId) -> Result<Diff, Problem> {
        self.agent(&self.find(id.clone()).await?.agent)?
            .diff(&id)
            .await
    }

    /// The calls that have changed since that revision.
    pub async fn log(&self, id: TaskId, after: u32) -> Result<ToolLog, Problem> {
        // First, so that a task which is over has no calls to come.
        let TaskOverview { row, actor } = self.brief(id.clone()).await?;
        Ok(ToolLog {
            is_on: self
                .agents
                .get(&row.agent)
                .is_some_and(|it| it.runner.config.log),
            // Just after a start, an open task may have no actor yet.
            is_live: actor.is_some() || row.state.is_active(),
            calls: self.journal.tool_log(id, after).await?,
        })
    }

    /// A [`TaskReport`]. A reader that fetches files one by one has no use for the messages' parts.
    pub async fn report(&self, id: TaskId, with_parts: bool) -> Result<Document, Problem> {
        let (overview, journal) = (self.brief(id.clone()).await?, &self.journal);
        let mut entries = journal.timeline(id.clone()).await?;
        let work = journal.work_of(id.clone()).await?;
        let usage = journal.spending_of(id.clone()).await?;
        let related = journal.related_tasks(id.clone()).await?;
        let is_markdown = self
            .agents
            .get(&overview.row.agent)
            .is_some_and(|it| it.runner.agent().is_some());
        let actions = journal.actions_on(id).await?;
        let compose = move |db: &_| {
            let report = TaskReport {
                messages: take_messages(&mut entries, &actions, with_parts, ContentReader(db))?,
                timeline: timeline::show(entries, actions, &overview.row.agent),
                overview,
                branch: work.branch().map(Into::into),
                pull_request: work.checkout.and_then(|it| it.change?.pull_request),
                is_markdown,
                related,
                tools: work.tools,
                conversation_id: work.conversation,
                folder: work.folder,
                usage,
            };
            Ok(Document::new(&json!(report)))
        };
        Ok(journal.scan(compose).await?)
    }
}

/// Moves the texts out of the timeline, so that the report holds each of them once.
fn take_messages(
    timeline: &mut [Entry],
    actions: &[Action],
    with_parts: bool,
    content: ContentReader<'_>,
) -> rusqlite::Result<Vec<ShownMessage>> {
    let deliveries: HashMap<_, _> = timeline
        .iter()
        .filter_map(|entry| delivery_in(&entry.note))
        .collect();
    let (mut messages, mut file_count) = (Vec::new(), 0);
    for Entry { at, note } in timeline {
        let files = files_in(note)
            .into_iter()
            .zip(file_count + 1..)
            .map(|(file, number)| file.show(number, content));
        let files = files.collect::<rusqlite::Result<Vec<_>>>()?;
        file_count += files.len();
        let (role, text, details) = if let Note::MessageReceived { message_id, parts } = note {
            let is_operators = actions
                .iter()
                .any(|action| action.subject.as_deref() == Some(message_id.as_str()));
            let text = text_of(parts, content)?.into();
            parts.retain(|_| with_parts);
            let details = MessageDetails::Request {
                message_id: message_id.clone(),
                sender: is_operators.then(|| OPERATOR.into()),
                parts: mem::take(parts),
            };
            (Role::Caller, text, details)
        } else if let Note::Wrote {
            serial,
            kind,
            text,
            artifacts,
        } = note
        {
            artifacts.retain(|_| with_parts);
            let delivery = *deliveries.get(serial).unwrap_or(&DeliveryState::Pending);
            let details = MessageDetails::Reply {
                serial: *serial,
                kind: *kind,
                delivery,
                artifacts: mem::take(artifacts),
            };
            (Role::Worker, text.take().unwrap_or("".into()), details)
        } else {
            continue;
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

fn delivery_in(note: &Note) -> Option<(u64, DeliveryState)> {
    match *note {
        Note::Delivered { serial } => Some((serial, DeliveryState::Delivered)),
        Note::Dropped { serial, .. } => Some((serial, DeliveryState::Dropped)),
        _ => None,
    }
}

/// A line for each part. A file is named, and its bytes are left to `parts`.
fn text_of(parts: &[Part], content: ContentReader<'_>) -> rusqlite::Result<String> {
    let line = |part: &Part| match part {
        Part::Text(text, _) => content.text(text),
        Part::File(..) => Ok(format!("[{}]", part.filename().unwrap_or("a file"))),
        Part::Url(..) | Part::Data(..) | Part::Other(_) => content.json(&json!(part)),
    };
    Ok(parts
        .iter()
        .map(line)
        .collect::<Result<Vec<_>, _>>()?
        .join("\n"))
}
