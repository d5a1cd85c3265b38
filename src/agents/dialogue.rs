//! What every agent's protocol is translated into.

use std::time::Duration;

use onit_actors::model::{Decision, Failure, Report, ToolNote, TurnEnd};
use serde_json::Value;

use super::request::{Request, RequestId};

/// onit's side of one run of an agent. It does no I/O, so a recorded stream can test it.
pub trait Dialogue: Send {
    /// What to do once the program has started.
    fn open(&mut self) -> Vec<Step>;

    /// Takes one line of the agent's stdout. A line that it does not understand gives no steps.
    fn on_line(&mut self, line: &[u8]) -> Vec<Step>;

    /// What that line says of tools' arguments and ends. It is asked only for an operator who keeps a log.
    fn notes_in(&self, _line: &[u8]) -> Option<Vec<ToolNote>> {
        None
    }

    /// Answers a [`Step::Ask`]. `None` means that this run of the agent cannot be told all of it.
    fn decide(&mut self, _request: &RequestId, _decision: &Decision) -> Option<Vec<Step>> {
        None
    }

    /// How long the agent waits for that answer, if not for ever.
    fn approval_timeout(&self) -> Option<Duration> {
        None
    }

    /// Adds a message to the turn. [`Step::Steered`] follows if the agent takes it.
    fn steer(&mut self, _prompt: &str) -> Vec<Step> {
        Vec::new()
    }

    /// How the agent is stopped so that it tells what it has used, if it may not have told all.
    fn ask_for_usage(&self) -> Option<Interrupt> {
        None
    }

    /// Whether stderr may hold what tools were given or gave back, and so cannot be kept.
    fn stderr_quotes_tools(&self) -> bool {
        true
    }

    /// Whether a tool may have been called that no [`Step::ToolStarted`] told of.
    fn may_have_hidden_a_tool(&self) -> bool {
        false
    }
}

pub enum Interrupt {
    Signal,
    Message(Value),
}

/// Only `Ask` has room for a tool's arguments, and none for its results.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Write this to the agent as one line.
    Say(Value),
    CloseInput,
    /// Its usage is the total of this run of the agent.
    Report(Report),
    ToolStarted {
        id: String,
        name: String,
    },
    ToolEnded {
        id: String,
    },
    /// The model is writing again, for agents that do not report the end of every tool.
    AllToolsEnded,

    /// The agent waits for an approver.
    Ask(RequestId, Request),
    /// It waits no longer.
    Withdraw(RequestId),
    Steered,
    /// It had finished, and its own hook has it work on.
    SentBack,
    /// The agent has made progress, though the model may not have answered. Status lines do not count.
    Progress,

    /// No line is read after this. An answer may be empty.
    Ended(TurnEnd),
}

/// The model has written or thought something.
pub const WORKING: Step = Step::Report(Report::Working);

/// It goes ahead of the last usage, which may be over the budget.
pub const ANSWERED: Step = Step::Report(Report::Answered);

/// The conversation that was to be resumed does not exist.
pub fn conversation_lost() -> TurnEnd {
    TurnEnd::failed(Failure::AgentError, "the agent has no such conversation")
}

/// `detail` is for the operator alone.
pub fn failed(detail: impl Into<String>) -> Step {
    Step::Ended(TurnEnd::failed(Failure::AgentError, detail))
}

/// The one of a tool's arguments that says the most, or else the first that is text.
pub fn gist_of(arguments: &Value) -> String {
    let telling = ["command", "file_path", "url", "pattern", "query", "path"];
    let found = telling.iter().find_map(|name| arguments[name].as_str());
    let first = || arguments.as_object()?.values().find_map(Value::as_str);
    found.or_else(first).unwrap_or_default().into()
}
