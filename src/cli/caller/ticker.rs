//! A task's progress on stderr: a spinner with the latest update on a terminal, and lines elsewhere.

use std::{collections::HashSet, time::Duration};

use a2a_types::{Message, Role, Task, TaskStatus};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use onit_actors::model::Kind;

use crate::{
    a2a::{
        KIND_KEY,
        client::reading::{is_active, last_word, text},
    },
    cli::terminal::{harmless, note},
};

const FRAME: Duration = Duration::from_millis(100);

pub struct Ticker {
    /// The message that was sent. What the history holds before it is not shown.
    sent: String,
    shown: HashSet<String>,
    /// It hides itself unless stderr is a terminal, and is wiped when dropped.
    spinner: ProgressBar,
}

impl Ticker {
    pub fn new(sent: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3}  {wide_msg}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_message("Waiting for the first update")
            .with_finish(ProgressFinish::AndClear);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(FRAME);
        }
        Self {
            sent: sent.into(),
            shown: HashSet::new(),
            spinner,
        }
    }

    /// Shows the receipt and the updates that are not shown yet.
    pub fn catch_up(&mut self, task: &Task) {
        for message in since(&self.sent, task) {
            self.show(message);
        }
    }

    pub fn update(&mut self, status: &TaskStatus) {
        if let Some(message) = status.message.as_ref().filter(|_| is_active(status)) {
            self.show(message);
        }
    }

    /// Writes a line that stays.
    pub fn note(&self, line: &str) {
        self.spinner.suspend(|| note(line));
    }

    fn show(&mut self, message: &Message) {
        if !self.shown.insert(message.message_id.clone()) {
            return;
        }
        let words = text(&message.parts);
        let kind = message.metadata.as_ref().and_then(|it| it.get(KIND_KEY));
        // The receipt names the task, and an earlier answer may have many lines: those must stay.
        if self.spinner.is_hidden() || kind.is_none_or(|it| *it != Kind::Update.to_string()) {
            return self.note(&words);
        }
        self.spinner.set_message(harmless(&words));
    }
}

/// What the agent said between the message and its outcome.
fn since<'a>(sent: &str, task: &'a Task) -> impl Iterator<Item = &'a Message> + use<'a> {
    let history = task.history.as_deref().unwrap_or_default();
    let start = history.iter().position(|m| m.message_id == sent);
    let outcome = last_word(task).map(|message| &message.message_id);
    history[start.unwrap_or(0)..]
        .iter()
        .chain(&task.status.message)
        .filter(move |m| m.role == Role::Agent && Some(&m.message_id) != outcome)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn news_is_what_the_agent_said_between_the_message_and_the_answer() {
        let said = |role, id| json!({ "messageId": id, "role": role, "parts": [{ "text": id }] });
        let task: Task = serde_json::from_value(json!({
            "id": "t1",
            "contextId": "c1",
            "status": { "state": "TASK_STATE_COMPLETED" },
            "history": [
                said("ROLE_AGENT", "question"),
                said("ROLE_USER", "sent"),
                said("ROLE_AGENT", "receipt"),
                said("ROLE_AGENT", "answer"),
            ],
        }))
        .expect("a task");

        let event: Vec<_> = since("sent", &task).map(|it| &it.message_id).collect();

        assert_eq!(event, ["receipt"]);
    }
}
