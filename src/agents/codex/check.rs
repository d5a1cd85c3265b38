//! Whether Codex is installed, logged in, and able to start its sandbox.

use std::collections::HashMap;

use onit_actors::model::AgentName;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::sleep;

use super::query::{self, QUERY_TIMEOUT, Replies};
use crate::{
    agents::{Permissions, Setup},
    base::Finding,
    process::{Exit, capture},
};

const TESTED_VERSION: [u32; 3] = [0, 177, 3];
const INSTALL: &str = "run `npm install -g @openai/codex`, and have `node` on the PATH";

pub async fn run(setup: &Setup) -> Vec<Finding> {
    let mut findings = vec![version(setup).await];
    if matches!(findings[..], [Finding::Problem { .. }]) {
        return findings;
    }
    let needs_sandbox = setup.permissions != Permissions::Full;
    let mut calls = vec![("account/read", json!({})), ("config/read", json!({}))];
    if needs_sandbox {
        let probe = json!({"command": ["true"], "sandboxPolicy": {"type": "readOnly"}});
        calls.push(("command/exec", probe));
    }
    let replies = query::ask(super::app_server(setup), calls).await;
    let found = replies.and_then(|replies| {
        findings.push(login(setup, &replies)?);
        findings.extend(needs_sandbox.then(|| sandbox(&replies, &setup.agent)));
        Ok(())
    });
    if let Err(cause) = found {
        let what = format!("`codex app-server` does not work: {cause}");
        findings.push(Finding::problem(
            what,
            format!(
                "correct Codex's config.toml, or {}",
                setup.agent.key("args")
            ),
        ));
    }
    findings
}

async fn version(setup: &Setup) -> Finding {
    let program = setup.program.clone().with_arguments(["--version"]);
    let run = capture(program, b"", 4096, sleep(QUERY_TIMEOUT)).await;
    if run.exit != Exit::Code(0) {
        let what = format!("Codex does not run: {}: {}", run.exit, run.stderr.trim());
        return Finding::problem(what, INSTALL);
    }
    let version = run.stdout.unwrap_or_default();
    let numbers = version.split(|c: char| !c.is_ascii_digit());
    if numbers
        .filter_map(|it| it.parse::<u32>().ok())
        .lt(TESTED_VERSION)
    {
        let tested = TESTED_VERSION.map(|it| it.to_string()).join(".");
        let what = format!(
            "{:?} is older than Codex {tested}, which was tested",
            version.trim()
        );
        return Finding::warning(what, INSTALL);
    }
    Finding::Good(format!("{} is installed", version.trim()))
}

fn login(setup: &Setup, replies: &Replies) -> Result<Finding, String> {
    let settings: Settings = replies.read("config/read")?;
    let login: Login = replies.read("account/read")?;
    let is_set = |name| {
        setup
            .program
            .variable(name)
            .is_some_and(|it| !it.is_empty())
    };
    Ok(match settings.key_variable() {
        Some(key) if is_set(key) => Finding::Good(format!("Codex takes its key from {key}")),
        Some(key) => Finding::problem(
            format!("Codex's model provider needs a key in {key}, which is not set"),
            format!(
                "set it in onit's environment, or in {}",
                setup.agent.key("env")
            ),
        ),
        None if login.account.is_some() => Finding::Good("Codex is logged in".into()),
        None if login.is_missing() => {
            Finding::problem("Codex is not logged in", "run `codex login`")
        }
        None => Finding::Good("Codex's model provider needs no login".into()),
    })
}

fn sandbox(replies: &Replies, agent: &AgentName) -> Finding {
    let cause = match replies.read("command/exec") {
        Ok(Probe { exit_code: 0, .. }) => return Finding::Good("Codex's sandbox starts".into()),
        Ok(Probe { stderr: cause, .. }) | Err(cause) => cause,
    };
    let what = format!(
        "Codex's sandbox cannot start, so no command runs: {:?}",
        cause.trim()
    );
    Finding::problem(
        what,
        format!(
            "install bubblewrap and allow unprivileged user namespaces, or set {} = \"full\" inside a container of your own",
            agent.key("permissions")
        ),
    )
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    account: Option<IgnoredAny>,
    requires_openai_auth: bool,
}

#[derive(Deserialize)]
pub(super) struct Settings {
    config: Providers,
}

#[derive(Deserialize)]
struct Providers {
    model_provider: Option<String>,
    #[serde(default)]
    model_providers: HashMap<String, Provider>,
}

#[derive(Deserialize)]
struct Provider {
    env_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Probe {
    exit_code: i32,
    stderr: String,
}

impl Login {
    pub fn is_missing(&self) -> bool {
        self.account.is_none() && self.requires_openai_auth
    }
}

impl Settings {
    /// The variable that the provider takes its key from, in place of a login.
    pub fn key_variable(&self) -> Option<&str> {
        let name = self.config.model_provider.as_ref()?;
        self.config.model_providers.get(name)?.env_key.as_deref()
    }
}
