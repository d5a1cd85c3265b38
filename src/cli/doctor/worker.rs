//! The worker's program, and an agent's login.

use super::{problem, proxy};
use crate::{
    app::worker,
    base::Finding,
    config::AgentConfig,
    runner::{Launcher, Scratch, local::Hosts},
    sandbox::{self, Sandbox},
};

/// Also says whether the worker can write its own summaries, unless it cannot even be found.
pub async fn check(agent: &AgentConfig<'_>, hosts: Hosts) -> (Vec<Finding>, Option<bool>) {
    let found = agent.worker.program(&agent.config.folder);
    let sandbox = match found.as_ref().map(|_| worker::sandbox(agent)) {
        Ok(Err(error)) => {
            return (
                vec![problem(
                    error,
                    "mend that, or onit will not serve this worker",
                )],
                None,
            );
        }
        found => found.ok().and_then(Result::ok).flatten(),
    };
    let found = found.and_then(|program| Ok((program, worker::setup(agent, sandbox.clone())?)));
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
    findings.extend(check_sandbox(agent, sandbox));
    if let Some(setup) = setup {
        let launcher = Launcher {
            hosts,
            scratch: Scratch::without_journal(),
            pods: None,
        };
        findings.extend(launcher.diagnose(setup).await);
    }
    findings.extend(proxy::check(agent, &program));
    let can_summarize = agent.worker.kind.can_summarize();
    (findings, Some(can_summarize))
}

fn check_sandbox(agent: &AgentConfig<'_>, sandbox: Option<Sandbox>) -> Vec<Finding> {
    let Some(mut sandbox) = sandbox else {
        let warning = Finding::warning(
            "it has no sandbox, so a task can read and write all that you can",
            format!("set {} = true", agent.name.key("sandbox.enabled")),
        );
        return Vec::from_iter(agent.worker.kind.is_agent().then_some(warning));
    };
    if !agent.worker.has_worktrees() {
        sandbox.show(&agent.served_folder());
    }
    let mut own = agent.config.own_files();
    own.retain(|path| path.is_file());
    let proof = sandbox::prove(&sandbox, &Vec::from_iter(own.iter().map(|it| it.as_path())));
    proof.unwrap_or_else(|error| vec![problem(error, "run `onit doctor` again")])
}
