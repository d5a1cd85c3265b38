//! Where turns work: in the served folder, or in worktrees.

use crate::{
    agents::Permissions,
    app::worker::workspace_settings,
    base::Finding,
    config::AgentConfig,
    runner::{local::Hosts, workspace},
};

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
    if worker.uses_git() {
        let settings = workspace_settings(agent, &agent.config.journal_path()?)?;
        findings.extend(workspace::check(&settings, worker.slots(), hosts).await?);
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

fn use_worktrees(agent: &AgentConfig<'_>) -> String {
    format!("set {} = \"worktree\"", agent.name.key("workspace"))
}
