//! The webhooks that Inkbox would send, and their signature.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use super::store::new_id;
use super::{Task, wire};

impl Task {
    /// The event that announces the latest caller message.
    pub fn message_event(&self) -> Value {
        let record = self.snapshot();
        let latest = record.latest_from_caller();
        let mut event = if latest.id == record.messages[0].id {
            self.event("a2a.task.created", "submitted")
        } else {
            self.event("a2a.task.message", "working")
        };
        event["data"]["message_id"] = json!(latest.id);
        event["data"]["parts"] = latest.parts.clone();
        event
    }

    /// A cancellation dated now. Like Inkbox's own, it names no message.
    pub fn cancel_event(&self) -> Value {
        self.event("a2a.task.canceled", "canceled")
    }

    /// What a requester is told of a task that it sent, true or not.
    pub fn sent_event(&self, state: &str) -> Value {
        self.event("a2a.sent_task.updated", state)
    }

    fn event(&self, event_type: &str, state: &str) -> Value {
        json!({
            "id": format!("evt_{}", new_id()),
            "event_type": event_type,
            "timestamp": Timestamp::now(),
            "data": {
                "task_id": self.id,
                "context_id": self.context_id,
                "state": state,
                "caller": wire::caller(),
            },
        })
    }
}

/// The three headers that sign one delivery of `body`, sent at `unix_time`.
pub fn signature_headers(key: &str, unix_time: i64, body: &str) -> [(&'static str, String); 3] {
    let request_id = new_id();
    let secret = key.strip_prefix("whsec_").unwrap_or(key);
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any length will do");
    mac.update(format!("{request_id}.{unix_time}.{body}").as_bytes());
    let digest = hex::encode(mac.finalize().into_bytes());
    [
        ("X-Inkbox-Request-ID", request_id),
        ("X-Inkbox-Timestamp", unix_time.to_string()),
        ("X-Inkbox-Signature", format!("sha256={digest}")),
    ]
}
