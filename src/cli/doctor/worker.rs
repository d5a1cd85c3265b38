//! The worker's program, and an agent's login.

use super::{problem, proxy};
use crate::{app::worker, base::Finding, config::Config, runner::local::Hosts};

/// Also says whether the worker can write its own summaries, unless it cannot even be found.
pub async fn check(config: &Config, hosts: Hosts) -> (Vec<Finding>, Option<bool>) {
    let found = config.worker.program(&config.folder);
    let found = found.and_then(|program| Ok((program, worker::agent(config)?)));
    let (program, agent) = match found {
        Ok(found) => found,
        Err(error) => {
            let fix = "install the program, or correct the [worker] settings";
            return (vec![problem(error, fix)], None);
        }
    };
    let mut findings = vec![Finding::Good(format!("runs {}", program.path().display()))];
    if let Some(agent) = agent {
        findings.extend(hosts.check(agent).await);
    }
    findings.extend(proxy::check(config, &program));
    let can_summarize = config.worker.kind.can_summarize();
    (findings, Some(can_summarize))
}
