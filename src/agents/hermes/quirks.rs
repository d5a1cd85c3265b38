//! Where Hermes 0.19 departs from ACP. `tests/agents/test_hermes.py` pins these on the real one.

use std::{mem, time::Duration};

use serde_json::json;

use crate::agents::{
    Permissions,
    acp::{
        OpenSession, PromptEnd, Quirks,
        wire::{Opened, Request, Stopped, ToolKind},
    },
};

/// A title runs into its arguments with no one separator, so only its start is matched.
const TITLES: [(&str, &str); 17] = [
    ("terminal:", "terminal"),
    ("read:", "read_file"),
    ("write:", "write_file"),
    ("patch (", "patch"),
    ("search:", "search_files"),
    ("process ", "process"),
    ("python", "execute_code"),
    ("web search:", "web_search"),
    ("extract:", "web_extract"),
    ("delegate", "delegate_task"),
    ("todo", "todo"),
    ("memory ", "memory"),
    ("session search:", "session_search"),
    ("skill view", "skill_view"),
    ("skills list", "skills_list"),
    ("skill ", "skill_manage"),
    ("navigate:", "browser_navigate"),
];

/// How a model service's error begins, in a turn with no `usage`.
const SERVICE_ERRORS: [&str; 5] = [
    "Context length exceeded",
    "HTTP ",
    "Error code: ",
    "API call failed after ",
    "Billing or credits exhausted",
];
/// How the failures begin that do come with `usage`.
const FAILURE_PREFIXES: [&str; 3] = [
    "⚠️ No reply:",
    "I apologize, but I encountered repeated errors:",
    "I apologize, but I encountered an error while processing the model response:",
];
const GO_ON: &str = "onit: an error cut your turn short. Go on from where you were.";

#[derive(Default)]
pub struct HermesQuirks {
    has_prompted_again: bool,
}

impl Quirks for HermesQuirks {
    const ENDS_EVERY_TOOL: bool = false;
    const TELLS_USAGE: bool = false;
    /// It denies a request by itself after a minute, whatever its settings say.
    const APPROVAL_TIMEOUT: Option<Duration> = Some(Duration::from_secs(50));

    /// An unknown session loads as `{}`.
    fn was_found(&self, loaded: &Opened) -> bool {
        loaded.modes.is_some()
    }

    fn preparations(&self, session: &OpenSession) -> Vec<Request> {
        let ask = |method, params| Request::about(session.id, method, params);
        let mut requests = Vec::new();
        if let Some(choice) = session.choose_model() {
            // A change of model drops the session's MCP tools, and loading it brings them back.
            requests.extend([choice, ask("session/load", session.session_params.clone())]);
        }
        let mode = match session.level {
            Permissions::ReadOnly => "default",
            Permissions::Edit | Permissions::Full => "accept_edits",
        };
        requests.push(ask("session/set_mode", json!({"modeId": mode})));
        requests
    }

    fn name_in(&self, title: &str) -> Option<String> {
        if title.starts_with("mcp__") && !title.contains(' ') {
            return Some(title.into());
        }
        let (_, name) = TITLES.iter().find(|(start, _)| title.starts_with(start))?;
        Some((*name).into())
    }

    /// Hermes asks only for risky commands, and for edits that the session's mode does not cover.
    fn grants(&self, _level: Permissions, _kind: ToolKind, _stays_in_project: bool) -> bool {
        false
    }

    /// A failed turn ends like any other, but for its lack of `usage`.
    fn judge(&mut self, stopped: &Stopped, text: String) -> PromptEnd {
        if stopped.usage.is_some() && !is_failure_text(&text) {
            return PromptEnd::Answered(text);
        }
        // Hermes leaves out the error once a prompt has streamed any text. A new prompt shows it.
        let is_explained = stopped.usage.is_some() || begins(&text, &SERVICE_ERRORS);
        if !is_explained && !mem::replace(&mut self.has_prompted_again, true) {
            return PromptEnd::PromptAgain(GO_ON);
        }
        PromptEnd::Failed(match text.trim() {
            "" => "Hermes's turn failed, and it did not say why".into(),
            _ => text,
        })
    }
}

pub fn is_failure_text(text: &str) -> bool {
    begins(text, &FAILURE_PREFIXES)
}

fn begins(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|it| text.trim_start().starts_with(it))
}
