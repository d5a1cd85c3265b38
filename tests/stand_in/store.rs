//! What the stand-in remembers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use uuid::Uuid;

use super::account::Account;
use super::faults::{Call, Faults};

/// The state that the routes share with whoever drives the stand-in.
#[derive(Clone, Default)]
pub struct Store(Arc<Mutex<State>>);

impl Store {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        // A failed test should report its own panic, not a poisoned lock.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct State {
    /// Oldest first.
    pub tasks: Vec<Record>,
    pub calls: Vec<Call>,
    /// By the second of Unix time in which they arrived.
    pub calls_each_second: BTreeMap<i64, usize>,
    /// Changes whenever a reply is stored.
    pub replies: watch::Sender<()>,
    /// Half of it passes before a call's work, and half after.
    pub round_trip: Duration,
    pub faults: Faults,
    pub account: Account,
    pub page_cap: Option<usize>,
    pub history_cap: Option<usize>,
}

impl State {
    pub fn task(&mut self, id: &str) -> Option<&mut Record> {
        // A benchmark has thousands, and those at work are the newest.
        self.tasks.iter_mut().rfind(|task| task.id == id)
    }
}

/// A task at one moment.
#[derive(Clone)]
pub struct Record {
    pub id: String,
    pub context_id: String,
    pub state: String,
    /// The identity gave it to another.
    pub is_sent: bool,
    pub created_at: Timestamp,
    /// Oldest first.
    pub messages: Vec<Message>,
}

impl Record {
    pub fn new(id: &str, context_id: &str, first: Message) -> Self {
        Self {
            id: id.to_owned(),
            context_id: context_id.to_owned(),
            state: "submitted".to_owned(),
            is_sent: false,
            created_at: Timestamp::now(),
            messages: vec![first],
        }
    }

    pub fn follow_up(&mut self, message: Message) {
        self.messages.push(message);
        self.state = "working".to_owned();
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state.as_str(), "submitted" | "working")
    }

    pub fn latest_from_caller(&self) -> &Message {
        self.messages
            .iter()
            .rfind(|message| message.reply.is_none())
            .expect("a task begins with a caller message")
    }
}

#[derive(Clone)]
pub struct Message {
    /// Inkbox's own key. It differs from `id`, so a client that mixes them up fails.
    pub row_id: String,
    pub id: String,
    pub parts: Value,
    pub metadata: Value,
    pub created_at: Timestamp,
    /// What the worker sent, if this is a worker's message.
    pub reply: Option<Reply>,
}

impl Message {
    pub fn from_caller(parts: Value) -> Self {
        Self {
            row_id: new_id(),
            id: new_id(),
            parts,
            metadata: Value::Null,
            created_at: Timestamp::now(),
            reply: None,
        }
    }

    pub fn from_worker(reply: Reply) -> Self {
        let parts = json!(reply.parts);
        Self {
            reply: Some(reply),
            ..Self::from_caller(parts)
        }
    }

    pub fn role(&self) -> &'static str {
        if self.reply.is_some() {
            "agent"
        } else {
            "caller"
        }
    }
}

/// One call of the reply route.
#[derive(Clone, Debug)]
pub struct Reply {
    pub intent: String,
    pub text: String,
    pub parts: Vec<Value>,
    pub arrived: Instant,
}

pub(super) fn new_id() -> String {
    Uuid::new_v4().to_string()
}

pub(super) fn text_parts(text: &str) -> Value {
    json!([{ "text": text }])
}
