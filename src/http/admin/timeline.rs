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
    /// It is onit's own bookkeeping, which every task has.
    is_routine: bool,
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
            is_routine: is(
                "event",
                &["heard", "admitted", "wrote", "delivered", "fenced"],
            ) || is("result", &["admitted"]),
            entry,
        }
    }
}

fn describe(note: &Map<String, Value>) -> String {
    let of = |name| field(note, name);
    let (reply, delegation) = (of("serial"), of("delegation"));
    match &*of("event") {
        "judged" => match &*of("result") {
            "admitted" if of("reason") == "on it" => {
                "Told the sender that the message is taken".into()
            }
            "admitted" | "canceled" => sentence(&of("reason").replace("journaled", "stored")),
            "duplicate" => "The same message came again, and changed nothing".into(),
            _ => format!("Passed over a notice, since {}", of("reason")),
        },
        "heard" => "Read the caller's message".into(),
        "admitted" => format!("Accepted message {}", of("message_id")),
        "wrote" => format!("Wrote reply {reply}: {}", in_words(&of("kind"))),
        "delivered" => format!("Delivered reply {reply}"),
        "dropped" => format!("Dropped reply {reply}: {}", of("reason")),
        "refused" => format!("Reply {reply} was refused: {}", of("error")),
        "send_failed" => format!("Reply {reply} will be retried: {}", of("error")),
        "read_failed" => format!("Could not read the task: {}", of("error")),
        "queued" => "Queued".into(),
        "started" => format!("Started attempt {}", of("attempt")),
        "interrupted" => format!(
            "Attempt {} was cut off by a crash, or by the loss of its host",
            of("attempt")
        ),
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
        "fenced" => format!("Settled on {}, as its one outcome", in_words(&of("intent"))),
        "tombstoned" => format!("Canceled message {}", of("message_id")),
        "stopped" => format!("Its inbox shows the task as {}", in_words(&of("state"))),
        "delegated" => format!("Delegation {delegation}: wrote to {}", of("peer")),
        "peer_took_it" => format!("Delegation {delegation}: taken as task {}", of("task_id")),
        "peer_call_failed" => format!("Delegation {delegation}: {}", of("error")),
        "peer_said" => format!("Delegation {delegation}: {}", in_words(&of("state"))),
        "canceling_delegation" => format!("Delegation {delegation}: canceling it"),
        "parked" => "Waiting for delegated work, with no worker running".into(),
        "woken" => "Delegated work has answered, so the task goes on".into(),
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

/// A kind of reply, or a state.
fn in_words(name: &str) -> String {
    match name {
        "receipt" | "update" => format!("the {name}"),
        "complete" => "the result".into(),
        "ask_caller" => "a question".into(),
        "fail" => "a failure".into(),
        "input_required" => "waiting for an answer".into(),
        other => other.replace('_', " "),
    }
}

fn sentence(words: &str) -> String {
    let mut characters = words.chars();
    let first = characters.next().map(|it| it.to_ascii_uppercase());
    first.into_iter().chain(characters).collect()
}

fn field(note: &Map<String, Value>, name: &str) -> String {
    match note.get(name) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}
