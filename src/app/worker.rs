//! What an agent's table asks for: its program and its workspace.

use std::path::{self, Path, PathBuf};

use anyhow::Context;
use onit_actors::journal::sibling;

use crate::{
    agents::{self, Setup},
    config::AgentConfig,
    git::{DataFolder, Name, Place},
    host::pod,
    process::Program,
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

/// Where the agent's conversations would have their worktrees. The name in it stands for none of them.
pub fn place(agent: &AgentConfig<'_>, journal: &Path) -> anyhow::Result<Place> {
    let (worker, folder) = (agent.worker, &agent.config.folder);
    if !worker.git.publish.is_empty() {
        Program::find(&worker.git.publish, folder)
            .with_context(|| worker.error("git.publish", "cannot be run"))?;
    }
    let served = worker.directory(folder)?;
    Ok(Place {
        agent: agent.name.clone(),
        name: Name::of(
            &served,
            agent.name,
            &Default::default(),
            &Default::default(),
        ),
        served,
        data: DataFolder(without_links(&agent.data_folder()?)),
        config_folder: path::absolute(folder.join("."))?,
        old_notes: sibling(journal, "git"),
        config: worker.git.clone(),
        in_pod: worker.kubernetes.is_some(),
    })
}

/// Agents know a conversation by the real path of its folder, which may not be there yet.
fn without_links(folder: &Path) -> PathBuf {
    let resolve = |known: &Path| {
        Some(
            known
                .canonicalize()
                .ok()?
                .join(folder.strip_prefix(known).ok()?),
        )
    };
    folder
        .ancestors()
        .find_map(resolve)
        .unwrap_or(folder.into())
        .components()
        .collect()
}
