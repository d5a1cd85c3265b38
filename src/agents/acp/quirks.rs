//! Where an agent may depart from ACP, or say more than it requires.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    policy,
    wire::{Opened, Request, Stopped, ToolKind},
};
use crate::agents::Permissions;

/// The defaults are ACP as specified.
pub trait Quirks: Send {
    /// Whether the agent reports the end of every tool that it starts.
    const ENDS_EVERY_TOOL: bool = true;
    /// Whether the answer to a prompt is where its tokens are counted.
    const TELLS_USAGE: bool = true;

    /// How long it waits for a permission, if not for ever.
    const APPROVAL_TIMEOUT: Option<Duration> = None;

    /// Whether an answer to `session/load` that is no error means that the session exists.
    fn was_found(&self, _loaded: &Opened) -> bool {
        true
    }

    /// What to ask for between opening a session and prompting it.
    fn preparations(&self, session: &OpenSession) -> Vec<Request> {
        session.choose_model().into_iter().collect()
    }

    /// The name of a tool that is starting, from a title that may hold its arguments.
    fn name_in(&self, _title: &str) -> Option<String> {
        None
    }

    /// Whether a request for permission is granted at a level below `full`.
    fn grants(&self, level: Permissions, kind: ToolKind, stays_in_project: bool) -> bool {
        policy::grants(level, kind, stays_in_project)
    }

    /// What a prompt that stopped with `end_turn` has come to.
    fn judge(&mut self, _stopped: &Stopped, text: String) -> PromptEnd {
        PromptEnd::Answered(text)
    }
}

pub enum PromptEnd {
    Answered(String),
    /// The agent's text is an error.
    Failed(String),
    PromptAgain(&'static str),
}

pub struct Standard;

impl Quirks for Standard {}

pub struct OpenSession<'a> {
    pub id: &'a str,
    pub opened: &'a Opened,
    pub model: Option<&'a str>,
    pub level: Permissions,
    /// What `session/load` takes beside the id.
    pub session_params: &'a Value,
}

impl OpenSession<'_> {
    /// Configuration options have replaced `session/set_model`, which older agents still use.
    pub fn choose_model(&self) -> Option<Request> {
        let model = self.model?;
        let mut options = self.opened.config_options.iter().flatten();
        let option = options.find(|option| option.category.as_deref() == Some("model"));
        Some(match option {
            Some(option) => {
                let choice = json!({"configId": option.id, "value": model});
                Request::about(self.id, "session/set_config_option", choice)
            }
            None => Request::about(self.id, "session/set_model", json!({"modelId": model})),
        })
    }
}
