//! What `onit doctor` finds out by running real pods.

use anyhow::{Context, bail};

use super::{Pods, template::OWNER_LABEL};
use crate::{
    agents::Setup,
    base::Finding,
    host::{
        pod::TEMPORARY_FOLDER,
        protocol::{Job, JobResult},
    },
    process::{Exit, Program},
    runner::{Launcher, Runner, WorkerKind},
};

/// Prints what is missing, and fails for root.
const PROBE: &str = r#"for it; do command -v "$it" >/dev/null || echo "$it"; done
test -w /tmp || echo "a /tmp that it can write to"
test "$(id -u)" != 0"#;

impl Runner {
    /// Nothing unless its turns run in pods.
    pub async fn check_pods(&self) -> Vec<Finding> {
        let program = match &self.kind {
            WorkerKind::Agent(setup) => &setup.program,
            WorkerKind::Command(program) => program,
        };
        self.launcher
            .check_pods(program, self.agent().cloned(), self.config.has_worktrees())
            .await
    }
}

impl Launcher {
    pub async fn check_pods(
        &self,
        worker: &Program,
        agent: Option<Setup>,
        needs_git: bool,
    ) -> Vec<Finding> {
        let Some(pods) = &self.pods else {
            return Vec::new();
        };
        let mut needed = vec![worker.path().display().to_string()];
        needed.extend(needs_git.then(|| "git".into()));
        let mut findings = match self.probe(pods, needed).await {
            Ok(findings) => findings,
            Err(error) => {
                let fix = format!(
                    "correct {}, its template, or onit's Role",
                    pods.agent.key("kubernetes")
                );
                return vec![Finding::problem(format!("{error:#}"), fix)];
            }
        };
        if let Some(setup) = agent {
            findings.extend(self.diagnose(setup).await);
        }
        findings
    }

    async fn probe(&self, pods: &Pods, needed: Vec<String>) -> anyhow::Result<Vec<Finding>> {
        let api = &pods.namespace.api;
        // A pod's own start would wait for an API server that is down.
        let listed = api.list(&format!("{OWNER_LABEL}=none")).await;
        listed.with_context(|| format!("cannot list the pods in {}", api.namespace()))?;
        let words = ["sh", "-c", PROBE, "probe"].map(String::from);
        let program = Program::named(&words, TEMPORARY_FOLDER.as_ref())?.with_arguments(needed);
        let JobResult::Captured(ran) = self
            .run(
                Job::Capture {
                    program,
                    max_stdout_bytes: 1 << 20,
                },
                false,
                "",
            )
            .await?
        else {
            bail!("{}", Exit::HostLost);
        };
        let mut findings = vec![Finding::Good(format!(
            "a pod in {} has reached onit at {}",
            api.namespace(),
            pods.address
        ))];
        let lacks = |what: &str| {
            Finding::problem(
                format!("the pod lacks {what}"),
                "add that to its image or its template",
            )
        };
        findings.extend(ran.stdout.unwrap_or_default().lines().map(lacks));
        match ran.exit {
            Exit::Code(0) => {}
            Exit::Code(_) => findings.push(Finding::warning(
                "the pod runs as root",
                "set securityContext.runAsUser in its template",
            )),
            _ => findings.push(lacks("sh")),
        }
        Ok(findings)
    }
}
