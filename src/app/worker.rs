//! Builds the worker that the configuration asks for.

use std::{path::Path, sync::Arc};

use onit_actors::{
    journal::Journal,
    lifecycle::FollowUps,
    ports::{Authority, Summarizer},
};

use crate::{
    agents::{self, Setup},
    config::Config,
    host::Redactor,
    runner::{
        AgentWorker, Departure, PeerDirectory, RefusalTracker, Runner, Scratch, Survivors,
        WorkerKind, Workspace,
        local::{Hosts, find_survivors},
        workspace::{self, Worktrees},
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
    let worktrees = worktrees(config, hosts.clone()).await?;
    let survivors = Survivors::hold(found, worktrees.as_deref()).await;
    if let Some(worktrees) = worktrees.clone() {
        actix::spawn(worktrees.remove_idle_forever());
    }
    Ok(Runner {
        kind,
        directory: worker.directory(folder)?,
        worktrees,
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

/// `None` if turns share the served folder.
async fn worktrees(config: &Config, hosts: Hosts) -> anyhow::Result<Option<Arc<Worktrees>>> {
    if config.worker.workspace == Workspace::Shared {
        return Ok(None);
    }
    let settings = workspace::Settings {
        served: config.worker.directory(&config.folder)?,
        data_folder: config.data_folder()?,
        idle_limit: config.worker.worktree_idle_seconds.0,
    };
    Worktrees::open(settings, hosts).await.map(Some)
}
