//! Any program as a summarizer: a line of JSON on stdin, the sentence on stdout.

use std::{future, path::Path};

use anyhow::{Context, bail};
use async_trait::async_trait;
use onit_actors::{
    model::{Summary, SummaryRequest},
    ports::Summarizer,
};
use serde_json::json;

use super::{Config, MAX_REPLY_BYTES};
use crate::{
    process::{Exit, Program},
    runner::local::Hosts,
};

pub struct CommandSummarizer {
    program: Program,
    hosts: Hosts,
}

impl CommandSummarizer {
    pub fn new(config: &Config, folder: &Path, hosts: Hosts) -> anyhow::Result<Self> {
        let program =
            Program::find(&config.command, folder).context("cannot run summary.command")?;
        Ok(Self { program, hosts })
    }
}

#[async_trait]
impl Summarizer for CommandSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<Summary> {
        let input = format!("{}\n", json!(request));
        let (program, never) = (self.program.clone(), future::pending());
        let captured = self
            .hosts
            .capture(program, input.as_bytes(), MAX_REPLY_BYTES, never)
            .await;
        // An error is logged, and stderr may quote the task, so it is left out.
        match (captured.exit, captured.stdout) {
            (_, None) => bail!("it wrote too much"),
            (Exit::Code(0), Some(sentence)) => Ok(sentence.into()),
            (exit, Some(_)) => bail!("{exit}"),
        }
    }
}
