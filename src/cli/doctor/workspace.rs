//! Where turns work: in the served folder, or in worktrees.

use crate::{
    app::worker::workspace_settings,
    base::Finding,
    config::Config,
    runner::{Workspace, local::Hosts, workspace},
};

/// Looks at the workspace without changing it.
pub async fn check(config: &Config, hosts: Hosts) -> anyhow::Result<Vec<Finding>> {
    let (worker, served) = (&config.worker, config.served_folder());
    let mut findings = Vec::new();
    if worker.workspace == Workspace::Shared {
        let sharing = format!("in {}, {} at a time", served.display(), worker.slots());
        findings.push(if worker.kind.is_agent() && worker.slots() > 1 {
            Finding::warning(
                format!("turns run {sharing}, and can undo each other's edits"),
                "set worker.workspace = \"worktree\"",
            )
        } else {
            Finding::Good(format!("turns run {sharing}"))
        });
    }
    if let Some(settings) = workspace_settings(config, &config.journal_path()?)? {
        findings.extend(workspace::check(&settings, worker.slots(), hosts).await?);
    }
    Ok(findings)
}
