//! Plays an agent's recorded stdout to the client, for tests.

use std::path::Path;

use onit_actors::model::TurnEnd;
use serde_json::Value;

use super::{Quirks, client::Client, policy::Policy};
use crate::agents::{
    Permissions, TurnSpec,
    dialogue::{Dialogue, Step},
};

#[derive(Default)]
pub struct Replay<'a> {
    pub level: Permissions,
    pub allow_tools: &'a [&'a str],
    pub model: Option<&'a str>,
    pub resume: Option<&'a str>,
}

#[derive(Debug)]
pub struct Steps(pub Vec<Step>);

impl Replay<'_> {
    pub fn of(&self, quirks: impl Quirks, stream: &str) -> Steps {
        let project = Path::new("/project");
        let spec = TurnSpec {
            git_folder: None,
            instructions: "Instructions.",
            prompt: "onit: a task.",
            resume: self.resume,
            directory: project,
            scratch: Path::new("/scratch"),
            files: None,
            mcp_url: "http://127.0.0.1:1/mcp",
            token: "token",
        };
        let policy = Policy {
            level: self.level,
            allow_tools: self.allow_tools.iter().map(|&it| it.into()).collect(),
            project: project.into(),
            asks: false,
        };
        let mut client = Client::new(quirks, policy, self.model.map(Into::into), &spec);
        let mut steps = client.open();
        for line in stream.lines() {
            if !matches!(steps.last(), Some(Step::Ended(_))) {
                steps.extend(client.on_line(line.as_bytes()));
            }
        }
        Steps(steps)
    }
}

impl Steps {
    pub fn said(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|step| match step {
            Step::Say(message) => Some(message),
            _ => None,
        })
    }

    pub fn methods(&self) -> Vec<&str> {
        self.said().filter_map(|it| it["method"].as_str()).collect()
    }

    /// The options chosen in answer to requests for permission.
    pub fn choices(&self) -> Vec<&str> {
        let options = self.said().map(|it| &it["result"]["outcome"]["optionId"]);
        options.filter_map(Value::as_str).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let names = self.0.iter().filter_map(|step| match step {
            Step::ToolStarted { name, .. } => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }

    pub fn ending(&self) -> Option<&TurnEnd> {
        match self.0.last() {
            Some(Step::Ended(ending)) => Some(ending),
            _ => None,
        }
    }
}

/// The id of the session that a recorded stream is about.
pub fn session_in(stream: &str) -> &str {
    let (_, rest) = stream.split_once(r#""sessionId":""#).unwrap();
    rest.split_once('"').unwrap().0
}

/// The stream's first line, which answers `initialize`, and then `answer` to the next request.
pub fn after_greeting(stream: &str, answer: &str) -> String {
    let greeting = stream.lines().next().unwrap();
    format!("{greeting}\n{{\"id\":2,{answer}}}")
}
