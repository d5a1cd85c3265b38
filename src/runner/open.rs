//! The way into a task's conversation, for the operator.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use onit_actors::{lifecycle::Record, model::TaskId};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Runner;

/// A command for a terminal on this machine.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub folder: String,
    /// Where the agent keeps its conversations, and never a secret.
    pub variables: BTreeMap<String, String>,
    pub arguments: Vec<String>,
}

impl Runner {
    pub async fn opening(&self, task: &Record) -> anyhow::Result<Opening> {
        ensure!(
            self.launcher.pods.is_none(),
            "its conversation is kept for pods, and its agent is not on this machine"
        );
        let (agent, work) = (
            self.agent().context("a command has no conversation")?,
            &task.work,
        );
        let known = work.conversation.as_ref().zip(work.folder.clone());
        let (conversation, folder) = known.context("the task has had no conversation yet")?;
        let checkout = work
            .checkout
            .as_ref()
            .filter(|it| !it.place.is_null() || it.branch.is_some());
        let task = task.task(&TaskId::default());
        let (mut place, mut is_trusted) = (None, true);
        // Agents find a conversation by its folder.
        if let Some(checkout) = checkout {
            place = Some(self.place_of(&task, checkout)?);
            is_trusted = self
                .restore(&task, checkout)
                .await
                .with_context(|| format!("its folder {folder} cannot be made ready"))?;
        }
        is_trusted &= !self.has_risky_settings(folder.as_ref()).await?;
        let mut setup = self.in_conversation(agent, &task, self.sandbox_in(place).await?);
        setup.ignores_project_settings = !is_trusted && setup.is_limited_claude();
        let conversation = conversation.to_string();
        let (arguments, variables) = spawn_blocking(move || {
            setup.carry_over(&conversation, &task.caller)?;
            setup.resume_by_hand(&conversation)
        })
        .await??;
        Ok(Opening {
            folder,
            variables,
            arguments,
        })
    }
}
