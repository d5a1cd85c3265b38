//! Having a host check a commit, here or in a pod.

use std::future::pending;

use anyhow::{Context, bail, ensure};
use onit_actors::model::{
    CheckFailure, CheckKind, CheckRun, Checkout, Checks, Outage, TurnEnd, WorkError,
};
use uuid::Uuid;

use super::{on_disk, results::Results, take_step};
use crate::{
    agents::Setup,
    base::folders::create_private,
    git::{Author, Begin, Create, Oid, Pack, Place, PlanCheck, PlannedCheck, Worktree},
    host::{
        pod,
        protocol::{BORROWED_FILE, CheckJob, Job, JobResult},
    },
    process::{Exit, Program},
    runner::{Config, Launcher, Runner, local::Hosts, sandbox::add_worktree, transfer::send_file},
    sandbox::{self, Mount, Sandbox},
};

/// What it takes to run one agent's checks.
pub struct Checker<'c> {
    pub config: &'c Config,
    /// It has no project yet.
    pub sandbox: Option<&'c Sandbox>,
    pub agent: Option<&'c Setup>,
    pub launcher: &'c Launcher,
    /// For the steps with git.
    pub hosts: &'c Hosts,
}

impl Runner {
    /// On the commit that was saved, or with `on_base` that one check on the commit without the change.
    pub(super) async fn check(
        &self,
        place: &Place,
        checkout: &Checkout,
        on_base: Option<CheckKind>,
    ) -> anyhow::Result<CheckRun> {
        let change = checkout.change.as_deref().context("nothing is saved")?;
        let since = Oid::parse(&change.base)?;
        let (commit, kinds) = match on_base {
            Some(kind) => (since.clone(), vec![kind]),
            None => (
                Oid::parse(&change.head)?,
                change
                    .checks
                    .iter()
                    .flat_map(|it| it.kinds.clone())
                    .collect(),
            ),
        };
        let planned = self
            .workspaces
            .take(PlanCheck {
                place: place.clone(),
                commit,
                since,
            })
            .await?;
        let results = Results::of(place, &planned);
        // Tasks that fail together wait for one try at their base.
        let _alone = match on_base {
            Some(kind) => Some(
                self.workspaces
                    .lock_at(results.file_of(kind))
                    .lock_owned()
                    .await,
            ),
            None => None,
        };
        if let Some(kind) = on_base
            && let Some(known) = results.recall(kind).await
        {
            return Ok(known);
        }
        let checker = Checker {
            config: &self.config,
            sandbox: self.sandbox.as_ref(),
            agent: self.agent(),
            launcher: &self.launcher,
            hosts: &self.workspaces.hosts,
        };
        let mut failure = checker.run(place, planned, kinds.clone()).await?;
        if let Some(failure) = &mut failure {
            failure.output = self.clean(&failure.output);
        }
        let is_flaky = results.remember(kinds, failure.clone()).await;
        Ok(CheckRun { failure, is_flaky })
    }
}

