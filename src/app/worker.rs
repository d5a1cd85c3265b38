//! Builds the worker that the configuration asks for.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use onit_actors::{
    journal::Journal,
    lifecycle::FollowUps,
    ports::{Authority, Summarizer},
};

use crate::{
    agents::{self, Setup},
    config::Config,
    host::Redactor,
    process::Program,
    runner::{
        AgentWorker, Departure, PeerDirectory, RefusalTracker, Runner, Scratch, Survivors,
        WorkerKind, Workspace,
        local::{Hosts, find_survivors},
        workspace,
    },
    summary::AgentSummarizer,
};

/// Takes over what an earlier onit has left, so the journal must be ours by now.
pub async fn build(
    config: &Config,
    (journal, journal_path): (Journal, &Path),
    authority: Arc<dyn Authority>,
    peers: Arc<dyn PeerDirectory>,
) -> anyhow::Result<Runner> {
    let (worker, folder) = (&config.worker, &config.folder);
    let kind = match agent(config)? {
        Some(setup) => WorkerKind::Agent(Box::new(AgentWorker {
            setup,
            limits: worker.limits(),
            journal: journal.clone(),
            authority,
            has_peers: !peers.is_empty(),
            refusals: RefusalTracker::new(worker.outage_seconds.0),
        })),
        None => WorkerKind::Command(worker.program(folder)?.with_arguments(&worker.args)),
    };
    let hosts = Hosts::new(journal_path, worker.turn_policy().reattach)?;
    let found = find_survivors(&hosts, &journal, journal_path).await?;
    let in_use: Vec<_> = found.iter().map(|it| it.hello.scratch.as_path()).collect();
    let scratch = Scratch::for_journal(journal_path, &in_use);
    let workspace = open_workspace(config, journal_path, hosts.clone(), journal.clone()).await?;
    let survivors = Survivors::hold(found, workspace.as_deref()).await;
    if let Some(workspace) = workspace.clone() {
        actix::spawn(workspace.keep_tidy());
    }
    Ok(Runner {
        kind,
        directory: worker.directory(folder)?,
        workspace,
        lease: worker.reattach_seconds,
        time_limit: worker.timeout_seconds.0,
        has_approver: worker.has_approver(),
        hosts,
        survivors,
        departure: Departure::default(),
        journal,
        peers,
        scratch,
        redactor: Redactor::new(&worker.env.0),
    })
}

/// The agent's own isolated call, if it has one.
pub fn summarizer(config: &Config, runner: &Runner) -> Option<Arc<dyn Summarizer>> {
    let setup = &runner.agent()?.setup;
    let model = config.summary.model.as_ref().or(setup.model.as_ref());
    setup.kind.can_summarize().then(|| -> Arc<dyn Summarizer> {
        Arc::new(AgentSummarizer {
            setup: setup.clone(),
            model: model.cloned(),
            scratch: runner.scratch.clone(),
            hosts: runner.hosts.clone(),
        })
    })
}

/// The configured agent, or `None` if the worker is a command.
pub fn agent(config: &Config) -> anyhow::Result<Option<Setup>> {
    let worker = &config.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let setup = Setup {
        kind: worker.kind,
        program: worker.program(&config.folder)?,
        arguments: worker.args.clone(),
        model: worker.model.clone(),
        allow_tools: worker.allow_tools.clone(),
        permissions: worker.permissions.unwrap_or_default(),
        asks: worker.has_approver(),
        steers: worker.turn_policy().follow_ups == FollowUps::Steer,
        data_folder: config.data_folder()?,
    };
    // So that a set-up that no host could use shows at the start.
    agents::build(setup.clone())?;
    Ok(Some(setup))
}

/// `None` if onit has nothing to do with git.
pub fn workspace_settings(
    config: &Config,
    journal: &Path,
) -> anyhow::Result<Option<workspace::Settings>> {
    let worker = &config.worker;
    let has_worktrees = worker.workspace == Workspace::Worktree;
    if !has_worktrees && !worker.git.patch {
        return Ok(None);
    }
    let publish = Some(&worker.git.publish).filter(|it| !it.is_empty());
    let publish = publish.map(|it| Program::find(it, &config.folder));
    Ok(Some(workspace::Settings {
        served: worker.directory(&config.folder)?,
        data_folder: config.data_folder()?,
        journal: journal.into(),
        has_worktrees,
        idle_limit: worker.worktree_idle_seconds.0,
        git: worker.git.clone(),
        variables: worker.env.0.clone(),
        publish: publish
            .transpose()
            .context("cannot run worker.git.publish")?,
    }))
}

async fn open_workspace(
    config: &Config,
    journal_path: &Path,
    hosts: Hosts,
    journal: Journal,
) -> anyhow::Result<Option<Arc<workspace::Workspace>>> {
    let Some(settings) = workspace_settings(config, journal_path)? else {
        return Ok(None);
    };
    let key = match settings.has_worktrees {
        true => "worker.workspace = \"worktree\"",
        false => "worker.git.patch",
    };
    if config
        .worker
        .max_concurrent
        .is_some_and(|it| it.get() > config.worker.slots())
    {
        log::warn!("turns run one at a time, since they share a folder and worker.git.patch is on");
    }
    let opened = workspace::Workspace::open(settings, hosts, journal).await;
    Ok(Some(
        opened.with_context(|| format!("cannot use {key}"))?.into(),
    ))
}
