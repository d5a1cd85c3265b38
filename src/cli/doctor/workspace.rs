//! Where turns work: in the served folder, or in worktrees.

use crate::{
    base::Finding,
    config::Config,
    runner::{Workspace, local::Hosts, workspace},
};

/// Looks at the workspace without changing it.
pub async fn check(config: &Config, hosts: Hosts) -> anyhow::Result<Vec<Finding>> {
    let (worker, served) = (&config.worker, config.served_folder());
    if worker.workspace == Workspace::Shared {
        let sharing = format!("in {}, {} at a time", served.display(), worker.slots());
        return Ok(vec![if worker.kind.is_agent() && worker.slots() > 1 {
            Finding::warning(
                format!("turns run {sharing}, and can undo each other's edits"),
                "set worker.workspace = \"worktree\"",
            )
        } else {
            Finding::Good(format!("turns run {sharing}"))
        }]);
    }
    workspace::check(&served, &config.data_folder()?, worker.slots(), hosts).await
}
