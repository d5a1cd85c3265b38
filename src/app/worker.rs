//! Builds the worker that the configuration asks for.

use std::{path::Path, sync::Arc};

use onit_actors::{
    journal::Journal,
    ports::{Authority, Summarizer, Worker},
};

use crate::{
    agents::{self, Agent},
    config::Config,
    process::Launcher,
    runner::{
        AgentWorker, CommandWorker, Redactor, RefusalTracker, Runner, Scratch, TurnRoutes,
        WorkerKind, Workspace,
        workspace::{self, Worktrees},
    },
    summary::AgentSummarizer,
};

pub struct Built {
    pub worker: Arc<dyn Worker>,
    pub agent: Option<Arc<dyn Agent>>,
    /// The agent's own isolated call, if it has one.
    pub summarizer: Option<Arc<dyn Summarizer>>,
}

pub async fn build(
    config: &Config,
    (journal, journal_path): (Journal, &Path),
    authority: Arc<dyn Authority>,
    launcher: Launcher,
    routes: TurnRoutes,
) -> anyhow::Result<Built> {
    let (worker, folder) = (&config.worker, &config.folder);
    let scratch = Scratch::for_journal(journal_path);
    let agent = agent(config, launcher.clone())?;
    let worktrees = worktrees(config, launcher.clone()).await?;
    let kind: Box<dyn WorkerKind> = match &agent {
        Some(agent) => Box::new(AgentWorker {
            agent: agent.clone(),
            name: worker.kind.name(),
            launcher,
            limits: worker.limits(),
            journal: journal.clone(),
            authority,
            has_peers: routes.has_peers(),
            refusals: RefusalTracker::new(worker.outage_seconds.0),
        }),
        None => Box::new(CommandWorker {
            program: worker.program(folder)?.with_arguments(&worker.args),
            launcher,
        }),
    };
    let summarizer = agent.clone().filter(|agent| agent.can_summarize());
    let summarizer = summarizer.map(|agent| -> Arc<dyn Summarizer> {
        Arc::new(AgentSummarizer {
            agent,
            model: config.summary.model.clone().or(worker.model.clone()),
            scratch: scratch.clone(),
        })
    });
    let worker = Arc::new(Runner {
        kind,
        directory: worker.directory(folder)?,
        worktrees,
        journal,
        routes,
        scratch,
        redactor: Redactor::new(&worker.env.0),
    });
    Ok(Built {
        worker,
        agent,
        summarizer,
    })
}

/// The configured agent, or `None` if the worker is a command.
pub fn agent(config: &Config, launcher: Launcher) -> anyhow::Result<Option<Arc<dyn Agent>>> {
    let worker = &config.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let setup = agents::Setup {
        program: worker.program(&config.folder)?,
        arguments: worker.args.clone(),
        model: worker.model.clone(),
        allow_tools: worker.allow_tools.clone(),
        permissions: worker.permissions.unwrap_or_default(),
        launcher,
        data_folder: config.data_folder()?,
    };
    agents::build(worker.kind, setup).map(Some)
}

/// `None` if turns share the served folder.
async fn worktrees(config: &Config, launcher: Launcher) -> anyhow::Result<Option<Arc<Worktrees>>> {
    if config.worker.workspace == Workspace::Shared {
        return Ok(None);
    }
    let settings = workspace::Settings {
        served: config.worker.directory(&config.folder)?,
        data_folder: config.data_folder()?,
        idle_limit: config.worker.worktree_idle_seconds.0,
    };
    Worktrees::open(settings, launcher).await.map(Some)
}
