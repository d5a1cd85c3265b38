//! The agent itself as the summarizer.

use std::sync::Arc;

use async_trait::async_trait;
use onit_actors::ports::{Summarizer, SummaryRequest};

use super::prompt;
use crate::{
    agents::{Agent, SummarySpec},
    runner::Scratch,
};

pub struct AgentSummarizer {
    pub agent: Arc<dyn Agent>,
    pub model: Option<String>,
    pub scratch: Scratch,
}

#[async_trait]
impl Summarizer for AgentSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> Result<String, String> {
        let scratch = self.scratch.folder();
        let scratch = scratch.map_err(|error| format!("no temporary folder: {error}"))?;
        let question = SummarySpec {
            instructions: prompt::INSTRUCTIONS,
            prompt: &prompt::question(request),
            model: self.model.as_deref(),
            scratch: scratch.path(),
        };
        self.agent.summarize(&question).await
    }
}
