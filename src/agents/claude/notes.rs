//! Claude Code's tool calls, for the operator's log.

use onit_actors::model::{ToolNote, ToolStatus};
use serde::Deserialize;
use serde_json::Value;

use super::events::first_items;
use crate::agents::dialogue::gist_of;

#[derive(Deserialize)]
struct Line {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    #[serde(deserialize_with = "first_items")]
    content: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    id: Option<String>,
    input: Option<Value>,
    tool_use_id: Option<String>,
    is_error: Option<bool>,
}

pub fn read(line: &[u8]) -> Option<Vec<ToolNote>> {
    let note = |block: Block| match block.tool_use_id {
        Some(id) => Some(ToolNote {
            status: Some(ToolStatus::of(block.is_error == Some(true))),
            ..ToolNote::about(id)
        }),
        None => Some(ToolNote {
            line: Some(gist_of(&block.input?)),
            ..ToolNote::about(block.id?)
        }),
    };
    let blocks = serde_json::from_slice::<Line>(line).ok()?.message.content;
    Some(blocks.into_iter().filter_map(note).collect())
}
