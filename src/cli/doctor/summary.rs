//! Which summarizer a configuration leads to.

use crate::{
    base::Finding,
    config::AgentConfig,
    runner::local::Hosts,
    summary::{Kind, build},
};

/// Calls no model. `worker_can` is `None` if the worker could not be asked.
pub fn check(agent: &AgentConfig<'_>, hosts: Hosts, worker_can: Option<bool>) -> Option<Finding> {
    let (config, summary) = (agent.config, &agent.config.summary);
    let kind = build(summary, &config.folder, hosts).and_then(|_| summary.checked_kind());
    let good = |what: &str| Finding::Good(what.into());
    Some(match kind {
        Err(error) => Finding::problem(format!("{error:#}"), "correct the [summary] settings"),
        Ok(_) if !config.has_updates() => good("updates are turned off"),
        Ok(Kind::None) => good("turned off, so every update has the fallback sentence"),
        Ok(Kind::Command) => good("written by summary.command"),
        Ok(Kind::Openai) => good("written by summary.model, at summary.base_url"),
        Ok(Kind::Worker) if worker_can? => good("written by the agent, in a call with no tools"),
        Ok(Kind::Worker) => Finding::warning(
            format!(
                "this {} worker cannot write them, so every update has the fallback sentence",
                agent.worker.kind.name()
            ),
            "set summary.kind to \"openai\" or \"command\", or to \"none\" if that will do",
        ),
    })
}
