//! One prompt in, and Claude Code's events out as steps.

use std::{
    collections::{HashSet, VecDeque},
    mem,
};

use jiff::Timestamp;
use onit_actors::model::{Decision, Report, ToolNote, TurnEnd, Usage};
use serde_json::json;
use uuid::Uuid;

use super::events::Partial;
use super::{
    control,
    events::{
        Block, Denial, LimitInfo, MAX_ITEMS, Message, OutputLine, PartialKind, RunResult,
        TokenCounts,
    },
    permissions,
    settings::Settings,
};
use crate::agents::{
    dialogue::{ANSWERED, Dialogue, Interrupt, Step, WORKING, conversation_lost},
    errors::{AgentError, Meaning, claude::meaning_of},
    request::RequestId,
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
    pub asks: bool,
    pub steers: bool,
    /// The id of a follow-up that it has not taken yet.
    steering: Option<String>,
    /// Counted as the messages come, since a run that is stopped may give no result.
    usage: Usage,
    /// The sub-agents' latest messages, each of which comes once for every block.
    counted: VecDeque<String>,
    used_tools: bool,
    /// The model's latest message was meant as its last.
    has_finished: bool,
    /// What the latest message said of the model service.
    last_error: Option<Meaning>,
    /// The end of a usage limit that it has run into, until the model answers.
    limit_resets_at: Option<Timestamp>,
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

    fn notes_in(&self, line: &[u8]) -> Option<Vec<ToolNote>> {
        super::notes::read(line)
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        let steps = match OutputLine::parse(line) {
            Some(OutputLine::Reply(settings)) => self.ask(settings),
            Some(OutputLine::Request(request)) => vec![request.into_step(self.asks)],
            Some(OutputLine::Withdrawal(it)) => vec![Step::Withdraw(RequestId(it.request_id))],
            Some(OutputLine::Echo(id)) => {
                Vec::from_iter(self.steering.take_if(|it| *it == id).map(|_| Step::Steered))
            }
            Some(OutputLine::Init(init)) => {
                vec![Step::Report(Report::Conversation(init.session_id.into()))]
            }
            Some(OutputLine::Denied(denial)) => self.denied(denial).into_iter().collect(),
            Some(OutputLine::Assistant(said)) => {
                self.last_error = said.error.as_deref().and_then(meaning_of);
                let mut steps = Vec::from_iter(said.error.is_none().then_some(WORKING));
                steps.extend(self.count_sub_agent(&said));
                steps.extend(self.tool_steps(said.message.content));
                steps
            }
            Some(OutputLine::Partial(Partial { event })) => self
                .note_finish(&event)
                .into_iter()
                .chain(self.on_partial(event))
                .collect(),
            Some(OutputLine::Progress) => vec![Step::Progress],
            Some(OutputLine::RateLimit(limit)) => {
                self.limit_resets_at = reset_of(limit.rate_limit_info).or(self.limit_resets_at);
                Vec::new()
            }
            Some(OutputLine::User(said)) => self.tool_steps(said.message.content),
            Some(OutputLine::Result(result)) => self.conclude(result),
            None => Vec::new(),
        };
        self.limit_resets_at.take_if(|_| steps.contains(&WORKING));
        steps
    }

    fn decide(&mut self, request: &RequestId, decision: &Decision) -> Option<Vec<Step>> {
        Some(vec![control::answer(request, decision)])
    }

    fn steer(&mut self, prompt: &str) -> Vec<Step> {
        let id = self.steering.insert(Uuid::new_v4().to_string());
        vec![user_message(prompt, id)]
    }

    fn ask_for_usage(&self) -> Option<Interrupt> {
        (self.usage != Usage::default()).then_some(Interrupt::Signal)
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
            steps.push(Step::Say(permissions::allow_every_command(self.asks)));
        }
        steps.push(user_message(&prompt, &Uuid::new_v4().to_string()));
        steps.extend((!self.asks && !self.steers).then_some(Step::CloseInput));
        steps
    }

    fn note_finish(&mut self, event: &PartialKind) -> Option<Step> {
        let stop_reason = event
            .delta
            .as_ref()
            .and_then(|it| it.stop_reason.as_deref());
        self.has_finished |= stop_reason == Some("end_turn");
        (event.r#type == "message_start" && mem::take(&mut self.has_finished))
            .then_some(Step::SentBack)
    }

    fn on_partial(&mut self, event: PartialKind) -> Option<Step> {
        let more = match event.r#type.as_str() {
            "content_block_delta" => return Some(WORKING),
            "message_start" => event.message?.usage.input(),
            "message_delta" => event.usage?.output(),
            _ => return None,
        };
        Some(self.count(more))
    }

    /// Their messages do not come in pieces. The result makes up for what these leave out.
    fn count_sub_agent(&mut self, said: &Message) -> Option<Step> {
        said.parent_tool_use_id?;
        let id = said
            .message
            .id
            .as_ref()
            .filter(|id| id.len() <= MAX_ID_BYTES && !self.counted.contains(id))?;
        self.counted.push_front(id.clone());
        self.counted.truncate(MAX_ITEMS);
        Some(self.count(said.message.usage.as_ref()?.all()))
    }

    fn count(&mut self, more: Usage) -> Step {
        self.usage = self.usage.plus(more);
        Step::Report(Report::Usage(self.usage))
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
        Some(Step::Report(Report::Denied(denial.tool_name)))
    }

    fn conclude(&mut self, mut result: RunResult) -> Vec<Step> {
        let denials = mem::take(&mut result.permission_denials).into_iter();
        // What an approver has denied is in the timeline already.
        let denials = denials.take(if self.asks { 0 } else { MAX_ITEMS });
        let mut steps: Vec<_> = denials.filter_map(|denial| self.denied(denial)).collect();
        let (main, whole) = (
            result.usage.all(),
            result
                .by_model
                .values()
                .map(TokenCounts::all)
                .reduce(Usage::plus),
        );
        let usage = Usage {
            output_tokens: main.output_tokens.max(self.usage.output_tokens),
            conversation_cost_usd: result.total_cost_usd,
            conversation_tokens: whole.map(|it| [it.input_tokens, it.output_tokens]),
            ..if main.input_tokens > self.usage.input_tokens {
                main
            } else {
                self.usage
            }
        };
        steps.extend((!result.is_error).then_some(ANSWERED));
        // A run that never reached the model claims that the conversation has cost nothing.
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            steps.push(Step::Report(Report::Usage(usage)));
        }
        steps.push(self.ending(result));
        steps
    }

    fn ending(&self, result: RunResult) -> Step {
        if !result.is_error {
            let answer = result.result.unwrap_or_default();
            return Step::Ended(TurnEnd::Answered(answer));
        }
        let is_lost = |error: &String| error.starts_with(NO_SUCH_CONVERSATION);
        if self.is_resuming && result.errors.iter().any(is_lost) {
            return Step::Ended(conversation_lost());
        }
        let names = [
            &result.terminal_reason,
            &result.stop_reason,
            &result.subtype,
        ];
        let named = names.into_iter().flatten().find_map(|it| meaning_of(it));
        let error = AgentError {
            text: &result.result.unwrap_or_else(|| result.errors.join("; ")),
            coded: self.last_error.or(named),
            status: result.api_error_status,
        };
        // An error may quote a request or a hook, so its text is left out once tools have run.
        let detail = match (error.status, result.terminal_reason) {
            _ if !self.used_tools && !error.text.is_empty() => error.start().into(),
            (Some(status), _) => format!("the model service answered {status}"),
            (None, Some(reason)) => format!("Claude Code ended with {reason:.40}"),
            (None, None) => "Claude Code ended with an error".into(),
        };
        let mut end = error.into_end(detail);
        if let TurnEnd::Unavailable { resets_at, .. } = &mut end {
            *resets_at = resets_at.or(self.limit_resets_at);
        }
        Step::Ended(end)
    }
}

fn reset_of(limit: LimitInfo) -> Option<Timestamp> {
    let stops_work = limit.status == "rejected" && limit.is_using_overage != Some(true);
    Timestamp::from_second(limit.resets_at.filter(|_| stops_work)?).ok()
}

fn user_message(text: &str, id: &str) -> Step {
    Step::Say(json!({
        "type": "user",
        "uuid": id,
        "message": {"role": "user", "content": text},
        // Without this, `@/any/path` in the text sends that file to the model, unchecked.
        "client_composed": true,
    }))
}
