//! The agent itself as the summarizer.

use async_trait::async_trait;
use onit_actors::{
    model::{Summary, SummaryRequest},
    ports::Summarizer,
};

use super::prompt;
use crate::{agents::Setup, base::Price, host::protocol::Job, runner::Launcher};

pub struct AgentSummarizer {
    pub setup: Setup,
    pub model: Option<String>,
    pub price: Option<Price>,
    pub launcher: Launcher,
}

#[async_trait]
impl Summarizer for AgentSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<Summary> {
        let job = Job::Summarize {
            setup: self.setup.clone(),
            instructions: prompt::INSTRUCTIONS.into(),
            model: self.model.clone(),
        };
        let mut summary = self
            .launcher
            .summarize(job, &prompt::question(request))
            .await?;
        if let Some(price) = self.price {
            price.apply_to(&mut summary.usage);
        }
        Ok(summary)
    }
}
