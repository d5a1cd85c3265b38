//! The agent itself as the summarizer.

use async_trait::async_trait;
use onit_actors::{model::SummaryRequest, ports::Summarizer};

use super::prompt;
use crate::{agents::Setup, host::protocol::Job, runner::Launcher};

pub struct AgentSummarizer {
    pub setup: Setup,
    pub model: Option<String>,
    pub launcher: Launcher,
}

#[async_trait]
impl Summarizer for AgentSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<String> {
        let job = Job::Summarize {
            setup: self.setup.clone(),
            instructions: prompt::INSTRUCTIONS.into(),
            model: self.model.clone(),
        };
        self.launcher
            .summarize(job, &prompt::question(request))
            .await
    }
}
