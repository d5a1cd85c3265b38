//! The caller's side of one task. Nothing here sends a webhook.

use std::time::Instant;

use serde_json::{Value, json};

use super::faults::Call;
use super::store::{Message, Record, Reply, Store, new_id, text_parts};

/// A handle on a task in the stand-in.
#[derive(Clone)]
pub struct Task {
    pub id: String,
    pub context_id: String,
    store: Store,
}

impl Task {
    pub fn create(store: &Store, context_id: Option<&str>, text: &str) -> Self {
        let task = Self {
            id: new_id(),
            context_id: context_id.map_or_else(new_id, str::to_owned),
            store: store.clone(),
        };
        let first = Message::from_caller(text_parts(text));
        let record = Record::new(&task.id, &task.context_id, first);
        store.lock().tasks.push(record);
        task
    }

    pub fn find(store: &Store, id: &str) -> Option<Self> {
        store.lock().task(id).map(|record| Self {
            id: record.id.clone(),
            context_id: record.context_id.clone(),
            store: store.clone(),
        })
    }

    /// Adds a caller message. It reopens even a canceled task, which Inkbox may or may not allow.
    pub fn follow_up(&self, text: &str) {
        self.follow_up_with(text_parts(text));
    }

    pub fn follow_up_with(&self, parts: Value) {
        self.with_record(|record| record.follow_up(Message::from_caller(parts)));
    }

    /// Adds a worker message that the gateway did not send, and returns its id.
    pub fn add_worker_message(&self, text: &str) -> String {
        let message = Message::from_worker(Reply {
            intent: "progress".to_owned(),
            text: text.to_owned(),
            parts: vec![json!({ "text": text })],
            arrived: Instant::now(),
        });
        let id = message.id.clone();
        self.with_record(|record| record.messages.push(message));
        id
    }

    pub fn state(&self) -> String {
        self.with_record(|record| record.state.clone())
    }

    pub fn set_state(&self, state: &str) {
        self.with_record(|record| record.state = state.to_owned());
    }

    pub fn snapshot(&self) -> Record {
        self.with_record(|record| record.clone())
    }

    /// Forgets all that has happened since the snapshot.
    pub fn roll_back(&self, snapshot: Record) {
        self.with_record(|record| *record = snapshot);
    }

    /// The worker's messages in the task's history.
    pub fn replies(&self) -> Vec<Reply> {
        let messages = self.snapshot().messages.into_iter();
        messages.filter_map(|message| message.reply).collect()
    }

    /// Every reply that the worker tried to send, stored or not.
    pub fn sends(&self) -> Vec<Reply> {
        let state = self.store.lock();
        let own = |call: &Call| match call {
            Call::Reply { task_id, reply } if *task_id == self.id => Some(reply.clone()),
            _ => None,
        };
        state.calls.iter().filter_map(own).collect()
    }

    fn with_record<T>(&self, visit: impl FnOnce(&mut Record) -> T) -> T {
        visit(self.store.lock().task(&self.id).expect("tasks are kept"))
    }
}
