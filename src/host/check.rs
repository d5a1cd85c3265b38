//! Running a change's checks. They run the worker's code, so they are confined as its commands are.

use std::{
    collections::BTreeSet,
    future::pending,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use onit_actors::model::{CheckEnd, CheckFailure, CheckKind, Outage, WorkError};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Redactor, job::Input, pod, protocol::CheckJob};
use crate::{
    base::folders::remove_all,
    git::{self, REPOSITORY_VARIABLES, helper},
    process::{Captured, Exit, Program, capture},
    sandbox::{Instance, Mount, Proxy},
};

/// Both streams then arrive as one, in order. A script with no `#!` runs too, as a hook does for git.
const WITH_ONE_STREAM: [&str; 3] = ["sh", "-c", r#"exec "$0" "$@" >&2"#];
/// As a shell has it.
const NOT_RUNNABLE: [i32; 2] = [126, 127];
/// Only a process that has found a way back to it writes there.
const MAX_STDOUT_BYTES: usize = 1 << 20;
const MAX_BLOCKED_TOLD: usize = 5;

/// The worktree in which one job's checks run.
struct Bench {
    job: CheckJob,
    /// The agent's variables that it must do without.
    keys: Vec<String>,
    /// The sandbox, and its proxy.
    wall: Option<(Instance, Proxy)>,
    blocked: Arc<Mutex<BTreeSet<String>>>,
}

pub async fn run(
    job: CheckJob,
    input: Input,
    stop: &CancellationToken,
) -> Result<Option<CheckFailure>, WorkError> {
    let redactor = Redactor::default()
        .with(job.variables.clone())
        .with_own_variables();
    let check = async {
        Bench::prepare(job, &input.scratch?.unwrap_or_default())
            .await?
            .run_all()
            .await
    };
    let stopped =
        || Err(WorkError::Passing(Outage::Interrupted, "the check was stopped".into()).into());
    let failure = stop
        .run_until_cancelled(check)
        .await
        .unwrap_or_else(stopped);
    let clean = |failure: CheckFailure| CheckFailure {
        output: redactor.clean(&failure.output),
        ..failure
    };
    failure
        .map(|it| it.map(clean))
        .map_err(|error| git::classify(&error))
}

impl Bench {
    async fn prepare(mut job: CheckJob, scratch: &Path) -> anyhow::Result<Self> {
        let keys = job
            .setup
            .as_ref()
            .map(|it| it.key_variables())
            .unwrap_or_default();
        let mut create = job.create.clone();
        if create.in_pod {
            pod::unpack_borrowed(scratch).await?;
            create.setup = create
                .setup
                .map(|it| it.without_variables(keys.iter().map(String::as_str)));
        }
        helper::take(create)
            .await
            .context("cannot make the check's worktree")?;
        let hooks = hooks_folder(&job);
        remove_all(&hooks)?;
        job.planned
            .hooks
            .copy_to(&hooks)
            .context("cannot copy the hooks")?;
        let (mut wall, blocked) = (None, Arc::<Mutex<BTreeSet<_>>>::default());
        if let Some(mut sandbox) = job.sandbox.take() {
            let told = blocked.clone();
            let on_refusal = move |host| {
                let mut told = told.lock();
                if told.len() < MAX_BLOCKED_TOLD {
                    told.insert(host);
                }
            };
            // One hook must not be able to rewrite the next.
            sandbox.add(hooks, Mount::Protected);
            let proxy = Proxy::start(sandbox.network.clone(), on_refusal).await?;
            wall = Some((sandbox.open(&scratch.join("sandbox"))?, proxy));
        }
        Ok(Self {
            job,
            keys,
            wall,
            blocked,
        })
    }

    async fn run_all(&mut self) -> anyhow::Result<Option<CheckFailure>> {
        let (planned, mut time_left) = (self.job.planned.clone(), self.job.time_limit);
        for kind in self.job.kinds.clone() {
            // It also undoes what a hook has changed.
            self.reset("--hard", &planned.plan.position.head).await?;
            if kind == CheckKind::PreCommit {
                self.reset("--soft", &planned.since).await?;
            }
            let (started, (program, input)) = (Instant::now(), self.program_of(kind)?);
            let ran = capture(
                program,
                input.as_bytes(),
                MAX_STDOUT_BYTES,
                sleep_until(started + time_left),
            )
            .await;
            time_left = time_left.saturating_sub(started.elapsed());
            let end = match ran.exit {
                _ if time_left.is_zero() => CheckEnd::TimedOut,
                Exit::Code(0) => continue,
                _ if let Some(error) = passing_error(&ran) => return Err(error.into()),
                Exit::Code(code) if !NOT_RUNNABLE.contains(&code) => CheckEnd::Exited(code),
                Exit::Signal(signal) => CheckEnd::Exited(128 + signal),
                Exit::Code(_) | Exit::NotStarted(_) | Exit::Shortage(_) | Exit::HostLost => {
                    CheckEnd::NotStarted
                }
            };
            return Ok(Some(CheckFailure {
                kind,
                end,
                output: self.output_of(ran),
            }));
        }
        Ok(None)
    }

    /// A filter may run, so git is confined too.
    async fn reset(&mut self, how: &str, commit: &str) -> anyhow::Result<()> {
        let words = [
            "git",
            "-c",
            "core.hooksPath=/dev/null",
            "reset",
            "--quiet",
            how,
            commit,
        ]
        .map(String::from);
        let program = self.confine(&words, &self.job.create.worktree.folder.clone())?;
        let ran = capture(program, b"", MAX_STDOUT_BYTES, pending()).await;
        match ran.exit {
            Exit::Code(0) => Ok(()),
            _ => Err(passing_error(&ran)
                .unwrap_or(git::failure_in_words(format!(
                    "git reset: {}. {}",
                    ran.exit, ran.stderr
                )))
                .into()),
        }
    }

    /// With its input.
    fn program_of(&mut self, kind: CheckKind) -> anyhow::Result<(Program, String)> {
        let (job, top) = (&self.job, self.job.create.worktree.folder.clone());
        let Some(hook) = job.planned.hooks.path_of(kind) else {
            let (command, directory) = (job.command.clone(), top.join(&job.planned.plan.subfolder));
            return Ok((self.confine(&command, &directory)?, String::new()));
        };
        let (mut words, mut input) = (
            vec![hooks_folder(job).join(hook).to_string_lossy().into_owned()],
            String::new(),
        );
        if kind == CheckKind::PrePush {
            let (remote, line) = job.planned.push.clone();
            words.extend([remote.clone(), remote]);
            input = line;
        }
        Ok((
            self.confine(&words, &top)?
                .with_variable("GIT_LFS_SKIP_PUSH", 1),
            input,
        ))
    }

    fn confine(&mut self, words: &[String], directory: &Path) -> anyhow::Result<Program> {
        let directory: PathBuf = directory.components().collect();
        let mut program =
            Program::named(&WITH_ONE_STREAM.map(String::from), &directory)?.with_arguments(words);
        for (name, value) in &self.job.variables {
            program = program.with_variable(name, value);
        }
        let program = program.without_variables(
            self.keys
                .iter()
                .map(String::as_str)
                .chain(REPOSITORY_VARIABLES),
        );
        match &mut self.wall {
            Some((instance, proxy)) => instance.isolate(program, proxy.port, &[]),
            None => Ok(program),
        }
    }

    fn output_of(
        &self,
        Captured {
            exit, mut stderr, ..
        }: Captured,
    ) -> String {
        if let Exit::NotStarted(cause) = exit {
            stderr += &cause;
        }
        // A package manager makes that look like a missing package.
        for host in self.blocked.lock().iter() {
            stderr += &format!(
                "\nonit kept it from {host}, which is not in {}.",
                self.job.create.agent.key("sandbox.network")
            );
        }
        // A command gets it in a variable.
        stderr.replace('\0', "")
    }
}

fn hooks_folder(job: &CheckJob) -> PathBuf {
    job.create.worktree.folder.join(".git/hooks")
}

/// An end that says nothing of the work.
fn passing_error(ran: &Captured) -> Option<WorkError> {
    let cause = match ran.exit {
        Exit::Shortage(_) => Outage::Shortage,
        _ if ran.exit.is_terminated() => Outage::Interrupted,
        _ => return None,
    };
    Some(WorkError::Passing(
        cause,
        format!("the check: {}", ran.exit),
    ))
}
