//! What an agent's table asks for: its program and its workspace.

use std::{
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use onit_actors::journal::sibling;

use crate::{
    agents::Setup,
    base::ConfigError,
    config::AgentConfig,
    forge::{self, Forge},
    git::{DataFolder, Git, Name, Place},
    host::pod,
    process::Program,
    sandbox::{self, Mount, Sandbox},
};

/// It is known to start, and has no project yet. `None` for a worker that is not confined.
pub fn sandbox(agent: &AgentConfig<'_>) -> anyhow::Result<Option<Sandbox>> {
    let (worker, config, served) = (agent.worker, agent.config, agent.served_folder());
    refuse_copied_virtualenv(agent)?;
    if !worker.is_confined() {
        return Ok(None);
    }
    let mut sandbox = Sandbox::new(
        &worker.sandbox,
        agent.name,
        &path::absolute(config.folder.join("."))?,
    )?;
    let off = format!(
        "Or, to run it with all your rights, set {} = false",
        agent.name.key("sandbox.enabled")
    );
    ensure!(
        worker.has_worktrees() || !sandbox.holds_home(&served),
        worker.error("directory", format!("holds your whole home folder, which a task must not see. Name a project's folder. {off}"))
    );
    let program = worker.program(&config.folder)?.with_arguments(&worker.args);
    // Behind a launcher, the command is one of its arguments.
    let command = worker
        .program_behind_launcher(&config.folder)
        .map(|it| it.words());
    sandbox.add_command(
        &[program.words(), command.unwrap_or_default()].concat(),
        &served,
    );
    for path in config.own_files() {
        sandbox.add(path, Mount::Hidden);
    }
    for file in config
        .agents()
        .flat_map(|it| it.scripts())
        .flat_map(|(words, folder)| sandbox.files_among(words, &folder))
        .collect::<Vec<_>>()
    {
        sandbox.add(file, Mount::Protected);
    }
    sandbox::ensure_it_starts(&mut sandbox, worker.has_two_walls())
        .map_err(|error| worker.error("sandbox", format!("cannot start: {error:#}. {off}")))?;
    Ok(Some(sandbox))
}

/// It has the served folder's path written into it, so only a sandbox can lead it to the worktree's code.
fn refuse_copied_virtualenv(agent: &AgentConfig<'_>) -> Result<(), ConfigError> {
    let (worker, served) = (agent.worker, agent.served_folder());
    let copied = worker
        .git
        .copy
        .iter()
        .find(|it| served.join(it).join("pyvenv.cfg").exists());
    match copied.filter(|_| !(worker.is_confined() && sandbox::IS_AVAILABLE)) {
        Some(path) => Err(worker.error("git.copy", format!(
            "has the virtualenv {path:?}, whose copy would test the served folder's code. Make it with {} instead",
            agent.name.key("git.setup")
        ))),
        None => Ok(()),
    }
}

/// For a check of the agent and for its summaries, which change nothing. `None` if the worker is a command.
pub fn setup(
    agent: &AgentConfig<'_>,
    mut sandbox: Option<Sandbox>,
) -> anyhow::Result<Option<Setup>> {
    let worker = agent.worker;
    if !worker.kind.is_agent() {
        return Ok(None);
    }
    let data_folder = match worker.kubernetes {
        Some(_) => pod::DATA_FOLDER.into(),
        None => agent.data_folder()?,
    };
    sandbox
        .iter_mut()
        .for_each(|it| it.show(&agent.served_folder()));
    Ok(Some(worker.setup(
        worker.program(&agent.config.folder)?,
        data_folder,
        sandbox,
    )))
}

pub fn forge(agent: &AgentConfig<'_>) -> anyhow::Result<Option<Arc<Forge>>> {
    let made = agent
        .worker
        .forge
        .as_ref()
        .map(|it| Forge::new(agent.name, it, &agent.config.folder));
    made.transpose()
        .with_context(|| agent.worker.error("forge", "cannot be used"))
}

/// Where the agent's conversations would have their worktrees. The name in it stands for none of them.
pub fn place(agent: &AgentConfig<'_>, journal: &Path) -> anyhow::Result<Place> {
    let (worker, folder) = (agent.worker, &agent.config.folder);
    if !worker.git.publish.is_empty() {
        Program::find(&worker.git.publish, folder)
            .with_context(|| worker.error("git.publish", "cannot be run"))?;
    }
    let served = worker.directory(folder)?;
    let mut config = worker.git.clone();
    if let Some(remote) = config
        .push
        .as_ref()
        .filter(|_| worker.forge.is_some() && config.base.is_none())
    {
        let default_branch = Git::at(&served).run(&[
            "symbolic-ref",
            "--short",
            &format!("refs/remotes/{remote}/HEAD"),
        ]);
        config.base = Some(default_branch.unwrap_or(format!("{remote}/HEAD")));
    }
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
        config,
        forge_url: worker.forge.as_ref().map(forge::Config::git_url),
        login: forge(agent)?.map(|it| it as _),
        check: worker.check.command.clone(),
        in_pod: worker.kubernetes.is_some(),
        is_confined: worker.is_confined(),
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
