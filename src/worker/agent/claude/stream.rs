//! One prompt in, and Claude Code's events out as steps.

use std::{collections::HashSet, mem};

use onit_actors::{lifecycle::Usage, ports::Outage};
use serde_json::json;

use super::{
    events::{Block, Denial, Event, MAX_ITEMS, Verdict},
    permissions,
    settings::Settings,
};
use crate::worker::agent::dialogue::{Dialogue, Ending, Step, outage_of};

const NO_SUCH_CONVERSATION: &str = "No conversation found";
const MAX_ERROR_CHARS: usize = 1000;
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
    outage: Option<Outage>,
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
                self.outage = said.error.as_deref().and_then(outage_named);
                self.tool_steps(said.message.content)
            }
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
        steps.push(Step::Ended(self.ending(verdict)));
        steps
    }

    fn ending(&self, verdict: Verdict) -> Ending {
        if !verdict.is_error {
            return Ending::Answered(verdict.result.unwrap_or_default());
        }
        let is_lost = |error: &String| error.starts_with(NO_SUCH_CONVERSATION);
        if self.is_resuming && verdict.errors.iter().any(is_lost) {
            return Ending::ConversationLost;
        }
        let outage = verdict.api_error_status.and_then(outage_of);
        match self.outage.or(outage) {
            Some(outage) => Ending::Unavailable(outage, self.describe(verdict)),
            None => Ending::Failed(self.describe(verdict)),
        }
    }

    /// An error may quote a request or a hook, so its text is left out once tools have run.
    fn describe(&self, verdict: Verdict) -> String {
        let text = verdict.result.unwrap_or_else(|| verdict.errors.join("; "));
        let text = match (verdict.api_error_status, verdict.terminal_reason) {
            _ if !self.used_tools && !text.is_empty() => text,
            (Some(status), _) => format!("the model service answered {status}"),
            (None, Some(reason)) => format!("Claude Code ended with {reason}"),
            (None, None) => "Claude Code ended with an error".into(),
        };
        text.chars().take(MAX_ERROR_CHARS).collect()
    }
}

/// A missing login or a refused connection has a name but no status.
fn outage_named(error: &str) -> Option<Outage> {
    match error {
        "authentication_failed" => Some(Outage::LoggedOut),
        "rate_limit" | "billing_error" => Some(Outage::RateLimited),
        "server_error" => Some(Outage::ServiceDown),
        _ => None,
    }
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
