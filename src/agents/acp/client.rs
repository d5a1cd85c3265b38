//! One turn over ACP: greet, open a session, prepare it, prompt it.

use std::{collections::VecDeque, mem, time::Duration};

use onit_actors::model::{Decision, MAX_ANSWER_BYTES, Outage, Report, ToolNote, TurnEnd, Usage};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    approvals::Approvals,
    failure, gemini,
    policy::{Policy, Tool},
    quirks::{OpenSession, PromptEnd, Quirks},
    tools::Tools,
    usage::UsageUpdate,
    wire::{
        self, Chunk, Envelope, Greeting, Notice, Opened, PermissionRequest, Request, RpcError,
        Stopped, ToolCall, ToolKind, Update,
    },
};
use crate::agents::{
    TurnSpec,
    dialogue::{ANSWERED, Dialogue, Interrupt, Step, WORKING, conversation_lost, failed},
    request::RequestId,
};

pub struct Client<Q> {
    quirks: Q,
    policy: Policy,
    model: Option<String>,
    /// The folder and the MCP server, which a loaded session must be told again.
    session_params: Value,
    prompt: String,
    session: Option<String>,
    stage: Stage,
    /// The id of onit's one open request.
    asked: u64,
    preparations: VecDeque<Request>,
    tools: Tools,
    approvals: Approvals,
    /// The final text has no message of its own: it is what was said since the last tool started.
    text: String,
    usage: Usage,
}

/// Which answer is awaited.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Greeting,
    Creating,
    Loading,
    Preparing,
    Prompting,
}

impl<Q: Quirks> Client<Q> {
    pub fn new(quirks: Q, policy: Policy, model: Option<String>, spec: &TurnSpec) -> Self {
        let server = json!({
            "type": "http",
            "name": "onit",
            "url": spec.mcp_url,
            "headers": [{"name": "Authorization", "value": format!("Bearer {}", spec.token)}],
        });
        Self {
            quirks,
            policy,
            model,
            session_params: json!({"cwd": spec.directory.to_string_lossy(), "mcpServers": [server]}),
            // ACP has no system prompt.
            prompt: format!("{}\n\n{}", spec.instructions, spec.prompt),
            session: spec.resume.map(Into::into),
            stage: Stage::Greeting,
            asked: 0,
            preparations: VecDeque::new(),
            tools: Tools::default(),
            approvals: Approvals::default(),
            text: String::new(),
            usage: Usage::default(),
        }
    }

    fn ask(&mut self, stage: Stage, request: Request) -> Step {
        self.stage = stage;
        self.asked += 1;
        Step::Say(request.numbered(self.asked))
    }

    fn answered(&mut self, line: &[u8]) -> Vec<Step> {
        let steps = match self.stage {
            Stage::Greeting => wire::result(line).map(|it| vec![Step::Progress, self.greeted(&it)]),
            Stage::Creating | Stage::Loading => self.opened(wire::result(line).unwrap_or_default()),
            Stage::Preparing => Some(vec![self.go_on()]),
            Stage::Prompting => wire::result(line).map(|it| self.stopped(&it)),
        };
        steps.unwrap_or_else(|| vec![failed("the agent's answer is not valid ACP")])
    }

    fn greeted(&mut self, greeting: &Greeting) -> Step {
        let (version, params) = (greeting.protocol_version, self.session_params.clone());
        match &self.session {
            _ if version != wire::VERSION => failed(format!("the agent speaks ACP {version}")),
            None => {
                let method = "session/new";
                self.ask(Stage::Creating, Request { method, params })
            }
            Some(id) if greeting.agent_capabilities.load_session => {
                self.ask(Stage::Loading, Request::about(id, "session/load", params))
            }
            Some(_) => Step::Ended(conversation_lost()),
        }
    }

