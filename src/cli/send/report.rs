//! What `onit send` prints. Only the result or the question goes to stdout, so it can be piped.

use std::{
    collections::HashSet,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use a2a_types::{Message, Part, PartContent, Role, Task, TaskState};
use serde::Serialize;

use super::is_active;

// 2 is taken: it means that the command line was wrong.
const ASKED: u8 = 3;
const CANCELED: u8 = 4;

pub struct Report {
    /// The message that was sent. What the history holds before it is old news.
    sent: String,
    shown: HashSet<String>,
    as_json: bool,
}

impl Report {
    pub fn new(sent: &Message, as_json: bool) -> Self {
        Self {
            sent: sent.message_id.clone(),
            shown: HashSet::new(),
            as_json,
        }
    }

    /// Shows the receipt and the updates that are not shown yet.
    pub fn progress(&mut self, task: &Task) {
        for message in self.news(task) {
            note(&text(&message.parts));
        }
    }

    /// Shows how a task stopped, and returns the exit status for that.
    pub fn outcome(&self, task: &Task) -> anyhow::Result<ExitCode> {
        let words = last_word(task).map(|message| text(&message.parts));
        match task.status.state {
            TaskState::Completed => {
                self.print(task, artifacts(task).or(words))?;
                Ok(ExitCode::SUCCESS)
            }
            TaskState::InputRequired | TaskState::AuthRequired => {
                self.print(task, words)?;
                note(&format!("To answer: onit send --task {} \"...\"", task.id));
                Ok(ASKED.into())
            }
            TaskState::Canceled => {
                self.print(task, None)?;
                note(words.as_deref().unwrap_or("The task was canceled."));
                Ok(CANCELED.into())
            }
            _ => {
                self.print(task, None)?;
                let cause = words.as_deref().unwrap_or("no reason was given");
                note(&format!("The task failed: {cause}"));
                Ok(ExitCode::FAILURE)
            }
        }
    }

    /// An agent may answer at once, and make no task.
    pub fn bare_answer(&self, answer: &Message) -> anyhow::Result<ExitCode> {
        self.print(answer, Some(text(&answer.parts)))?;
        Ok(ExitCode::SUCCESS)
    }

    fn news<'a>(&mut self, task: &'a Task) -> Vec<&'a Message> {
        let history = task.history.as_deref().unwrap_or_default();
        let start = history.iter().position(|m| m.message_id == self.sent);
        let outcome = last_word(task).map(|message| &message.message_id);
        history[start.unwrap_or(0)..]
            .iter()
            .chain(&task.status.message)
            .filter(|m| m.role == Role::Agent && Some(&m.message_id) != outcome)
            .filter(|m| self.shown.insert(m.message_id.clone()))
            .collect()
    }

    fn print(&self, whole: &impl Serialize, plain: Option<String>) -> anyhow::Result<()> {
        let output = if self.as_json {
            Some(serde_json::to_string_pretty(whole)?)
        } else {
            plain
        };
        let mut stdout = io::stdout();
        match output {
            Some(output) if stdout.is_terminal() => writeln!(stdout, "{}", harmless(&output))?,
            Some(output) => writeln!(stdout, "{output}")?,
            None => {}
        }
        Ok(())
    }
}

/// Writes a line to stderr. If no one reads that, the task is still worth following.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", harmless(line));
}

/// Replaces the control characters by which text could command a terminal.
pub fn harmless(text: &str) -> String {
    let is_command = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

/// The message with which the agent stopped the task.
fn last_word(task: &Task) -> Option<&Message> {
    if is_active(task) {
        return None;
    }
    let latest = task.history.iter().flatten().last();
    let answer =
        latest.filter(|m| m.role == Role::Agent && task.status.state == TaskState::Completed);
    task.status.message.as_ref().or(answer)
}

fn artifacts(task: &Task) -> Option<String> {
    let all = task.artifacts.as_ref().filter(|all| !all.is_empty())?;
    Some(text(all.iter().flat_map(|artifact| &artifact.parts)))
}

fn text<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let lines = parts.into_iter().map(|part| match &part.content {
        PartContent::Text(text) | PartContent::Url(text) => text.clone(),
        PartContent::Data(data) => data.to_string(),
        PartContent::Raw(bytes) => {
            let name = part.filename.as_deref().unwrap_or("a file");
            format!("[{name}, {} bytes: --json shows it]", bytes.len())
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_keeps_its_layout_and_loses_its_escapes() {
        assert_eq!(
            harmless("a\tb\r\n\x1b[2J\r\u{9b}é"),
            "a\tb\n\u{fffd}[2J\u{fffd}\u{fffd}é"
        );
    }

    #[test]
    fn news_is_what_the_agent_said_between_the_message_and_the_answer_once() {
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
        let history = task.history.as_ref().expect("a history");
        let mut report = Report::new(&history[1], false);

        assert_eq!(report.news(&task), [&history[2]]);
        assert!(report.news(&task).is_empty());
    }
}
