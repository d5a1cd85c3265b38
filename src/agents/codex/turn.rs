//! One turn: initialize, open a thread, add the prompt, and listen until the turn completes.

use std::mem;

use onit_actors::ports::Outage;
use serde_json::{Value, json};

use super::{
    approvals::Approvals,
    check::{Login, Settings},
    failure,
    transcript::Transcript,
    wire::{self, Message, ThreadOpened},
};
use crate::agents::dialogue::{Dialogue, Ending, Step};

const ACCOUNT: &str = "account/read";
const CONFIG: &str = "config/read";
const START: &str = "thread/start";
const RESUME: &str = "thread/resume";
const INJECT: &str = "thread/inject_items";

/// Codex searches a turn's input for `$name` and pulls in that skill. So the prompt goes into
/// the thread as it is, and the input only points to it.
const INPUT: &str = "onit: act on the latest task message above.";

pub struct Turn {
    thread: Value,
    prompt: String,
    approvals: Approvals,
    /// From the moment that the thread is open.
    transcript: Option<Transcript>,
}

impl Turn {
    /// Resumes a thread if the settings name one.
    pub fn new(thread: Value, prompt: &str, approvals: Approvals) -> Self {
        Self {
            thread,
            prompt: prompt.into(),
            approvals,
            transcript: None,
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
                let cause = "Codex is not logged in: run `codex login`".into();
                vec![Step::Ended(Ending::Unavailable(Outage::LoggedOut, cause))]
            }
            (START | RESUME, None) => match wire::result(line) {
                Some(ThreadOpened { thread }) => self.add_prompt(thread.id),
                None => vec![Step::Ended(Ending::Failed("Codex named no thread".into()))],
            },
            (INJECT, Some(transcript)) => {
                let input = json!([{"type": "text", "text": INPUT}]);
                let turn = json!({"threadId": transcript.thread(), "input": input});
                vec![wire::call("turn/start", turn)]
            }
            _ => Vec::new(),
        }
    }

    fn add_prompt(&mut self, thread: String) -> Vec<Step> {
        let content = json!([{"type": "input_text", "text": mem::take(&mut self.prompt)}]);
        let items = json!([{"type": "message", "role": "user", "content": content}]);
        let inject = wire::call(INJECT, json!({"threadId": thread, "items": items}));
        self.transcript = Some(Transcript::new(thread.clone()));
        vec![Step::Conversation(thread), inject]
    }
}

impl Dialogue for Turn {
    fn open(&mut self) -> Vec<Step> {
        vec![wire::initialize()]
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        match Message::parse(line) {
            Some(Message::Request { id, method }) => self.approvals.answer(id, &method, line),
            Some(Message::Notification { method }) => {
                let transcript = self.transcript.as_mut();
                transcript.map_or_else(Vec::new, |it| it.note(&method, line))
            }
            Some(Message::Reply { to, error }) => match error {
                None => self.go_on(&to, line),
                Some(error) if to == RESUME && failure::is_lost_thread(&error) => {
                    vec![Step::Ended(Ending::ConversationLost)]
                }
                Some(_) if to == ACCOUNT || to == CONFIG => Vec::new(),
                Some(error) => {
                    failure::error_of(&error, &Value::Null).into_steps(format!("{to}: {error}"))
                }
            },
            None => Vec::new(),
        }
    }

    /// A call that Codex rejects makes no item, and is quoted on stderr.
    fn may_have_hidden_a_tool(&self) -> bool {
        self.transcript.is_some()
    }
}
