//! What Codex's notifications say about a turn.
//!
//! Sub-agents report on the same pipe, under threads of their own. Their tools and tokens
//! count, but their messages, errors and ends are not the turn's.

use std::{collections::HashMap, mem};

use onit_actors::model::{Failure, MAX_ANSWER_BYTES, Outage, Report, TurnEnd, Usage};

use super::{
    approvals::{self, PATCH, SHELL},
    wire::{
        self, ErrorEvent, Item, ItemEvent, LimitsEvent, RateLimits, TokenCounts, TurnError,
        TurnEvent, UsageEvent,
    },
};
use crate::agents::{
    dialogue::{Step, WORKING},
    errors::{AgentError, Meaning, codex::error_of},
};

const RATE_LIMITED: Meaning = Meaning::Outage(Outage::RateLimited);

/// Of threads, and of limits. No real turn comes near it.
const MAX_KEPT: usize = 10_000;

#[derive(Default)]
pub struct Transcript {
    thread: String,
    turn: Option<String>,
    /// The turn's own input has shown as an item, so any further one is a follow-up's.
    has_input: bool,
    /// What the model sent to its user in passing, which no one has seen yet.
    asides: String,
    last_message: String,
    /// Each one's turn in this run, and its last total.
    threads: HashMap<String, (String, TokenCounts)>,
    usage: Usage,
    /// By their ids.
    limits: HashMap<Option<String>, RateLimits>,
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

    pub fn turn(&self) -> Option<&str> {
        self.turn.as_deref()
    }

    pub fn note(&mut self, method: &str, line: &[u8]) -> Vec<Step> {
        let steps = match method {
            "error" => wire::params(line).map(|event| self.retrying(event)),
            "turn/completed" => wire::params(line).map(|event| self.turn_completed(event)),
            _ => self.note_progress(method, line).map(|step| vec![step]),
        };
        steps.unwrap_or_default()
    }

    fn note_progress(&mut self, method: &str, line: &[u8]) -> Option<Step> {
        match method {
            "turn/started" => self.turn_started(wire::params(line)?),
            "item/started" => item_started(wire::params(line)?),
            "item/completed" => self.item_completed(wire::params(line)?),
            "item/agentMessage/delta" | "item/plan/delta" => Some(WORKING),
            _ if method.starts_with("item/reasoning/") => Some(WORKING),
            "thread/tokenUsage/updated" => self.count(wire::params(line)?),
            "account/rateLimits/updated" => {
                let mut update = wire::params::<LimitsEvent>(line)?.rate_limits;
                if self.limits.len() < MAX_KEPT {
                    self.limits
                        .entry(update.limit_id.take())
                        .or_default()
                        .merge(update);
                }
                None
            }
            _ => None,
        }
    }

    fn turn_started(&mut self, event: TurnEvent) -> Option<Step> {
        if event.thread_id == self.thread {
            self.turn = Some(event.turn.id.clone());
        }
        if self.threads.len() < MAX_KEPT {
            self.threads.entry(event.thread_id).or_default().0 = event.turn.id;
        }
        None
    }

    fn item_completed(&mut self, ItemEvent { thread_id, item }: ItemEvent) -> Option<Step> {
        if tool_name(&item).is_some() {
            return Some(Step::ToolEnded { id: item.id });
        }
        if thread_id == self.thread && item.kind == "hookPrompt" {
            return Some(Step::SentBack);
        }
        if thread_id == self.thread && item.kind == "userMessage" {
            return mem::replace(&mut self.has_input, true).then_some(Step::Steered);
        }
        let step = is_from_the_model(&item).then_some(WORKING);
        if thread_id == self.thread && item.kind == "agentMessage" {
            let text = item.text?;
            if item.delivery.as_deref() != Some("async") {
                self.last_message = text;
            } else if self.asides.len() <= MAX_ANSWER_BYTES {
                self.asides.extend([&text, "\n\n"]);
            }
        }
        step
    }

    /// A resumed thread first repeats the last count of its previous turn.
    fn count(&mut self, event: UsageEvent) -> Option<Step> {
        let has_room = self.threads.len() < MAX_KEPT;
        let (turn, known) = has_room.then(|| self.threads.entry(event.thread_id).or_default())?;
        let total = event.token_usage.total;
        if mem::replace(known, total) == total || *turn != event.turn_id {
            return None;
        }
        self.usage = self.usage.plus(event.token_usage.last.into());
        Some(Step::Report(Report::Usage(self.usage)))
    }

    /// Codex's other retries are over in half a minute. At a rate limit it sleeps for as long as
    /// the service asks, which would look like a hang while other tasks run into the same limit.
    fn retrying(&self, event: ErrorEvent) -> Vec<Step> {
        if !event.will_retry {
            return Vec::new();
        }
        let error = error_of(&event.error.message, &event.error.codex_error_info);
        if event.thread_id == self.thread && error.meaning() == Some(RATE_LIMITED) {
            return self.fail(error, "Codex was told to wait".into());
        }
        vec![Step::Progress]
    }

    fn turn_completed(&mut self, TurnEvent { thread_id, turn }: TurnEvent) -> Vec<Step> {
        let ending = match (turn.error, turn.status.as_str()) {
            _ if thread_id != self.thread => return Vec::new(),
            (
                Some(TurnError {
                    message,
                    codex_error_info,
                }),
                _,
            ) => {
                return self.fail(error_of(&message, &codex_error_info), message.clone());
            }
            (None, "completed") => {
                TurnEnd::Answered(mem::take(&mut self.asides) + &self.last_message)
            }
            (None, status) => {
                TurnEnd::failed(Failure::AgentError, format!("the turn ended as {status:?}"))
            }
        };
        vec![Step::Ended(ending)]
    }

    fn fail(&self, error: AgentError<'_>, detail: String) -> Vec<Step> {
        let mut end = error.into_end(detail);
        // It is more exact than any time in the error's words.
        if let TurnEnd::Unavailable {
            cause: Outage::RateLimited,
            resets_at,
            ..
        } = &mut end
        {
            *resets_at = self
                .limits
                .values()
                .filter_map(RateLimits::reset)
                .min()
                .or(*resets_at);
        }
        vec![Step::Ended(end)]
    }
}

fn item_started(ItemEvent { item, .. }: ItemEvent) -> Option<Step> {
    match tool_name(&item) {
        Some(name) => Some(Step::ToolStarted { id: item.id, name }),
        None if item.kind == "contextCompaction" => Some(Step::Progress),
        None => is_from_the_model(&item).then_some(WORKING),
    }
}

fn is_from_the_model(item: &Item) -> bool {
    matches!(item.kind.as_str(), "agentMessage" | "reasoning" | "plan")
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
