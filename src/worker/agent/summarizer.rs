//! The agent itself as the summarizer.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use onit_actors::ports::{Summarizer, SummaryRequest};

use super::{
    Agent, Launch, Limits, Question,
    dialogue::Ending,
    session::{News, Session},
};
use crate::{process::Launcher, summary::prompt, worker::scratch::Scratch};

/// The caller drops a summary long before this.
const PATIENCE: Limits = Limits {
    silence: Duration::from_secs(3600),
    tool: Duration::from_secs(3600),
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
        let question = Question {
            instructions: prompt::INSTRUCTIONS,
            prompt: &prompt::question(request),
            model: self.model.as_deref(),
            scratch: scratch.path(),
        };
        self.agent.summarize(&question).await
    }
}

/// Runs a dialogue to its answer. A release of the agent may add a tool, so any use of one ends it.
pub async fn ask_once(launcher: &Launcher, launch: Launch) -> Result<String, String> {
    let session = Session::start(launcher, launch, PATIENCE).await;
    let mut session = session.map_err(|error| format!("no keeper: {error}"))?;
    let answer = loop {
        break match session.next().await {
            News::Conversation(_) | News::Remark(_) | News::Observed(_) => continue,
            News::Ended(Ending::Answered(sentence)) => Ok(sentence),
            News::Ended(Ending::Unavailable(outage, _)) => Err(outage.to_string()),
            News::Ended(_) => Err("the agent reported an error".into()),
            News::Tool(_) => Err("the agent used a tool".into()),
            News::Stalled(stall) => Err(stall.to_string()),
            News::Exited => return Err(session.end().await.exit.to_string()),
        };
    };
    session.end().await;
    answer
}
