//! Whether Hermes is installed whole and has a model to talk to.

use tokio::time::sleep;

use crate::{
    agents::acp::{
        greeting::{START_TIMEOUT, greet},
        wire::Greeting,
    },
    base::Finding,
    process::{Exit, Program, capture},
};

const TESTED_RELEASE: &str = "0.19.";
const INSTALL: &str = "install it with its extras: pip install 'hermes-agent[acp,mcp]'";

pub async fn check(hermes: Program) -> Vec<Finding> {
    let mut findings = match greet(hermes.clone().with_arguments(["acp"])).await {
        Ok(greeting) => vec![version(&greeting), provider(&greeting)],
        Err(cause) => {
            let what = format!("`hermes acp` does not answer: {cause}");
            return vec![Finding::problem(what, INSTALL)];
        }
    };
    findings.push(mcp_extra(hermes).await);
    findings
}

fn version(greeting: &Greeting) -> Finding {
    let version = greeting.agent_info.as_ref().map_or("", |it| &it.version);
    if version.starts_with(TESTED_RELEASE) {
        return Finding::Good(format!("Hermes {version:.30} is installed"));
    }
    Finding::warning(
        format!("Hermes {version:.30} is untested, and may report its failures in another way"),
        format!("if tasks end wrongly, install {TESTED_RELEASE}0"),
    )
}

/// Hermes always offers a set-up in the terminal, and beside it any provider that it has a key for.
fn provider(greeting: &Greeting) -> Finding {
    let mut methods = greeting.auth_methods.iter();
    if methods.any(|method| method.kind.as_deref() != Some("terminal")) {
        return Finding::Good("Hermes has a model provider".into());
    }
    Finding::problem("Hermes has no model provider", "run `hermes model`")
}

/// Without the package, Hermes ignores onit's MCP server in silence. Its own server does complain,
/// and otherwise ends with its input.
async fn mcp_extra(hermes: Program) -> Finding {
    let server = hermes.with_arguments(["mcp", "serve"]);
    let run = capture(server, b"", 4096, sleep(START_TIMEOUT)).await;
    let what = match run.exit {
        Exit::Code(0) => return Finding::Good("Hermes has its mcp extra".into()),
        _ if run.stderr.contains("requires the 'mcp' package") => {
            "Hermes lacks its mcp extra, so it cannot ask a caller or fail a task".into()
        }
        exit => format!("Hermes's mcp extra could not be checked: {exit}"),
    };
    Finding::warning(what, INSTALL)
}