    fn opened(&mut self, opened: Opened) -> Option<Vec<Step>> {
        if self.stage == Stage::Loading && !self.quirks.was_found(&opened) {
            return Some(vec![Step::Ended(conversation_lost())]);
        }
        let id = self.session.take().or(opened.session_id.clone())?;
        let session = OpenSession {
            id: &id,
            opened: &opened,
            model: self.model.as_deref(),
            level: self.policy.level,
            session_params: &self.session_params,
        };
        self.preparations = self.quirks.preparations(&session).into();
        self.session = Some(id.clone());
        Some(vec![
            Step::Report(Report::Conversation(id.into())),
            self.go_on(),
        ])
    }

    fn go_on(&mut self) -> Step {
        if let Some(request) = self.preparations.pop_front() {
            return self.ask(Stage::Preparing, request);
        }
        let prompt = json!({"prompt": [{"type": "text", "text": mem::take(&mut self.prompt)}]});
        let session = self.session.as_deref().unwrap_or_default();
        let request = Request::about(session, "session/prompt", prompt);
        self.ask(Stage::Prompting, request)
    }

    fn stopped(&mut self, stopped: &Stopped) -> Vec<Step> {
        let usage = stopped.tokens().map(|tokens| {
            self.usage = Usage {
                conversation_cost_usd: self.usage.conversation_cost_usd,
                ..tokens
            };
            Step::Report(Report::Usage(self.usage))
        });
        let next = match stopped.stop_reason.as_str() {
            "end_turn" => match self.quirks.judge(stopped, mem::take(&mut self.text)) {
                PromptEnd::Answered(text) => Step::Ended(TurnEnd::Answered(text)),
                PromptEnd::Failed(error) => failure::of_text(&error, self.tools.were_used),
                PromptEnd::PromptAgain(prompt) => {
                    self.prompt = prompt.into();
                    self.go_on()
                }
            },
            reason => failure::of_stop_reason(reason),
        };
        let answered = matches!(next, Step::Ended(TurnEnd::Answered(_))).then_some(ANSWERED);
        [answered, usage, Some(next)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn refused(&self, error: &RpcError) -> Step {
        match self.stage {
            _ if error.code == wire::AUTH_REQUIRED => Step::Ended(TurnEnd::unavailable(
                Outage::LoggedOut,
                "the agent asks for a login",
            )),
            // Agents share no code for an unknown session.
            Stage::Loading => Step::Ended(conversation_lost()),
            Stage::Greeting | Stage::Creating | Stage::Preparing | Stage::Prompting => {
                failure::of_rpc(error, self.tools.were_used)
            }
        }
    }

    /// A request that cannot be read is refused.
    fn asked_permission(&mut self, id: &Value, line: &[u8]) -> Vec<Step> {
        let Some(request) = wire::params::<PermissionRequest<ToolCall>>(line) else {
            let refusal = Step::Say(wire::permission_answer(id, None));
            return vec![
                refusal,
                Step::Report(Report::Denied(ToolKind::Other.name().into())),
            ];
        };
        let (call, mut steps) = (&request.tool_call, Vec::new());
        // Gemini CLI tells of a tool that needs approval in no other way.
        let is_new = Q::ENDS_EVERY_TOOL && !self.tools.is_running(call);
        if is_new {
            self.text.clear();
            steps.push(self.tools.start(call, gemini::name_in_request(&request)));
        }
        let tool = self.tools.asking(call);
        steps.extend(self.answer(id, line, &request, tool));
        if is_new && matches!(steps.last(), Some(Step::Report(Report::Denied(_)))) {
            steps.push(self.tools.end(call.tool_call_id.clone()));
        }
        steps
    }

    /// `request` is what `line` holds.
    fn answer(
        &mut self,
        id: &Value,
        line: &[u8],
        request: &PermissionRequest<ToolCall>,
        tool: Tool,
    ) -> Vec<Step> {
        let offered = |kind| {
            let option = request.options.iter().find(|option| option.kind == kind);
            option.map(|it| it.option_id.as_str())
        };
        let choose = |option| Step::Say(wire::permission_answer(id, option));
        // An answer for always would be saved in the user's settings.
        let allow = offered("allow_once");
        if allow.is_some() && self.policy.grants(&tool, line, &self.quirks) {
            return vec![choose(allow)];
        }
        let allow = allow.filter(|_| self.policy.asks);
        match allow.and_then(|allow| self.approvals.ask(id, allow, &tool.name, line)) {
            Some(ask) => vec![ask],
            None => vec![
                choose(offered("reject_once")),
                Step::Report(Report::Denied(tool.name)),
            ],
        }
    }

    fn updated(&mut self, line: &[u8]) -> Option<Vec<Step>> {
        let notice: Notice<Update> = wire::params(line)?;
        // What comes before the prompt is a loaded session's history, which is not marked as such.
        if self.stage != Stage::Prompting || self.session != Some(notice.session_id) {
            return None;
        }
        let mut steps = Vec::new();
        let kind = notice.update.session_update.as_str();
        if self.policy.asks && kind.starts_with("tool_call") {
            self.approvals.note(line);
        }
        match kind {
            "tool_call" => {
                let call: ToolCall = update(line)?;
                let name = call.title.as_ref().and_then(|it| self.quirks.name_in(it));
                self.text.clear();
                steps.push(
                    self.tools
                        .start(&call, name.or_else(|| gemini::name_in_title(&call))),
                );
                steps.extend(self.tools.end_if_over(call));
            }
            "tool_call_update" => steps.extend(self.tools.end_if_over(update(line)?)),
            "agent_message_chunk" => {
                // Some agents report an error as text, so it does not show that the model works.
                steps.push(Step::Progress);
                // Past the limit, the answer is refused whatever follows.
                if self.text.len() <= MAX_ANSWER_BYTES {
                    self.text += &update::<Chunk>(line)?.content.text;
                }
                if !Q::ENDS_EVERY_TOOL {
                    steps.extend(self.tools.end_all());
                }
            }
            "agent_thought_chunk" => steps.push(WORKING),
            "usage_update" => {
                self.usage.conversation_cost_usd = Some(update::<UsageUpdate>(line)?.dollars()?);
                steps.push(Step::Report(Report::Usage(self.usage)));
            }
            "plan" => steps.push(Step::Progress),
            _ => {}
        }
        Some(steps)
    }
}

impl<Q: Quirks> Dialogue for Client<Q> {
    fn open(&mut self) -> Vec<Step> {
        vec![self.ask(Stage::Greeting, Request::initialize())]
    }

    fn notes_in(&self, line: &[u8]) -> Option<Vec<ToolNote>> {
        super::notes::read(line)
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        let Ok(Envelope { id, method, error }) = serde_json::from_slice(line) else {
            return Vec::new();
        };
        // The agent's ids overlap onit's, so only the method tells a request from an answer.
        match (method.as_deref(), id) {
            (Some("session/update"), None) => self.updated(line).unwrap_or_default(),
            (Some("session/request_permission"), Some(id)) => self.asked_permission(&id, line),
            (Some(_), Some(id)) => vec![Step::Say(wire::method_not_found(&id))],
            (None, Some(id)) if id == self.asked => match error {
                Some(error) => vec![self.refused(&error)],
                None => self.answered(line),
            },
            _ => Vec::new(),
        }
    }

    /// A refusal has no room for a reason, and some agents end their turn at one.
    fn decide(&mut self, request: &RequestId, decision: &Decision) -> Option<Vec<Step>> {
        let allow = || Vec::from_iter(self.approvals.allow(request));
        decision.approved.then(allow)
    }

    /// Tokens come only with the answer to the prompt.
    fn ask_for_usage(&self) -> Option<Interrupt> {
        let session = self
            .session
            .as_ref()
            .filter(|_| self.stage == Stage::Prompting && Q::TELLS_USAGE)?;
        Some(Interrupt::Message(
            json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}),
        ))
    }

    fn approval_timeout(&self) -> Option<Duration> {
        Q::APPROVAL_TIMEOUT
    }
}

fn update<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    wire::params::<Notice<T>>(line).map(|notice| notice.update)
}
