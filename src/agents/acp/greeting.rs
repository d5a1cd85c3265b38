//! Asking an agent what it is, without opening a session.

use std::time::Duration;

use anyhow::{Context, anyhow};
use onit_actors::model::TurnEnd;
use tokio::time::timeout;

use super::wire::{self, Envelope, Greeting, Request};
use crate::{
    agents::{
        Launch,
        dialogue::{Dialogue, Step},
        one_shot::ask_once,
    },
    process::Program,
};

/// Agents start in about five seconds.
pub const START_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn greet(program: Program) -> anyhow::Result<Greeting> {
    let dialogue = Box::new(Hello);
    let answer = timeout(START_TIMEOUT, ask_once(Launch { program, dialogue })).await;
    let answer = answer.map_err(|_| anyhow!("it said nothing for {START_TIMEOUT:?}"))??;
    wire::result(answer.sentence.as_bytes()).context("it refused `initialize`")
}

/// Ends with the line that answers `initialize`.
struct Hello;

impl Dialogue for Hello {
    fn open(&mut self) -> Vec<Step> {
        vec![Step::Say(Request::initialize().numbered(1))]
    }

    fn on_line(&mut self, line: &[u8]) -> Vec<Step> {
        match serde_json::from_slice(line) {
            Ok(Envelope {
                id: Some(_),
                method: None,
                ..
            }) => vec![Step::Ended(TurnEnd::Answered(
                String::from_utf8_lossy(line).into(),
            ))],
            _ => Vec::new(),
        }
    }
}
