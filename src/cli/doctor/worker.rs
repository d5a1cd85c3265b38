//! The worker's program, and an agent's login.

use super::{problem, proxy};
use crate::{
    app::worker,
    base::Finding,
    config::AgentConfig,
    runner::{Launcher, Scratch, local::Hosts},
};

/// Also says whether the worker can write its own summaries, unless it cannot even be found.
pub async fn check(agent: &AgentConfig<'_>, hosts: Hosts) -> (Vec<Finding>, Option<bool>) {
    let found = agent.worker.program(&agent.config.folder);
    let found = found.and_then(|program| Ok((program, worker::setup(agent)?)));
    let (program, setup) = match found {
        Ok(found) => found,
        Err(error) => {
            let fix = format!(
                "install the program, or correct the [{}] settings",
                agent.name.table()
            );
            return (vec![problem(error, &fix)], None);
        }
    };
    let mut findings = vec![Finding::Good(format!("runs {}", program.path().display()))];
    if let Some(setup) = setup {
        let launcher = Launcher {
            hosts,
            scratch: Scratch::without_journal(),
            pods: None,
        };
        findings.extend(launcher.check(setup).await);
    }
    findings.extend(proxy::check(agent, &program));
    let can_summarize = agent.worker.kind.can_summarize();
    (findings, Some(can_summarize))
}
