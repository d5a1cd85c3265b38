//! The agent itself as the summarizer.

use async_trait::async_trait;
use onit_actors::ports::{Summarizer, SummaryRequest};

use super::prompt;
use crate::{
    agents::Setup,
    host::protocol::Job,
    runner::{Scratch, local::Hosts},
};

pub struct AgentSummarizer {
    pub setup: Setup,
    pub model: Option<String>,
    pub scratch: Scratch,
    pub hosts: Hosts,
}

#[async_trait]
impl Summarizer for AgentSummarizer {
    async fn summarize(&self, request: &SummaryRequest) -> Result<String, String> {
        let job = Job::Summarize {
            setup: self.setup.clone(),
            instructions: prompt::INSTRUCTIONS.into(),
            model: self.model.clone(),
        };
        let (scratch, question) = (self.scratch.new_path(), prompt::question(request));
        self.hosts.summarize(job, scratch, &question).await
    }
}
