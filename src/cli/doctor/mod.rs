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
use crate::{base::Finding, config::Config, process::Launcher};

pub async fn run(choice: Choice) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    match choice.load() {
        Ok(config) => {
            report.add("config", [Finding::Good(source_of(&choice))]);
            report.add("config", plugins::check(&config));
            examine(&config, &mut report).await;
        }
        Err(error) => report.add("config", [problem(error, "correct it, or run `onit init`")]),
    }
    Ok(ExitCode::from(u8::from(report.has_problem)))
}

async fn examine(config: &Config, report: &mut Report) {
    let launcher = Launcher::without_journal();

    let (journal, is_served) = machine::journal(config);
    report.add("journal", [journal]);
    report.add("ports", machine::ports(config, is_served));
    report.add("tls", [certificates::check(config)]);

    let (findings, can_summarize) = worker::check(config, launcher.clone()).await;
    report.add("worker", findings);
    let fix = "mend that, or set worker.workspace = \"shared\"";
    let workspace = workspace::check(config, launcher.clone()).await;
    report.add(
        "workspace",
        workspace.unwrap_or_else(|error| vec![problem(error, fix)]),
    );
    report.add("summaries", summary::check(config, launcher, can_summarize));

    report.add("secrets", machine::secrets(config));
    report.add("admin", config.open_admin());
    report.add("authority", authority::check(config).await);
    report.add("peers", authority::peers(config).await);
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
struct Report {
    has_problem: bool,
}

impl Report {
    fn add(&mut self, subject: &str, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.has_problem |= matches!(finding, Finding::Problem { .. });
            let (verdict, text) = match finding {
                Finding::Good(what) => ("ok", what),
                Finding::Warning { what, fix } => ("warning", format!("{what}. Fix: {fix}")),
                Finding::Problem { what, fix } => ("problem", format!("{what}. Fix: {fix}")),
            };
            let text = text.replace(char::is_control, " ");
            // The exit status still counts when no one reads on.
            let _ = writeln!(std::io::stdout(), "{verdict:<8}{subject:<10} {text}");
        }
    }
}
