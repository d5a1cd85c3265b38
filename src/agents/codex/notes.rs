//! Codex's tool calls, for the operator's log.

use onit_actors::model::{ToolNote, ToolStatus};
use serde::Deserialize;
use serde_json::Value;

use super::wire::{self, Message};
use crate::agents::dialogue::gist_of;

#[derive(Deserialize)]
struct Event {
    item: Item,
}

#[derive(Deserialize)]
struct Item {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "query", alias = "path")]
    command: Option<String>,
    changes: Option<Vec<Change>>,
    arguments: Option<Value>,
    status: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    path: String,
}

pub fn read(line: &[u8]) -> Option<Vec<ToolNote>> {
    let has_ended = match Message::parse(line)? {
        Message::Notification { method } if method == "item/started" => false,
        Message::Notification { method } if method == "item/completed" => true,
        _ => return None,
    };
    let item = wire::params::<Event>(line)?.item;
    if matches!(
        item.kind.as_str(),
        "userMessage" | "agentMessage" | "reasoning"
    ) {
        return None;
    }
    let paths = item
        .changes
        .map(|all| Vec::from_iter(all.into_iter().map(|it| it.path)).join(" "));
    let has_failed = matches!(item.status.as_deref(), Some("failed" | "declined"));
    Some(vec![ToolNote {
        line: item
            .command
            .or(paths)
            .or(item.arguments.as_ref().map(gist_of)),
        status: has_ended.then_some(ToolStatus::of(has_failed)),
        ..ToolNote::about(item.id)
    }])
}
