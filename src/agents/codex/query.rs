//! Asking Codex about itself, with no thread and no model.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{
    approvals::Approvals,
    wire::{self, Message},
};
use crate::{
    agents::{
        Launch, Limits,
        dialogue::{Dialogue, Ending, Step},
        session::{News, Session},
    },
    process::{Launcher, Program},
};

/// Codex answers within a second, unless the machine is swamped.
pub const PATIENCE: Duration = Duration::from_secs(60);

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
pub async fn ask(
    launcher: &Launcher,
    program: Program,
    calls: Vec<(&'static str, Value)>,
) -> Result<Replies, String> {
    let replies = Map::new();
    let dialogue = Box::new(Query { calls, replies });
    let (silence, tool) = (PATIENCE, PATIENCE);
    let session = Session::start(
        launcher,
        Launch { program, dialogue },
        Limits { silence, tool },
    );
    let mut session = session.await.map_err(|error| error.to_string())?;
    let news = session.next().await;
    let remains = session.end().await;
    match news {
        News::Ended(Ending::Answered(replies)) => Ok(Replies(replies.parse().unwrap_or_default())),
        News::Ended(Ending::Failed(error)) => Err(error),
        News::Stalled(_) => Err("it did not answer".into()),
        _ => Err(format!("{}: {}", remains.exit, remains.stderr.trim())),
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
        is_whole.then(|| Step::Ended(Ending::Answered(json!(self.replies).to_string())))
    }
}

impl Dialogue for Query {
    fn open(&mut self) -> Vec<Step> {
        vec![wire::initialize()]
    }

    fn hear(&mut self, line: &[u8]) -> Vec<Step> {
        match Message::parse(line) {
            Some(Message::Reply { to, error }) if to != wire::INITIALIZE => {
                Vec::from_iter(self.note(to, error, line))
            }
            Some(Message::Reply {
                error: Some(error), ..
            }) => vec![Step::Ended(Ending::Failed(error))],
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
