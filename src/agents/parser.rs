//! Gives an agent's lines to its dialogue, the long ones on a blocking thread.

use std::panic::resume_unwind;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::bytes::Bytes;

use super::dialogue::{Dialogue, Step};
use crate::base::json;

/// A longer line would hold up the thread that all tasks share. A shorter one is not worth moving.
const MAX_INLINE_BYTES: usize = 64 << 10;

/// Exactly one of its fields is set: the dialogue goes with a long line, and comes back with its steps.
pub struct Parser {
    dialogue: Option<Box<dyn Dialogue>>,
    job: Option<JoinHandle<Parsed>>,
}

type Parsed = (Box<dyn Dialogue>, Vec<Step>);

impl Parser {
    pub fn new(dialogue: Box<dyn Dialogue>) -> Self {
        Self {
            dialogue: Some(dialogue),
            job: None,
        }
    }

    /// A short line's steps. Those of a long one come from [`Self::finish`], which must be awaited
    /// before the next line.
    pub fn parse(&mut self, line: Bytes) -> Vec<Step> {
        let Some(mut dialogue) = self.dialogue.take() else {
            return Vec::new();
        };
        let is_long = line.len() > MAX_INLINE_BYTES;
        let parse = move || {
            let steps = dialogue.on_line(&json::replace_lone_surrogates(&line));
            (dialogue, steps)
        };
        if is_long {
            self.job = Some(spawn_blocking(parse));
            return Vec::new();
        }
        let (dialogue, steps) = parse();
        self.dialogue = Some(dialogue);
        steps
    }

    /// The steps of the long line that is being parsed, if there is one. Cancel safe.
    pub async fn finish(&mut self) -> Option<Vec<Step>> {
        let parsed = self.job.as_mut()?.await;
        self.job = None;
        match parsed {
            Ok((dialogue, steps)) => {
                self.dialogue = Some(dialogue);
                Some(steps)
            }
            // Unless it panicked, the runtime is shutting down.
            Err(error) => resume_unwind(error.try_into_panic().ok()?),
        }
    }

    /// `None` only while the runtime shuts down.
    pub async fn into_dialogue(mut self) -> Option<Box<dyn Dialogue>> {
        self.finish().await;
        self.dialogue
    }
}
