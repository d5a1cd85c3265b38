//! What an agent's table asks for: its program and its workspace.

use std::path::Path;

use anyhow::Context;

use crate::{
    agents::{self, Setup},
    config::AgentConfig,
    host::pod,
    process::Program,
    runner::{Workspace, workspace},
};

/// `None` if the worker is a command.
pub fn setup(agent: &AgentConfig<'_>) -> anyhow::Result<Option<Setup>> {
    let worker = agent.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let data_folder = match worker.kubernetes {
        Some(_) => pod::DATA_FOLDER.into(),
        None => agent.data_folder()?,
    };
    let setup = worker.setup(worker.program(&agent.config.folder)?, data_folder);
    // So that a set-up that no host could use shows at the start.
    agents::build(setup.clone())?;
    Ok(Some(setup))
}

pub fn workspace_settings(
    agent: &AgentConfig<'_>,
    journal: &Path,
) -> anyhow::Result<workspace::Settings> {
    let (worker, folder) = (agent.worker, &agent.config.folder);
    let publish = Some(&worker.git.publish).filter(|it| !it.is_empty());
    let publish = publish.map(|it| Program::find(it, folder));
    let mut git = worker.git.clone();
    if worker.kubernetes.is_some() {
        // Each pod runs it.
        git.setup.clear();
    }
    Ok(workspace::Settings {
        agent: agent.name.clone(),
        served: worker.directory(folder)?,
        data_folder: agent.data_folder()?,
        journal: journal.into(),
        has_worktrees: worker.workspace == Workspace::Worktree,
        idle_limit: worker.worktree_idle_seconds.0,
        git,
        variables: worker.env.0.clone(),
        publish: publish
            .transpose()
            .with_context(|| worker.error("git.publish", "cannot be run"))?,
        hands_over: !worker.peers.is_empty(),
    })
}
