//! What Codex's notifications say about a turn.
//!
//! Sub-agents report on the same pipe, under threads of their own. Their tools count as
//! activity, but their messages, errors and ends are not the turn's.

use std::mem;

use onit_actors::lifecycle::Usage;

use super::{
    approvals::{self, PATCH, SHELL},
    failure,
    wire::{self, ErrorEvent, Item, ItemEvent, Tokens, TurnEvent, UsageEvent},
};
use crate::worker::{
    MAX_ANSWER_BYTES,
    agent::dialogue::{Ending, Step},
};

#[derive(Default)]
pub struct Transcript {
    thread: String,
    turn: Option<String>,
    /// What the model sent to its user in passing, which no one has seen yet.
    asides: String,
    last_message: String,
    thread_total: Tokens,
    usage: Usage,
}

impl Transcript {
    pub fn new(thread: String) -> Self {
        Self {
            thread,
            ..Self::default()
        }
    }

    pub fn thread(&self) -> &str {
        &self.thread
    }

    pub fn note(&mut self, method: &str, line: &[u8]) -> Option<Step> {
        match method {
            "turn/started" => self.turn_started(wire::params(line)?),
            "item/started" => {
                let ItemEvent { item, .. } = wire::params(line)?;
                let name = tool_name(&item)?;
                Some(Step::ToolStarted { id: item.id, name })
            }
            "item/completed" => self.item_completed(wire::params(line)?),
            "thread/tokenUsage/updated" => self.count(wire::params(line)?),
            "error" => self.retrying(wire::params(line)?),
            "turn/completed" => self.turn_completed(wire::params(line)?),
            _ => None,
        }
    }

    fn turn_started(&mut self, event: TurnEvent) -> Option<Step> {
        if event.thread_id == self.thread {
            self.turn = Some(event.turn.id);
        }
        None
    }

    fn item_completed(&mut self, ItemEvent { thread_id, item }: ItemEvent) -> Option<Step> {
        if tool_name(&item).is_some() {
            return Some(Step::ToolEnded { id: item.id });
        }
        if thread_id == self.thread && item.kind == "agentMessage" {
            let text = item.text?;
            if item.delivery.as_deref() != Some("async") {
                self.last_message = text;
            } else if self.asides.len() <= MAX_ANSWER_BYTES {
                self.asides.extend([&text, "\n\n"]);
            }
        }
        None
    }

    /// A resumed thread first repeats the last count of its previous turn.
    fn count(&mut self, event: UsageEvent) -> Option<Step> {
        if event.thread_id != self.thread {
            return None;
        }
        let (last, total) = (event.token_usage.last, event.token_usage.total);
        let is_repeat = mem::replace(&mut self.thread_total, total) == total;
        if is_repeat || self.turn != Some(event.turn_id) {
            return None;
        }
        let usage = &mut self.usage;
        usage.input_tokens = usage.input_tokens.saturating_add(last.input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(last.output_tokens);
        Some(Step::Usage(*usage))
    }

    fn retrying(&self, event: ErrorEvent) -> Option<Step> {
        let is_ours = event.will_retry && event.thread_id == self.thread;
        let ending = failure::before_retry(&event.error).filter(|_| is_ours);
        ending.map(Step::Ended)
    }

    fn turn_completed(&mut self, TurnEvent { thread_id, turn }: TurnEvent) -> Option<Step> {
        if thread_id != self.thread {
            return None;
        }
        Some(Step::Ended(match (turn.error, turn.status.as_str()) {
            (Some(error), _) => failure::ending(error),
            (None, "completed") => {
                Ending::Answered(mem::take(&mut self.asides) + &self.last_message)
            }
            (None, status) => Ending::Failed(format!("the turn ended as {status:?}")),
        }))
    }
}

/// A sort of item that a later release adds is taken for a tool, which ends a summary call.
fn tool_name(item: &Item) -> Option<String> {
    Some(match (item.kind.as_str(), &item.server, &item.tool) {
        ("userMessage" | "agentMessage" | "reasoning" | "plan", ..)
        | ("hookPrompt" | "contextCompaction", ..) => return None,
        ("commandExecution", ..) => SHELL.into(),
        ("fileChange", ..) => PATCH.into(),
        ("webSearch", ..) => "web_search".into(),
        ("imageView", ..) => "view_image".into(),
        ("subAgentActivity" | "collabAgentToolCall", ..) => "sub_agent".into(),
        (_, Some(server), Some(tool)) => approvals::mcp_tool(server, tool),
        (kind, ..) => kind.into(),
    })
}
