//! One prompt in, and Claude Code's events out as steps.

use std::{collections::HashSet, mem};

use jiff::Timestamp;
use onit_actors::{lifecycle::Usage, ports::Observation};
use serde_json::json;

use super::{
    events::{Block, Denial, Event, LimitInfo, MAX_ITEMS, Verdict},
    permissions,
    settings::Settings,
};
use crate::agents::{
    dialogue::{Dialogue, Ending, Step, WORKING},
    errors::{AgentError, Meaning, claude::meaning_of},
};

const NO_SUCH_CONVERSATION: &str = "No conversation found";
/// Real ones have about thirty.
const MAX_ID_BYTES: usize = 256;

#[derive(Default)]
pub struct Stream {
    /// Until it is sent.
    prompt: Option<String>,
    pub is_resuming: bool,
    /// If so, the prompt waits until Claude Code has said what its sandbox is like.
    pub wants_sandbox: bool,
    used_tools: bool,
    /// What the latest message said of the model service.
    last_error: Option<Meaning>,
    /// Some denials are told as they happen, and the result lists all of them.
    denials_told: HashSet<String>,
}

impl Dialogue for Stream {
    fn open(&mut self) -> Vec<Step> {
        if self.wants_sandbox {
            return vec![Step::Say(Settings::request())];
        }
        self.ask(None)
    }

    fn hear(&mut self, line: &[u8]) -> Vec<Step> {
        match Event::parse(line) {
            Some(Event::Reply(settings)) => self.ask(settings),
            Some(Event::Init(init)) => vec![Step::Conversation(init.session_id)],
            Some(Event::Denied(denial)) => self.denied(denial).into_iter().collect(),
            Some(Event::Assistant(said)) => {
                self.last_error = said.error.as_deref().and_then(meaning_of);
                let mut steps = Vec::from_iter(said.error.is_none().then_some(WORKING));
                steps.extend(self.tool_steps(said.message.content));
                steps
            }
            Some(Event::Partial(partial)) => {
                Vec::from_iter((partial.event.r#type == "content_block_delta").then_some(WORKING))
            }
            Some(Event::Progress) => vec![Step::Progress],
            Some(Event::Limit(limit)) => Vec::from_iter(reset_of(limit.rate_limit_info)),
            Some(Event::User(said)) => self.tool_steps(said.message.content),
            Some(Event::Result(verdict)) => self.conclude(verdict),
            None => Vec::new(),
        }
    }
}

impl Stream {
    pub fn new(prompt: &str) -> Self {
        Self {
            prompt: Some(prompt.into()),
            ..Self::default()
        }
    }

    fn ask(&mut self, settings: Option<Settings>) -> Vec<Step> {
        let Some(prompt) = self.prompt.take() else {
            return Vec::new();
        };
        let mut steps = Vec::new();
        if settings.is_some_and(|settings| settings.confine_every_command()) {
            steps.push(Step::Say(permissions::allow_every_command()));
        }
        let message = json!({
            "type": "user",
            "message": {"role": "user", "content": prompt},
            // Without this, `@/any/path` in the text sends that file to the model, unchecked.
            "client_composed": true,
        });
        steps.extend([Step::Say(message), Step::CloseInput]);
        steps
    }

    fn tool_steps(&mut self, blocks: Vec<Block>) -> Vec<Step> {
        let step = |block: Block| match block.r#type.as_str() {
            "tool_use" => {
                self.used_tools = true;
                let (id, name) = block.id.zip(block.name)?;
                Some(Step::ToolStarted { id, name })
            }
            "tool_result" => block.tool_use_id.map(|id| Step::ToolEnded { id }),
            _ => None,
        };
        blocks.into_iter().filter_map(step).collect()
    }

    fn denied(&mut self, denial: Denial) -> Option<Step> {
        let id = denial.tool_use_id;
        if self.denials_told.contains(&id) {
            return None;
        }
        if self.denials_told.len() < MAX_ITEMS && id.len() <= MAX_ID_BYTES {
            self.denials_told.insert(id);
        }
        Some(Step::Denied(denial.tool_name))
    }

    fn conclude(&mut self, mut verdict: Verdict) -> Vec<Step> {
        let denials = mem::take(&mut verdict.permission_denials).into_iter();
        let mut steps: Vec<_> = denials.filter_map(|denial| self.denied(denial)).collect();
        let usage = usage(&verdict);
        // A run that never reached the model claims that the conversation has cost nothing.
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            steps.push(Step::Usage(usage));
        }
        steps.extend(self.ending(verdict));
        steps
    }

    fn ending(&self, verdict: Verdict) -> Vec<Step> {
        if !verdict.is_error {
            let answer = verdict.result.unwrap_or_default();
            return vec![Step::Ended(Ending::Answered(answer))];
        }
        let is_lost = |error: &String| error.starts_with(NO_SUCH_CONVERSATION);
        if self.is_resuming && verdict.errors.iter().any(is_lost) {
            return vec![Step::Ended(Ending::ConversationLost)];
        }
        let names = [
            &verdict.terminal_reason,
            &verdict.stop_reason,
            &verdict.subtype,
        ];
        let named = names.into_iter().flatten().find_map(|it| meaning_of(it));
        let error = AgentError {
            text: &verdict.result.unwrap_or_else(|| verdict.errors.join("; ")),
            coded: self.last_error.or(named),
            status: verdict.api_error_status,
        };
        // An error may quote a request or a hook, so its text is left out once tools have run.
        let detail = match (error.status, verdict.terminal_reason) {
            _ if !self.used_tools && !error.text.is_empty() => error.start().into(),
            (Some(status), _) => format!("the model service answered {status}"),
            (None, Some(reason)) => format!("Claude Code ended with {reason:.40}"),
            (None, None) => "Claude Code ended with an error".into(),
        };
        error.into_steps(detail)
    }
}

fn reset_of(limit: LimitInfo) -> Option<Step> {
    let stops_work = limit.status == "rejected" && limit.is_using_overage != Some(true);
    let reset = Timestamp::from_second(limit.resets_at.filter(|_| stops_work)?).ok()?;
    Some(Step::Observed(Observation::LimitResetsAt(reset)))
}

fn usage(verdict: &Verdict) -> Usage {
    let tokens = &verdict.usage;
    let input = [
        tokens.input_tokens,
        tokens.cache_creation_input_tokens,
        tokens.cache_read_input_tokens,
    ];
    Usage {
        input_tokens: input.into_iter().flatten().fold(0, u64::saturating_add),
        output_tokens: tokens.output_tokens.unwrap_or_default(),
        conversation_cost_usd: verdict.total_cost_usd,
    }
}