impl Checker<'_> {
    /// For a place that no conversation has used. Gives the checks, the commit, and the first failure.
    pub async fn try_base(
        &self,
        place: &Place,
    ) -> anyhow::Result<Option<(Checks, Oid, Option<CheckFailure>)>> {
        let begin = Begin {
            place: place.clone(),
            author: Some(Author::default()),
            is_offline: false,
            start: Default::default(),
            fates: Default::default(),
            patch_base: None,
        };
        let begun = take_step(self.hosts, begin).await?;
        let (Some(checks), base) = (begun.checks, begun.plan.base) else {
            return Ok(None);
        };
        let planned = take_step(
            self.hosts,
            PlanCheck {
                place: place.clone(),
                commit: base.clone(),
                since: base.clone(),
            },
        )
        .await?;
        let failure = self.run(place, planned, checks.kinds.clone()).await?;
        Ok(Some((checks, base, failure)))
    }

    async fn run(
        &self,
        place: &Place,
        mut planned: PlannedCheck,
        kinds: Vec<CheckKind>,
    ) -> anyhow::Result<Option<CheckFailure>> {
        let in_pod = self.launcher.pods.is_some();
        ensure!(
            in_pod || !place.in_pod,
            "its work was done in a pod, and the agent no longer has pods to check it in"
        );
        ensure!(
            sandbox::IS_AVAILABLE || self.sandbox.is_none(),
            "this system has no sandbox for the repository's hooks. Set {} or {} to false",
            place.agent.key("git.hooks"),
            place.agent.key("sandbox.enabled")
        );
        let scratch = place
            .data
            .running_checks()
            .join(Uuid::new_v4().simple().to_string());
        on_disk(place, |it| Ok(create_private(&it.data.running_checks())?)).await?;
        let (worktree, source, setup) = match &self.launcher.pods {
            Some(pods) => {
                take_step(
                    self.hosts,
                    Pack {
                        place: place.clone(),
                        hooks: planned.hooks.clone(),
                    },
                )
                .await?;
                planned.hooks.root = Pack::hooks(pod::BORROWED_FOLDER.as_ref());
                let (worktree, source) =
                    Pack::worktree(pod::PROJECT_FOLDER.as_ref(), pod::BORROWED_FOLDER.as_ref());
                (worktree, source, pods.setup.clone())
            }
            None => {
                let worktree = Worktree {
                    folder: scratch.join("worktree"),
                    control: scratch.join("control"),
                    ..place.worktree()
                };
                (worktree, place.served.clone(), self.config.setup_of(place))
            }
        };
        let job = CheckJob {
            sandbox: self.sandbox_for(place, &worktree).await?,
            create: Create {
                worktree,
                plan: planned.plan.clone(),
                agent: place.agent.clone(),
                source,
                copy: place.config.copy.clone(),
                setup,
                in_pod,
            },
            kinds,
            planned,
            command: place.check.clone(),
            time_limit: self.config.check.timeout_seconds.0,
            variables: self.config.env.0.clone(),
            setup: self.agent.cloned(),
        };
        let host = self
            .launcher
            .take_with(None, Some(scratch))
            .await
            .map_err(without_a_host)?;
        if in_pod {
            send_file(
                &place.exchange_file(),
                BORROWED_FILE,
                &host.connection.sender,
            )
            .await?;
            tokio::fs::remove_file(place.exchange_file()).await?;
        }
        match self
            .launcher
            .hosts
            .run(host, Job::Check(job.into()), b"", pending())
            .await
        {
            Some(JobResult::Checked(result)) => Ok(result?),
            _ => bail!(WorkError::Passing(
                Outage::Interrupted,
                format!("the check: {}", Exit::HostLost)
            )),
        }
    }

    async fn sandbox_for(
        &self,
        place: &Place,
        worktree: &Worktree,
    ) -> anyhow::Result<Option<Sandbox>> {
        let (sandbox, worktree) = (self.sandbox.cloned(), worktree.clone());
        on_disk(place, move |place| {
            Ok(sandbox.map(|mut sandbox| {
                // A relative path is the worktree's.
                let outside: Vec<_> = place
                    .check
                    .iter()
                    .filter(|it| it.starts_with('/'))
                    .cloned()
                    .collect();
                sandbox.add_command(&outside, &place.served);
                add_worktree(&mut sandbox, place, &worktree, Mount::Write);
                sandbox
            }))
        })
        .await
    }
}

impl Config {
    /// It is looked for in the worktree, which is not there yet.
    pub(super) fn setup_of(&self, place: &Place) -> Option<Program> {
        Some(self.with_variables(Program::named(&place.config.setup, &place.served).ok()?))
    }
}

fn without_a_host(end: TurnEnd) -> WorkError {
    match end {
        TurnEnd::Unavailable { cause, detail, .. } => WorkError::Passing(cause, detail),
        TurnEnd::Failed { detail, .. } => WorkError::Failed(detail),
        _ => WorkError::Passing(
            Outage::Interrupted,
            format!("the check: {}", Exit::HostLost),
        ),
    }
}
