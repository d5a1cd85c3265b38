//! `onit doctor`: checks a set-up without changing it, even while an onit is serving it.

mod authority;
mod certificates;
mod inkbox;
mod machine;
mod plugins;
mod proxy;
mod summary;
mod worker;
mod workspace;

use std::{io::Write, process::ExitCode};

use super::Choice;
use crate::{
    base::Finding,
    config::{AgentConfig, Config},
    runner::local::Hosts,
};

pub async fn run(choice: Choice) -> anyhow::Result<ExitCode> {
    let mut printer = Printer::default();
    match choice.load() {
        Ok(config) => {
            let verdict = config.check().map(|()| Finding::Good(source_of(&choice)));
            printer.add(
                "config",
                [verdict.unwrap_or_else(|error| problem(error, "correct it"))],
            );
            printer.add("config", plugins::check(&config));
            examine(&config, &mut printer).await;
        }
        Err(error) => printer.add("config", [problem(error, "correct it, or run `onit init`")]),
    }
    Ok(ExitCode::from(u8::from(printer.has_problem)))
}

async fn examine(config: &Config, printer: &mut Printer) {
    let hosts = Hosts::without_journal();

    let (journal, is_served) = machine::journal(config);
    printer.add("journal", [journal]);
    printer.add("ports", machine::ports(config, is_served));
    printer.add("tls", [certificates::check(config)]);

    for agent in config.agents() {
        examine_agent(&agent, &hosts, printer).await;
    }
    printer.add("secrets", machine::secrets(config));
    printer.add("tokens", config.weak_tokens());
    printer.add("admin", config.open_admin());
    printer.add("approvals", config.approval_risks());
    printer.add("authority", authority::check(config).await);
    printer.add("peers", authority::peers(config).await);
}

async fn examine_agent(agent: &AgentConfig<'_>, hosts: &Hosts, printer: &mut Printer) {
    let mut add = |subject, findings: Vec<Finding>| {
        let reworded = findings
            .into_iter()
            .map(|it| it.reworded(|text| agent.reword(text)));
        match agent.config.has_named_agents() {
            true => printer.add(agent.name.as_str(), reworded),
            false => printer.add(subject, reworded),
        }
    };
    let (findings, can_summarize) = worker::check(agent, hosts.clone()).await;
    add("worker", findings);
    let fix = "mend that, or set worker.workspace = \"shared\"";
    let workspace = workspace::check(agent, hosts.clone()).await;
    add(
        "workspace",
        workspace.unwrap_or_else(|error| vec![problem(error, fix)]),
    );
    add(
        "summaries",
        Vec::from_iter(summary::check(agent, hosts.clone(), can_summarize)),
    );
}

fn source_of(choice: &Choice) -> String {
    match &choice.config {
        Some(file) => format!("{} is valid", file.display()),
        None => "no file is named with --config, so the defaults apply".into(),
    }
}

fn problem(error: anyhow::Error, fix: &str) -> Finding {
    Finding::problem(format!("{error:#}"), fix)
}

/// Prints findings as they come, since an agent can take a while to answer.
#[derive(Default)]
struct Printer {
    has_problem: bool,
}

impl Printer {
    fn add(&mut self, subject: &str, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.has_problem |= matches!(finding, Finding::Problem { .. });
            let (label, text) = match finding {
                Finding::Good(what) => ("ok", what),
                Finding::Warning { what, fix } => ("warning", format!("{what}. Fix: {fix}")),
                Finding::Problem { what, fix } => ("problem", format!("{what}. Fix: {fix}")),
            };
            let text = text.replace(char::is_control, " ");
            // The exit status still counts when no one reads on.
            let _ = writeln!(std::io::stdout(), "{label:<8}{subject:<10} {text}");
        }
    }
}
