//! The workers, which do what callers ask, and the routes that a running turn can call.

pub mod agent;
mod attachments;
mod attempt;
mod command;
mod config;
mod files;
mod input;
mod redact;
mod routes;
mod runner;
mod scratch;
mod tokens;
pub mod workspace;

use std::{path::Path, sync::Arc};

use onit_actors::{
    journal::Journal,
    ports::{Summarizer, Worker},
};

use self::{
    agent::{Agent, AgentSummarizer, AgentWorker, Refusals},
    attempt::Performer,
    command::CommandWorker,
    redact::Redactor,
    runner::Runner,
    scratch::Scratch,
    workspace::Worktrees,
};
pub use self::{
    config::{Config, Kind, Permissions, Workspace},
    files::safe_name,
    routes::TurnRoutes,
};
use crate::process::Launcher;

/// An answer is held whole in memory and in the journal, so it needs a limit.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;

pub struct Built {
    pub worker: Arc<dyn Worker>,
    pub agent: Option<Arc<dyn Agent>>,
    /// The agent's own isolated call, if it has one.
    pub summarizer: Option<Arc<dyn Summarizer>>,
}

pub async fn build(
    config: &crate::config::Config,
    (journal, journal_path): (Journal, &Path),
    launcher: Launcher,
    routes: TurnRoutes,
) -> anyhow::Result<Built> {
    let (worker, folder) = (&config.worker, &config.folder);
    let scratch = Scratch::for_journal(journal_path);
    let agent = agent(config, launcher.clone())?;
    let worktrees = Worktrees::open(config, launcher.clone()).await?;
    let performer: Box<dyn Performer> = match &agent {
        Some(agent) => Box::new(AgentWorker {
            agent: agent.clone(),
            name: worker.kind.name(),
            launcher,
            limits: worker.limits(),
            journal,
            has_peers: routes.has_peers(),
            refusals: Refusals::new(worker.outage_seconds.0),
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
        performer,
        directory: worker.directory(folder)?,
        worktrees,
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
pub fn agent(
    config: &crate::config::Config,
    launcher: Launcher,
) -> anyhow::Result<Option<Arc<dyn Agent>>> {
    let worker = &config.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let setup = agent::Setup {
        program: worker.program(&config.folder)?,
        arguments: worker.args.clone(),
        model: worker.model.clone(),
        allow_tools: worker.allow_tools.clone(),
        permissions: worker.permissions.unwrap_or_default(),
        launcher,
        data_folder: config.data_folder()?,
    };
    agent::build(worker.kind, setup).map(Some)
}
