//! Where turns work: in the served folder, or in worktrees.

use std::time::Duration;

use anyhow::Context;
use tokio::time::timeout;

use crate::{
    agents::Permissions,
    app,
    base::Finding,
    config::AgentConfig,
    git::{Diagnose, Find},
    runner::{local::Hosts, workspace::take_step},
};

const TIME_TO_CHECK: Duration = Duration::from_mins(1);

/// Looks at the workspace without changing it.
pub async fn check(agent: &AgentConfig<'_>, hosts: Hosts) -> anyhow::Result<Vec<Finding>> {
    let (worker, served) = (agent.worker, agent.served_folder());
    let mut findings = Vec::new();
    if worker.shares_a_folder() {
        let sharing = format!("in {}, {} at a time", served.display(), worker.slots());
        findings.push(if worker.kind.is_agent() && worker.slots() > 1 {
            Finding::warning(
                format!("turns run {sharing}, and can undo each other's edits"),
                use_worktrees(agent),
            )
        } else {
            Finding::Good(format!("turns run {sharing}"))
        });
    }
    findings.extend(rival(agent));
    findings.extend(blind_peer(agent));
    if worker.has_worktrees() {
        let place = app::worker::place(agent, &agent.config.journal_path()?)?;
        take_step(
            &hosts,
            Find {
                served: place.served.clone(),
            },
        )
        .await?;
        let folder = place.data.worktrees();
        let count = std::fs::read_dir(&folder).map_or(0, Iterator::count);
        findings.push(Finding::Good(format!(
            "turns run {} at a time, in worktrees under {} ({count} at present)",
            worker.slots(),
            folder.display()
        )));
        findings.extend(
            timeout(TIME_TO_CHECK, take_step(&hosts, Diagnose { place }))
                .await
                .context("git did not answer in time, so a remote may be out of reach")??,
        );
    }
    Ok(findings)
}

/// Slots are each agent's own, so they do not keep two agents in one folder apart.
fn rival(agent: &AgentConfig<'_>) -> Option<Finding> {
    let edits_in_place = |it: &AgentConfig<'_>| {
        let may_edit =
            it.worker.kind.is_agent() && it.worker.permissions != Some(Permissions::ReadOnly);
        may_edit && it.worker.shares_a_folder()
    };
    let mut others = agent
        .config
        .agents()
        .filter(|it| it.name != agent.name && edits_in_place(agent));
    let rival =
        others.find(|it| edits_in_place(it) && it.served_folder() == agent.served_folder())?;
    Some(Finding::warning(
        format!(
            "{} works in the same folder, and the two can undo each other's edits",
            rival.name
        ),
        use_worktrees(agent),
    ))
}

/// Only a conversation's own branch can be handed over.
fn blind_peer(agent: &AgentConfig<'_>) -> Option<Finding> {
    let mut peers = agent
        .worker
        .peers
        .iter()
        .filter_map(|name| agent.config.agent(name));
    let peer = peers.find(|it| {
        agent.worker.shares_a_folder()
            && it.worker.has_worktrees()
            && it.served_folder() == agent.served_folder()
    })?;
    Some(Finding::warning(
        format!(
            "its peer {} does not see its edits, which are in a shared folder",
            peer.name
        ),
        use_worktrees(agent),
    ))
}

fn use_worktrees(agent: &AgentConfig<'_>) -> String {
    format!("set {} = \"worktree\"", agent.name.key("workspace"))
}
