//! The summarizers, which write the sentence of a progress update.
//!
//! They only fetch it. The actors limit how long and how many run, and check what they say.

mod agent;
mod command;
mod config;
mod openai;
mod parameters;
mod prompt;

use std::{path::Path, sync::Arc};

pub use agent::AgentSummarizer;
use async_trait::async_trait;
use command::CommandSummarizer;
pub use config::{Config, Kind};
use onit_actors::{
    model::{Summary, SummaryRequest},
    ports::Summarizer,
};
use openai::OpenAi;

use crate::runner::local::Hosts;

/// Ample for one sentence and whatever an API wraps around it.
const MAX_REPLY_BYTES: usize = 256 * 1024;

/// `folder` is where relative paths start, and where a command runs. `None` leaves it to each agent.
pub fn build(
    config: &Config,
    folder: &Path,
    hosts: Hosts,
) -> anyhow::Result<Option<Arc<dyn Summarizer>>> {
    Ok(match config.checked_kind()? {
        Kind::Worker => None,
        Kind::None => Some(Arc::new(Silent)),
        Kind::Command => Some(Arc::new(CommandSummarizer::new(config, folder, hosts)?)),
        Kind::Openai => Some(Arc::new(OpenAi::new(config)?)),
    })
}

/// Says nothing, so that every update has the fallback sentence.
pub struct Silent;

#[async_trait]
impl Summarizer for Silent {
    async fn summarize(&self, _: &SummaryRequest) -> anyhow::Result<Summary> {
        Ok(Summary::default())
    }
}
