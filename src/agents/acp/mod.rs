//! Any agent that speaks the Agent Client Protocol on its stdin and stdout.

mod approvals;
mod client;
mod failure;
mod gemini;
pub(super) mod greeting;
mod notes;
mod policy;
mod quirks;
#[cfg(test)]
pub(super) mod replay;
#[cfg(test)]
mod tests;
mod tools;
mod usage;
pub(super) mod wire;

use anyhow::bail;
use async_trait::async_trait;
use onit_actors::model::Summary;

pub(super) use self::quirks::{OpenSession, PromptEnd, Quirks};
use self::{client::Client, policy::Policy, quirks::Standard, wire::Greeting};
use super::{Agent, Launch, Setup, SummarySpec, TurnSpec};
use crate::{agents::Permissions, base::Finding, process::Program};

pub struct Acp(pub Setup);

#[async_trait]
impl Agent for Acp {
    async fn check(&self, _scratch: &std::path::Path) -> Vec<Finding> {
        let setup = &self.0;
        let program = setup.program.clone().with_arguments(&setup.arguments);
        match greeting::greet(program).await {
            Ok(greeting) => findings(greeting, setup),
            Err(cause) => vec![Finding::problem(
                format!("the agent does not answer over ACP: {cause:#}"),
                format!(
                    "set {} to what starts its ACP mode, such as [\"opencode\", \"acp\"]",
                    setup.agent.key("command")
                ),
            )],
        }
    }

    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch> {
        Ok(launch(self.0.program.clone(), Standard, &self.0, spec))
    }

    async fn summarize(&self, _question: &SummarySpec<'_>) -> anyhow::Result<Summary> {
        bail!("ACP has no call without tools")
    }
}

/// One turn of a `program` that speaks ACP.
pub(super) fn launch(
    program: Program,
    quirks: impl Quirks + 'static,
    setup: &Setup,
    spec: &TurnSpec,
) -> Launch {
    let policy = Policy {
        level: setup.permissions,
        allow_tools: setup.allow_tools.clone(),
        project: spec.directory.into(),
        asks: setup.asks,
    };
    let program = program.with_arguments(&setup.arguments);
    Launch {
        program: program.in_directory(spec.directory.into()),
        dialogue: Box::new(Client::new(quirks, policy, setup.model.clone(), spec)),
    }
}

fn findings(greeting: Greeting, setup: &Setup) -> Vec<Finding> {
    let version = greeting.protocol_version;
    if version != wire::VERSION {
        let what = format!("the agent speaks ACP version {version}");
        return vec![Finding::problem(what, "use a release that has version 1")];
    }
    let agent = greeting.agent_info.map_or("the agent".into(), |agent| {
        format!("{:.60} {:.30}", agent.name, agent.version)
    });
    let mut findings = vec![Finding::Good(format!("{agent} speaks ACP"))];
    if !greeting.agent_capabilities.load_session {
        findings.push(Finding::warning(
            "the agent cannot load a session, so a follow-up is told only its task's messages",
            "use a release that supports session/load",
        ));
    }
    if !greeting.agent_capabilities.mcp_capabilities.http {
        findings.push(Finding::warning(
            "the agent does not offer MCP over HTTP, so it may be unable to ask or fail",
            "use a release that does",
        ));
    }
    if setup.permissions == Permissions::ReadOnly && setup.sandbox.is_none() {
        findings.push(Finding::warning(
            "read-only stops only what an ACP agent asks permission for",
            format!(
                "set the agent to ask before edits and commands, or turn {} on",
                setup.agent.key("sandbox.enabled")
            ),
        ));
    }
    findings
}
