//! An agent's checks, tried on its base.

use anyhow::ensure;

use super::{pods, problem};
use crate::{
    agents::Permissions,
    app::worker,
    base::{Finding, folders::remove_all, shell},
    config::AgentConfig,
    git::DataFolder,
    runner::{Launcher, Scratch, kubernetes::Cluster, local::Hosts, workspace::Checker},
};

/// Of a failure's output, on one line.
const BYTES_SHOWN: usize = 1000;

pub fn announce(agent: &AgentConfig<'_>) -> Option<Finding> {
    let command = Some(&agent.worker.check.command).filter(|it| !it.is_empty())?;
    Some(Finding::Good(format!(
        "a change must pass `{}`. `onit doctor --check` tries that on the base",
        shell::line(command)
    )))
}

pub async fn try_base(
    agent: &AgentConfig<'_>,
    hosts: &Hosts,
    is_served: bool,
    cluster: &mut Option<Cluster>,
) -> Finding {
    let none = || {
        if agent.worker.permissions == Some(Permissions::ReadOnly) {
            return Finding::Good("it is read-only, and has no check".into());
        }
        Finding::warning(
            "a change has no check to pass",
            format!("set {}", agent.name.key("check.command")),
        )
    };
    let try_it = async {
        if !agent.worker.has_worktrees() {
            return Ok(none());
        }
        let launcher = match &agent.worker.kubernetes {
            Some(table) => {
                ensure!(!is_served, "a pod would dial the onit that is running");
                pods::launcher(agent, table, cluster, hosts.clone()).await?
            }
            None => Launcher {
                hosts: hosts.clone(),
                scratch: Scratch::without_journal(),
                pods: None,
            },
        };
        let (sandbox, mut place) = (
            worker::sandbox(agent)?,
            worker::place(agent, &agent.config.journal_path()?)?,
        );
        // Nothing of a running onit's is touched.
        let folder = tempfile::tempdir()?;
        place.data = DataFolder(folder.path().canonicalize()?);
        let setup = worker::setup(agent, None)?;
        let checker = Checker {
            config: agent.worker,
            sandbox: sandbox.as_ref(),
            agent: setup.as_ref(),
            launcher: &launcher,
            hosts,
        };
        let tried = checker.try_base(&place).await;
        remove_all(folder.path())?;
        Ok(match tried? {
            None => none(),
            Some((checks, base, None)) => {
                Finding::Good(format!("the base, {base:.12}, passes {}", checks.names()))
            }
            Some((checks, base, Some(failure))) => {
                let output = &failure.output[failure
                    .output
                    .ceil_char_boundary(failure.output.len().saturating_sub(BYTES_SHOWN))..];
                Finding::problem(
                    format!(
                        "on the base, {base:.12}, the {} {}: {output}",
                        checks.name_of(failure.kind),
                        failure.end
                    ),
                    format!(
                        "mend the base, or give the check what it lacks with {} and {}",
                        agent.name.key("git.setup"),
                        agent.name.key("sandbox")
                    ),
                )
            }
        })
    };
    try_it.await.unwrap_or_else(|error: anyhow::Error| {
        problem(
            error.context("the check was not run"),
            "mend that, and try again",
        )
    })
}
