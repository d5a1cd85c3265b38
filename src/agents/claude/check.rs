//! Whether Claude Code would get a turn done, found out without a model.

use std::{path::Path, time::Duration};

use onit_actors::model::AgentName;

use super::{Claude, settings::Settings};
use crate::{
    agents::Permissions,
    base::Finding,
    process::{Captured, Exit, Program, capture},
};

/// Older releases may ignore `client_composed` and settings that the levels rest on.
const TESTED_VERSION: [u32; 3] = [2, 1, 358];
const CHECK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub async fn run(claude: &Claude) -> Vec<Finding> {
    let version = claude.version().await;
    if let Finding::Problem { .. } = version {
        return vec![version];
    }
    let mut findings = vec![version, claude.login().await];
    findings.extend(claude.risky_settings());
    match claude.settings_in_a_turn().await {
        Err(refusal) => findings.push(refusal),
        Ok(settings) if claude.0.permissions == Permissions::Edit => {
            let is_confined = claude.0.sandbox.is_some();
            if !is_confined {
                findings.extend(claude.bubblewrap().await);
            }
            findings.extend(loopholes(&settings, is_confined));
        }
        Ok(_) => {}
    }
    findings
}

impl Claude {
    async fn version(&self) -> Finding {
        let program = self.0.program.clone().with_arguments(["--version"]);
        let said = self.ask(program, "").await;
        if said.exit != Exit::Code(0) {
            let what = format!("Claude Code does not run: {}", error_line(&said));
            return Finding::problem(
                what,
                format!(
                    "reinstall it, or correct {} or launcher",
                    self.0.agent.key("command")
                ),
            );
        }
        judge_version(&said.stdout.unwrap_or_default())
    }

    fn risky_settings(&self) -> Option<Finding> {
        let risk = self.0.risk_of_settings_in(self.0.program.directory())?;
        Some(Finding::warning(
            format!(
                "Claude Code loads none of the project's settings, since a task could get at its login: {risk}"
            ),
            "move such a key to your own settings, and keep links inside .claude and .agents",
        ))
    }

    async fn login(&self) -> Finding {
        let program = self.0.program.clone().with_arguments(["auth", "status"]);
        match self.ask(program, "").await.exit {
            Exit::Code(0) => Finding::Good("Claude Code has a login".into()),
            _ => Finding::problem(
                "Claude Code is not logged in",
                "run `claude auth login`, or set ANTHROPIC_API_KEY",
            ),
        }
    }

    /// Starts it with a turn's options, but with no hooks, and a question that is not for a model.
    async fn settings_in_a_turn(&self) -> Result<Settings, Finding> {
        let program = self.turn_program();
        let program = program.with_arguments(["--safe-mode", "--no-session-persistence"]);
        let request = Settings::request();
        let said = self.ask(program, &format!("{request}\n")).await;
        if said.exit != Exit::Code(0) {
            return Err(refusal(&error_line(&said), &self.0.agent));
        }
        let output = said.stdout.unwrap_or_default();
        let settings = output
            .lines()
            .map(str::as_bytes)
            .find_map(Settings::from_reply);
        settings.ok_or_else(|| {
            Finding::warning(
                "Claude Code did not say which settings it has",
                format!(
                    "see for yourself that they allow no more than {}",
                    self.0.agent.key("permissions")
                ),
            )
        })
    }

    /// Claude Code only sees that it is installed. Many kernels and containers then forbid it.
    async fn bubblewrap(&self) -> Option<Finding> {
        let trial = "bwrap --unshare-all --ro-bind / / --proc /proc true".split(' ');
        let trial: Vec<String> = trial.map(String::from).collect();
        // macOS has a sandbox of its own.
        let said = self
            .ask(Program::find(&trial, Path::new("/")).ok()?, "")
            .await;
        Some(match said.exit {
            Exit::Code(0) => Finding::Good("Claude Code's sandbox can start".into()),
            _ => Finding::warning(
                format!("Claude Code can run no commands: {}", error_line(&said)),
                format!(
                    "let bubblewrap make user namespaces, {}",
                    without_a_sandbox(&self.0.agent)
                ),
            ),
        })
    }

    async fn ask(&self, program: Program, input: &str) -> Captured {
        let stop = tokio::time::sleep(CHECK_TIMEOUT);
        capture(program, input.as_bytes(), MAX_OUTPUT_BYTES, stop).await
    }
}

fn error_line(said: &Captured) -> String {
    let first_line = said.stderr.lines().find(|line| !line.trim().is_empty());
    first_line.map_or_else(|| said.exit.to_string(), |line| line.trim().into())
}

pub(super) fn judge_version(output: &str) -> Finding {
    let version = output.split_whitespace().next().unwrap_or_default();
    let numbers = version
        .split('.')
        .map_while(|number| number.parse::<u32>().ok());
    if numbers.ge(TESTED_VERSION) {
        return Finding::Good(format!("Claude Code {version} is installed"));
    }
    let tested = TESTED_VERSION.map(|number| number.to_string()).join(".");
    Finding::warning(
        format!("Claude Code is {version:?}, and before {tested} its permissions may not hold"),
        "run `claude update`",
    )
}

fn without_a_sandbox(agent: &AgentName) -> String {
    format!(
        "or set {} to \"read-only\" or \"full\"",
        agent.key("permissions")
    )
}

fn refusal(error_line: &str, agent: &AgentName) -> Finding {
    let fix = if error_line.contains("sandbox required") {
        format!("install bubblewrap and socat, {}", without_a_sandbox(agent))
    } else if error_line.contains("root/sudo") {
        format!(
            "run onit as an ordinary user, or set {} to \"edit\"",
            agent.key("permissions")
        )
    } else {
        format!("correct {}, or run `claude update`", agent.key("args"))
    };
    Finding::problem(format!("Claude Code refuses to start: {error_line}"), fix)
}

fn loopholes(settings: &Settings, is_confined: bool) -> Option<Finding> {
    if is_confined {
        return (!settings.confine_every_command()).then(|| {
            Finding::warning(
                "Claude Code's own settings let some commands out of its sandbox, to the network",
                "remove sandbox.excludedCommands, and any --settings among its arguments",
            )
        });
    }
    let keys = settings.loopholes().join(", ");
    (!keys.is_empty()).then(|| {
        Finding::warning(
            format!("Claude Code's own settings may let it write outside the project ({keys})"),
            "remove them, unless callers may use them too",
        )
    })
}
