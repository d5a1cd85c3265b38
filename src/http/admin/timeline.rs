//! A timeline's entries in words. They are read as JSON, so those of any version can be shown.

use onit_actors::journal::Entry;
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Serialize)]
pub struct DescribedEntry {
    #[serde(flatten)]
    entry: Entry,
    description: String,
    is_trouble: bool,
}

impl From<Entry> for DescribedEntry {
    fn from(entry: Entry) -> Self {
        let note = &entry.note;
        let has = |name: &str| note.get(name).is_some_and(|value| value != "");
        let is = |name: &str, values: &[&str]| values.contains(&&*field(note, name));
        let is_trouble = has("error")
            || has("detail")
            || is("event", &["interrupted", "denied", "warned"])
            || is("intent", &["fail"]);
        Self {
            description: describe(note),
            is_trouble,
            entry,
        }
    }
}

fn describe(note: &Map<String, Value>) -> String {
    let of = |name| field(note, name);
    let (reply, delegation) = (of("serial"), of("delegation"));
    match &*of("event") {
        "judged" => format!("Event {}: {}", of("result"), of("reason")),
        "heard" => "Read the caller's message".into(),
        "admitted" => format!("Admitted message {}", of("message_id")),
        "wrote" => format!("Wrote reply {reply}: {}", of("kind").replace('_', " ")),
        "delivered" => format!("Delivered reply {reply}"),
        "dropped" => format!("Dropped reply {reply}: {}", of("reason")),
        "refused" => format!("Reply {reply} was refused: {}", of("error")),
        "send_failed" => format!("Reply {reply} will be retried: {}", of("error")),
        "read_failed" => format!("Could not read the task: {}", of("error")),
        "queued" => "Queued".into(),
        "started" => format!("Started attempt {}", of("attempt")),
        "interrupted" => format!("Attempt {} was cut off by a crash", of("attempt")),
        "preparing" => format!("Getting ready: {}", of("step")),
        "detached" => "Left the attempt at work, for onit's next start".into(),
        "attached" => "Found the attempt again".into(),
        "asked" => format!(
            "Approval {}: the tool {} waits for it",
            of("approval"),
            of("tool")
        ),
        "decided" => {
            let decision = if of("approved") == "true" {
                "approved"
            } else {
                "denied"
            };
            let text = format!(
                "Approval {}: {decision} by {}. {}",
                of("approval"),
                of("by"),
                of("reason")
            );
            text.trim_end().into()
        }
        "voided" => format!("Approval {}: no longer needed", of("approval")),
        "steered" => format!("The turn took message {}", of("message_id")),
        "wrap_up_failed" => "Could not save or hand over all of the work".into(),
        "denied" => format!("Denied the tool {}, by worker.permissions", of("tool")),
        "warned" => format!("Warning: {}", of("warning")),
        "usage" => {
            let cost = note.get("conversation_cost_usd").and_then(Value::as_f64);
            let cost = cost.map(|usd| format!(". The conversation has cost ${usd:.4}"));
            let (read, written) = (of("input_tokens"), of("output_tokens"));
            format!(
                "Used {read} input and {written} output tokens{}",
                cost.unwrap_or_default()
            )
        }
        "ended" => format!("The attempt ended. {}", of("cause")),
        "fenced" => format!("Fenced, with the outcome {}", of("intent")),
        "tombstoned" => format!("Canceled message {}", of("message_id")),
        "stopped" => format!("The authority shows the task {}", of("state")),
        "delegated" => format!("Delegation {delegation}: wrote to {}", of("peer")),
        "peer_took_it" => format!("Delegation {delegation}: taken as task {}", of("task_id")),
        "peer_call_failed" => format!("Delegation {delegation}: {}", of("error")),
        "peer_said" => format!("Delegation {delegation}: {}", of("state")),
        "canceling_delegation" => format!("Delegation {delegation}: canceling it"),
        "parked" => "Parked, to wait for delegated work".into(),
        "woken" => "Woken by delegated work".into(),
        "operator" => match &*of("action") {
            "message" => format!("The operator sent message {}", of("subject")),
            "cancel" => "The operator canceled it".into(),
            "retry" => format!("The operator retried it, as task {}", of("subject")),
            "open" => "The operator opened its conversation".into(),
            other => format!("The operator: {other}"),
        },
        unknown => unknown.into(),
    }
}

fn field(note: &Map<String, Value>, name: &str) -> String {
    match note.get(name) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}
