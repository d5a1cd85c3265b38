//! One turn: initialize, open a thread, add the prompt, and listen until the turn completes.

use std::mem;

use onit_actors::model::{Decision, Outage, Report, ToolNote, TurnEnd};
use serde_json::{Value, json};

use super::{
    approvals::{Approvals, REASON},
    check::{Login, Settings},
    transcript::Transcript,
    wire::{self, Message, ThreadOpened},
};
use crate::agents::{
    dialogue::{Dialogue, Interrupt, Step, conversation_lost, failed},
    errors::codex::error_of,
    request::RequestId,
};

const ACCOUNT: &str = "account/read";
const CONFIG: &str = "config/read";
const START: &str = "thread/start";
const RESUME: &str = "thread/resume";
const INJECT: &str = "thread/inject_items";
const FOLLOW_UP: &str = "follow-up";
const STEER: &str = "turn/steer";
const INTERRUPT: &str = "turn/interrupt";

/// A prompt is injected, and the turn's input only points to it.
const INPUT: &str = "onit: act on the latest task message above.";

pub struct Turn {
    thread: Value,
    prompt: String,
    approvals: Approvals,
    /// From the moment that the thread is open.
    transcript: Option<Transcript>,
    /// One that came before the turn had started.
    follow_up: Option<String>,
}

impl Turn {
    /// Resumes a thread if the settings name one.
    pub fn new(thread: Value, prompt: &str, approvals: Approvals) -> Self {
        Self {
            thread,
            prompt: prompt.into(),
            approvals,
            transcript: None,
            follow_up: None,
        }
    }

    fn go_on(&mut self, answered: &str, line: &[u8]) -> Vec<Step> {
        match (answered, &self.transcript) {
            (wire::INITIALIZE, None) => {
                let method = self.thread.get("threadId").map_or(START, |_| RESUME);
                let open = wire::call(method, self.thread.take());
                vec![
                    Step::Progress,
                    wire::initialized(),
                    wire::call(ACCOUNT, json!({})),
                    open,
                ]
            }
            // Codex itself would retry for minutes before it told of a login that it knows it lacks.
            (ACCOUNT, _) if wire::result(line).is_some_and(|it: Login| it.is_missing()) => {
                vec![wire::call(CONFIG, json!({}))]
            }
            (CONFIG, _)
                if wire::result(line).is_some_and(|it: Settings| it.key_variable().is_none()) =>
            {
                let cause = "Codex is not logged in: run `codex login`";
                vec![Step::Ended(TurnEnd::unavailable(Outage::LoggedOut, cause))]
            }
            (START | RESUME, None) => match wire::result(line) {
                Some(ThreadOpened { thread }) => self.add_prompt(thread.id),
                None => vec![failed("Codex named no thread")],
            },
            (INJECT, Some(transcript)) => {
                let turn = json!({"threadId": transcript.thread(), "input": input()});
                vec![wire::call("turn/start", turn)]
            }
            (FOLLOW_UP, Some(transcript)) => {
                let (thread, turn) = (transcript.thread(), transcript.turn());
                let steer = json!({"threadId": thread, "expectedTurnId": turn, "input": input()});
                vec![wire::call(STEER, steer)]
            }
            _ => Vec::new(),
        }
    }

    fn add_prompt(&mut self, thread: String) -> Vec<Step> {
        let inject = wire::inject(INJECT, &thread, &mem::take(&mut self.prompt));
        self.transcript = Some(Transcript::new(thread.clone()));
        vec![Step::Report(Report::Conversation(thread.into())), inject]
    }

    fn add_follow_up(&mut self) -> Option<Step> {
        let transcript = self.transcript.as_ref().filter(|it| it.turn().is_some())?;
        let prompt = self.follow_up.take()?;
        Some(wire::inject(FOLLOW_UP, transcript.thread(), &prompt))
    }
}

fn input() -> Value {
    json!([{"type": "text", "text": INPUT}])
}

impl Dialogue for Turn {
    fn open(&mut self) -> Vec<Step> {
        vec![wire::initialize()]
    }

    fn notes_in(&self, line: &[u8]) -> Option<Vec<ToolNote>> {
        super::notes::read(line)
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        match Message::parse(line) {
            Some(Message::Request { id, method }) => self.approvals.answer(id, &method, line),
            Some(Message::Notification { method }) => {
                let transcript = self.transcript.as_mut();
                let mut steps = transcript.map_or_else(Vec::new, |it| it.note(&method, line));
                steps.extend(self.approvals.note(&method, line));
                steps.extend(self.add_follow_up());
                steps
            }
            Some(Message::Reply { to, .. }) if to == REASON => {
                Vec::from_iter(self.approvals.on_reason_given())
            }
            Some(Message::Reply { to, error }) => match error {
                None => self.go_on(&to, line),
                Some(error) if to == RESUME && is_lost_thread(&error) => {
                    vec![Step::Ended(conversation_lost())]
                }
                Some(_) if [ACCOUNT, CONFIG, FOLLOW_UP, STEER].contains(&to.as_str()) => Vec::new(),
                Some(error) => {
                    vec![Step::Ended(
                        error_of(&error, &Value::Null).into_end(format!("{to}: {error}")),
                    )]
                }
            },
            None => Vec::new(),
        }
    }

    fn decide(&mut self, request: &RequestId, decision: &Decision) -> Option<Vec<Step>> {
        Some(Vec::from_iter(self.approvals.decide(request, decision)))
    }

    fn steer(&mut self, prompt: &str) -> Vec<Step> {
        self.follow_up = Some(prompt.into());
        Vec::from_iter(self.add_follow_up())
    }

    /// It tells of a call's tokens only once the call's tools have ended.
    fn ask_for_usage(&self) -> Option<Interrupt> {
        let transcript = self.transcript.as_ref()?;
        let turn = json!({"threadId": transcript.thread(), "turnId": transcript.turn()?});
        Some(Interrupt::Message(
            json!({"id": INTERRUPT, "method": INTERRUPT, "params": turn}),
        ))
    }

    /// A call that Codex rejects makes no item, and is quoted on stderr.
    fn may_have_hidden_a_tool(&self) -> bool {
        self.transcript.is_some()
    }
}

/// The errors of `thread/resume` share one code, so only their words tell them apart.
fn is_lost_thread(error: &str) -> bool {
    let signs = ["no rollout found", "invalid session id", "is archived"];
    signs.iter().any(|sign| error.contains(sign))
}
