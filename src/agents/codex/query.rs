//! Asking Codex about itself, with no thread and no model.

use std::time::Duration;

use onit_actors::model::{Failure, TurnEnd};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{
    approvals::Approvals,
    wire::{self, Message},
};
use crate::{
    agents::{
        Launch, Limits,
        dialogue::{Dialogue, Step},
        session::{Session, SessionEvent},
    },
    process::Program,
};

/// Codex answers within a second, unless the machine is swamped.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

/// Results by method. They can hold the user's secrets, so this is not `Debug`.
pub struct Replies(Value);

impl Replies {
    /// The error quotes Codex.
    pub fn read<T: DeserializeOwned>(&self, method: &str) -> Result<T, String> {
        let reply = &self.0[method];
        if let Some(error) = reply["error"].as_str() {
            return Err(error.into());
        }
        T::deserialize(&reply["result"]).map_err(|_| format!("an unknown reply to {method}"))
    }
}

/// Makes each call once, in one process. The error quotes Codex.
pub async fn ask(program: Program, calls: Vec<(&'static str, Value)>) -> Result<Replies, String> {
    let replies = Map::new();
    let dialogue = Box::new(Query { calls, replies });
    let (silence, tool) = (QUERY_TIMEOUT, QUERY_TIMEOUT);
    let session = Session::start(Launch { program, dialogue }, Limits { silence, tool });
    let mut session = session.await.map_err(|error| error.to_string())?;
    let event = session.next().await;
    let report = session.end().await;
    match event {
        SessionEvent::Ended(TurnEnd::Answered(replies)) => {
            Ok(Replies(replies.parse().unwrap_or_default()))
        }
        SessionEvent::Ended(TurnEnd::Failed { detail, .. }) => Err(detail),
        SessionEvent::Stalled(_) => Err("it did not answer".into()),
        _ => Err(format!("{}: {}", report.exit, report.stderr.trim())),
    }
}

struct Query {
    calls: Vec<(&'static str, Value)>,
    replies: Map<String, Value>,
}

impl Query {
    fn note(&mut self, method: String, error: Option<String>, line: &[u8]) -> Option<Step> {
        self.calls.iter().find(|(asked, _)| *asked == method)?;
        let reply = json!({"result": wire::result::<Value>(line), "error": error});
        self.replies.insert(method, reply);
        let is_whole = self.replies.len() == self.calls.len();
        is_whole.then(|| Step::Ended(TurnEnd::Answered(json!(self.replies).to_string())))
    }
}

impl Dialogue for Query {
    fn open(&mut self) -> Vec<Step> {
        vec![wire::initialize()]
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        match Message::parse(line) {
            Some(Message::Reply { to, error }) if to != wire::INITIALIZE => {
                Vec::from_iter(self.note(to, error, line))
            }
            Some(Message::Reply {
                error: Some(error), ..
            }) => vec![Step::Ended(TurnEnd::failed(Failure::AgentError, error))],
            Some(Message::Reply { .. }) => {
                let mut steps = vec![wire::initialized()];
                let calls = self.calls.iter().cloned();
                steps.extend(calls.map(|(method, params)| wire::call(method, params)));
                steps
            }
            Some(Message::Request { id, method }) => Approvals::default().answer(id, &method, line),
            Some(Message::Notification { .. }) | None => Vec::new(),
        }
    }
}
