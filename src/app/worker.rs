//! What an agent's table asks for: its program and its workspace.

use std::path::Path;

use anyhow::Context;
use onit_actors::lifecycle::FollowUps;

use crate::{
    agents::{self, Setup},
    config::AgentConfig,
    host::pod,
    process::Program,
    runner::{
        Workspace,
        kubernetes::{self, Cluster, Pods},
        workspace,
    },
};

/// `None` if the worker is a command.
pub fn setup(agent: &AgentConfig<'_>) -> anyhow::Result<Option<Setup>> {
    let worker = agent.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let setup = Setup {
        kind: worker.kind,
        program: worker.program(&agent.config.folder)?,
        arguments: worker.args.clone(),
        model: worker.model.clone(),
        allow_tools: worker.allow_tools.clone(),
        permissions: worker.permissions.unwrap_or_default(),
        asks: worker.has_approver(),
        steers: worker.turn_policy().follow_ups == FollowUps::Steer,
        data_folder: match worker.kubernetes {
            Some(_) => pod::DATA_FOLDER.into(),
            None => agent.data_folder()?,
        },
    };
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
            .context("cannot run worker.git.publish")?,
        hands_over: !worker.peers.is_empty(),
    })
}

pub async fn pods(
    agent: &AgentConfig<'_>,
    table: &kubernetes::Config,
    cluster: &Cluster,
) -> anyhow::Result<Pods> {
    let worker = agent.worker;
    let setup = Some(&worker.git.setup).filter(|it| !it.is_empty());
    let setup = setup.map(|it| worker.for_a_pod(it)).transpose()?;
    cluster
        .pods(
            table,
            &agent.name,
            &agent.config.folder,
            (worker.lease(), worker.timeout_seconds.0),
            setup,
        )
        .await
}
