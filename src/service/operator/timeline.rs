//! A task's timeline in words, with what the operator did among its entries.

use crate::service::OPERATOR;
use onit_actors::{
    journal::{Action, ActionKind, Entry},
    lifecycle::{Description, Weight},
    model::AgentName,
};

use super::answers::{ShownEntry, TimelineEvent};

pub fn show(entries: Vec<Entry>, actions: Vec<Action>, agent: &AgentName) -> Vec<ShownEntry> {
    let mut timeline: Vec<_> = entries
        .into_iter()
        .map(|entry| show_note(entry, agent))
        .collect();
    for action in actions {
        let place = timeline.partition_point(|entry| entry.at < action.at);
        timeline.insert(place, show_action(action));
    }
    timeline
}

fn show_note(Entry { at, note }: Entry, agent: &AgentName) -> ShownEntry {
    let Description {
        sentence,
        quote,
        weight,
    } = note.describe(agent);
    ShownEntry {
        at,
        event: TimelineEvent::Note(note),
        description: sentence + &quote,
        is_trouble: weight == Weight::Trouble,
        is_routine: weight == Weight::Routine,
    }
}

fn show_action(
    Action {
        at,
        action,
        subject,
        by,
        ..
    }: Action,
) -> ShownEntry {
    let who = by
        .as_deref()
        .filter(|it| *it != OPERATOR)
        .unwrap_or("The operator");
    let named = subject.as_deref().unwrap_or_default();
    let description = match action {
        ActionKind::Message => format!("{who} sent message {named}"),
        ActionKind::Cancel => format!("{who} canceled it"),
        ActionKind::Retry => format!("{who} retried it, as task {named}"),
        ActionKind::Open => format!("{who} opened its conversation"),
        ActionKind::Pause
        | ActionKind::Resume
        | ActionKind::Reload
        | ActionKind::AddCaller
        | ActionKind::RotateCaller
        | ActionKind::RemoveCaller
        | ActionKind::ReuseCaller
        | ActionKind::AddOperator
        | ActionKind::RotateOperator
        | ActionKind::RemoveOperator => format!("{who}:  {action}"),
    };
    ShownEntry {
        at,
        event: TimelineEvent::Operator {
            action,
            subject,
            by,
        },
        description,
        is_trouble: false,
        is_routine: false,
    }
}
