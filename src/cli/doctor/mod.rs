//! `onit doctor`: checks a set-up without changing it, even while an onit is serving it.

mod authority;
mod certificates;
mod checks;
mod forge;
mod inkbox;
mod machine;
mod plugins;
mod pods;
mod proxy;
mod summary;
mod worker;
mod workspace;

use std::{io::Write, process::ExitCode};

use tokio::signal::ctrl_c;

use super::Choice;
use crate::{
    base::Finding,
    config::{AgentConfig, Config},
    runner::{kubernetes::Cluster, local::Hosts},
};

#[derive(clap::Args)]
pub struct Args {
    /// Also run each agent's checks on its base, as they would run on a change
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    choice: Choice,
}

pub async fn run(Args { check, choice }: Args) -> anyhow::Result<ExitCode> {
    let mut printer = Printer::default();
    match choice.load() {
        Ok(config) => {
            let verdict = config.check().map(|()| Finding::Good(source_of(&choice)));
            printer.add(
                "config",
                [verdict.unwrap_or_else(|error| problem(error, "correct it"))],
            );
            printer.add("config", plugins::check(&config));
            // A pod may be slow to start, and must not be left behind.
            let mut cluster = None;
            let is_interrupted = tokio::select! { () = examine(&config, check, &mut cluster, &mut printer) => false, _ = ctrl_c() => true };
            if let Some(cluster) = cluster {
                cluster.close().await;
            }
            if is_interrupted {
                return Ok(130.into());
            }
        }
        Err(error) => printer.add("config", [problem(error, "correct it, or run `onit init`")]),
    }
    Ok(ExitCode::from(u8::from(printer.has_problem)))
}

async fn examine(
    config: &Config,
    runs_checks: bool,
    cluster: &mut Option<Cluster>,
    printer: &mut Printer,
) {
    let hosts = Hosts::without_journal();

    let (journal, is_served) = machine::journal(config);
    printer.add("journal", [journal]);
    printer.add("ports", machine::ports(config, is_served));
    printer.add("tls", [certificates::check(config)]);

    for agent in config.agents() {
        let (findings, can_summarize) = check_worker(&agent, &hosts, is_served, cluster).await;
        examine_agent(&agent, findings, can_summarize, &hosts, printer).await;
        let subject = if config.is_team() {
            agent.name.as_str()
        } else {
            "check"
        };
        match runs_checks {
            true => printer.add(
                subject,
                [checks::try_base(&agent, &hosts, is_served, cluster).await],
            ),
            false => printer.add(subject, checks::announce(&agent)),
        }
    }
    printer.add("secrets", machine::secrets(config));
    printer.add("tokens", config.weak_tokens());
    printer.add("callers", authority::unknown_callers(config));
    printer.add("budgets", config.doubtful_budgets());
    printer.add("admin", config.open_admin());
    printer.add("approvals", config.approval_risks());
    printer.add("inbox", authority::check(config).await);
    printer.add("peers", authority::peers(config).await);
}

/// Also says whether the worker can write its own summaries, unless it cannot even be found.
async fn check_worker(
    agent: &AgentConfig<'_>,
    hosts: &Hosts,
    is_served: bool,
    cluster: &mut Option<Cluster>,
) -> (Vec<Finding>, Option<bool>) {
    let checked = match &agent.worker.kubernetes {
        None => return worker::check(agent, hosts.clone()).await,
        Some(_) if is_served => pods::ask_running_onit(agent).await,
        Some(table) => pods::check(agent, table, cluster, hosts.clone()).await,
    };
    let fix = format!("mend that, or take out {}", agent.name.key("kubernetes"));
    let findings = checked.unwrap_or_else(|error| vec![problem(error, &fix)]);
    (findings, Some(agent.worker.kind.can_summarize()))
}

async fn examine_agent(
    agent: &AgentConfig<'_>,
    findings: Vec<Finding>,
    can_summarize: Option<bool>,
    hosts: &Hosts,
    printer: &mut Printer,
) {
    let mut add = |subject, findings: Vec<Finding>| {
        printer.add(
            if agent.config.is_team() {
                agent.name.as_str()
            } else {
                subject
            },
            findings,
        )
    };
    add("worker", findings);
    add("forge", Vec::from_iter(forge::check(agent).await));
    let fix = format!(
        "mend that, or set {} = \"shared\"",
        agent.name.key("workspace")
    );
    let workspace = workspace::check(agent, hosts.clone()).await;
    add(
        "workspace",
        workspace.unwrap_or_else(|error| vec![problem(error, &fix)]),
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
