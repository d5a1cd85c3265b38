//! The body of a webhook.

use jiff::Timestamp;
use onit_actors::{
    lifecycle::Cancellation,
    model::{ContextId, MessageId, TaskId},
};
use serde_json::{Map, Value};

use crate::a2a::{ids::MAX_BYTES as MAX_ID_BYTES, start::asks_to_discard};

#[derive(Debug, PartialEq)]
pub enum WebhookEvent {
    Message {
        task: TaskId,
        context: ContextId,
        message: Option<MessageId>,
        /// Unchecked. Only the embedded inbox looks at them.
        parts: Value,
        metadata: Option<Map<String, Value>>,
    },
    Canceled(TaskId, Cancellation),
    /// A task that was delegated to another agent is said to have stopped.
    SentTaskStopped(TaskId),
    SentTaskProgressed,
    Other,
}

pub fn parse(mut envelope: Value, now: Timestamp) -> Result<WebhookEvent, String> {
    let kind = envelope["event_type"]
        .as_str()
        .ok_or("event_type must be a string")?;
    let data = &envelope["data"];
    Ok(match kind {
        "a2a.task.created" | "a2a.task.message" => WebhookEvent::Message {
            task: id(data, "task_id")?.into(),
            context: id(data, "context_id")?.into(),
            message: optional_id(data, "message_id")?.map(Into::into),
            metadata: data["metadata"].as_object().cloned(),
            parts: envelope
                .pointer_mut("/data/parts")
                .map(Value::take)
                .unwrap_or_default(),
        },
        "a2a.task.canceled" => WebhookEvent::Canceled(
            id(data, "task_id")?.into(),
            Cancellation {
                context: id(data, "context_id")?.into(),
                message: optional_id(data, "message_id")?.map(Into::into),
                at: timestamp(&envelope["timestamp"])?.unwrap_or(now),
                discards: asks_to_discard(data["metadata"].as_object()),
            },
        ),
        "a2a.sent_task.updated" => match data["state"].as_str() {
            Some("submitted" | "working") => WebhookEvent::SentTaskProgressed,
            _ => WebhookEvent::SentTaskStopped(id(data, "task_id")?.into()),
        },
        _ => WebhookEvent::Other,
    })
}

fn id<'v>(data: &'v Value, name: &str) -> Result<&'v str, String> {
    optional_id(data, name)?.ok_or_else(|| format!("data.{name} is missing"))
}

fn optional_id<'v>(data: &'v Value, name: &str) -> Result<Option<&'v str>, String> {
    match &data[name] {
        Value::Null => Ok(None),
        Value::String(id) if id.len() <= MAX_ID_BYTES => {
            Ok(Some(id.as_str()).filter(|id| !id.is_empty()))
        }
        _ => Err(format!(
            "data.{name} must be a string of at most {MAX_ID_BYTES} bytes"
        )),
    }
}

fn timestamp(value: &Value) -> Result<Option<Timestamp>, String> {
    serde_json::from_value(value.clone())
        .map_err(|_| "timestamp must be a time such as 2026-01-01T00:00:00Z".into())
}

#[cfg(test)]
mod properties {
    use onit_actors::content::Outline;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::arbitrary::{PLANTED, damaged};

    fn envelopes() -> impl Strategy<Value = Value> {
        let kind = r"a2a\.(task\.(created|message|canceled)|sent_task\.updated)";
        kind.prop_flat_map(|kind| {
            let data = json!({ "task_id": "t", "context_id": "c", "message_id": "m", "state": "failed", "parts": [{ "text": PLANTED }] });
            damaged(json!({ "event_type": kind, "timestamp": "2026-01-01T00:00:00Z", "data": data }))
        })
    }

    proptest! {
        #[test]
        fn an_event_has_the_ids_that_were_sent_and_an_error_quotes_nothing(envelope in envelopes()) {
            match parse(envelope.clone(), Timestamp::UNIX_EPOCH) {
                Ok(WebhookEvent::Message { task, .. } | WebhookEvent::Canceled(task, _) | WebhookEvent::SentTaskStopped(task)) => {
                    prop_assert_eq!(&envelope["data"]["task_id"], task.as_str());
                    prop_assert!((1..=MAX_ID_BYTES).contains(&task.as_str().len()));
                }
                Ok(WebhookEvent::SentTaskProgressed | WebhookEvent::Other) => {}
                Err(cause) => prop_assert!(!cause.contains(PLANTED)),
            }
        }

        #[test]
        fn a_body_that_is_cut_short_is_refused(envelope in envelopes(), at: prop::sample::Index) {
            let body = json!({ "event_type": "a2a.task.created", "data": envelope["data"] }).to_string();
            prop_assert!(Outline::parse(&body.as_bytes()[..at.index(body.len())]).is_err());
        }
    }
}
