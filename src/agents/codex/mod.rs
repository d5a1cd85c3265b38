//! Codex, through `codex app-server`, which takes the prompt, the token and settings on stdin.

mod approvals;
mod check;

mod notes;
mod profile;
mod query;
mod summary;
#[cfg(test)]
mod tests;
mod transcript;
mod turn;
mod wire;

use async_trait::async_trait;
use onit_actors::model::Summary;
use serde_json::{Value, json};

use self::{approvals::Approvals, turn::Turn};
use super::{Agent, Launch, MCP_TIMEOUT, Setup, SummarySpec, TurnSpec};
use crate::{agents::Permissions, base::Finding, process::Program};

const ABOUT_ASYNC_MESSAGES: &str = "No one answers `send_message_to_user_async`: \
    put your questions in `ask_caller`, and everything else in the result.";

pub struct Codex(pub Setup);

#[async_trait]
impl Agent for Codex {
    async fn check(&self, _scratch: &std::path::Path) -> Vec<Finding> {
        check::run(&self.0).await
    }

    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch> {
        let setup = &self.0;
        let approvals = Approvals::new(setup.permissions, setup.allow_tools.clone(), setup.asks);
        let thread = thread_settings(setup, spec);
        Ok(Launch {
            program: app_server(setup).in_directory(spec.directory.into()),
            dialogue: Box::new(Turn::new(thread, spec.prompt, approvals)),
        })
    }

    async fn summarize(&self, question: &SummarySpec<'_>) -> anyhow::Result<Summary> {
        summary::ask(&self.0, question).await
    }
}

fn app_server(setup: &Setup) -> Program {
    let program = setup.program.clone().with_arguments(["app-server"]);
    program.with_arguments(&setup.arguments)
}

fn thread_settings(setup: &Setup, spec: &TurnSpec<'_>) -> Value {
    let mut thread = json!({
        "model": setup.model,
        "sandbox": match setup.permissions {
            Permissions::ReadOnly => "read-only",
            Permissions::Edit => "workspace-write",
            Permissions::Full => "danger-full-access",
        },
        // Under `never` Codex refuses by itself, and the operator would not hear of it.
        "approvalPolicy": "on-request",
        "approvalsReviewer": "user",
        "developerInstructions": format!("{} {ABOUT_ASYNC_MESSAGES}", spec.instructions),
        "config": {
            "mcp_servers": {"onit": {
                "url": spec.mcp_url,
                "http_headers": {"Authorization": format!("Bearer {}", spec.token)},
                "required": true,
                "tool_timeout_sec": MCP_TIMEOUT.as_secs(),
                "default_tools_approval_mode": "approve",
                // Or the model would have to search for tools of which it knows nothing.
                "omit_tools_from": ["deferred", "code_mode"],
            }},
            // A goal would start turns that no task has asked for.
            "features": {"unbounded_connection_retries": false, "goals": false},
            "tools": {"experimental_request_user_input": {"enabled": false}},
        },
    });
    if setup.permissions != Permissions::Full {
        // A connected app reads the operator's mail or files unasked. `connectors` is the older name.
        for feature in ["apps", "connectors"] {
            thread["config"]["features"][feature] = false.into();
        }
    }
    if setup.is_in_pod {
        thread["config"]["shell_environment_policy"] = json!({ "exclude": setup.key_variables() });
    }
    if let Some(commands) = &setup.commands {
        profile::apply(&mut thread, commands, setup.permissions, spec.git_folder);
    } else if let Some(folder) = spec
        .git_folder
        .filter(|_| setup.permissions == Permissions::Edit)
    {
        thread["config"]["sandbox_workspace_write"] =
            json!({ "writable_roots": [folder.to_string_lossy()] });
    }
    if let Some(id) = spec.resume {
        thread["threadId"] = id.into();
        thread["excludeTurns"] = true.into();
        // A resumed thread goes back to its first folder unless told. A new one must not be
        // told, or Codex marks the folder as trusted in the user's settings.
        thread["cwd"] = spec.directory.to_string_lossy().into();
    }
    thread
}
