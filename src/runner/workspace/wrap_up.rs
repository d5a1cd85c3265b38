//! The steps that follow an attempt. The lifecycle chooses them, and words what they find.

use std::{fs, future::pending};

use anyhow::Context;
use onit_actors::{
    content::{Contents, Form, INLINE_BYTES},
    model::{Action, Change, Checkout, Done, LeftOut, Outage, Patch, TaskRef, WorkError, WrapUp},
};
use serde_json::json;

use super::{on_disk, summary_of};
use crate::{
    git::{
        self, Author, Oid, Place, Purpose, Push, REPOSITORY_VARIABLES, Save, Saved, TakeSnapshot,
    },
    process::{Exit, Program},
    runner::Runner,
};

const MAX_PUBLISH_BYTES: usize = 1 << 20;
/// `EX_TEMPFAIL`, by which `publish` asks to be run again.
const TRY_AGAIN: i32 = 75;
/// How a shell reports that SIGKILL ended its command.
const KILLED_IN_A_SHELL: i32 = 137;

impl Runner {
    pub(in crate::runner) async fn take_wrap_up_step(
        &self,
        WrapUp {
            task,
            checkout,
            action,
        }: WrapUp,
    ) -> anyhow::Result<Done> {
        if checkout.place.is_null() && checkout.branch.is_none() {
            return self.end_shared_attempt();
        }
        let place = self.place_of(&task, &checkout)?;
        let _alone = self.workspaces.lock_of(&place).lock_owned().await;
        match action {
            Action::Save { completes } => self.save(place, &task, checkout, completes).await,
            Action::Check => self.check(&place, &checkout, None).await.map(Done::Checked),
            Action::CheckBase(kind) => self
                .check(&place, &checkout, Some(kind))
                .await
                .map(Done::Checked),
            Action::Push => {
                let publishes = !place.config.publish.is_empty() || place.forge_url.is_some();
                let head = Oid::parse(&checkout.change.context("nothing is saved")?.head)?;
                let pushed = self
                    .workspaces
                    .take(Push {
                        place,
                        head,
                        title: checkout.title,
                    })
                    .await?;
                Ok(pushed.map_or(Done::Behind, |head| Done::Pushed { head, publishes }))
            }
            Action::Publish { answer, evidence } => Ok(Done::Published {
                pull_request: self
                    .open_pull_request(&place, &task, &checkout, &answer, &evidence)
                    .await?,
                printed: self
                    .publish(&place, &task, &checkout, &answer, &evidence)
                    .await?,
            }),
        }
    }

    pub(in crate::runner) async fn discard_now(
        &self,
        task: &TaskRef,
        checkout: &Checkout,
    ) -> anyhow::Result<()> {
        let place = self.place_of(task, checkout)?;
        let _alone = self.workspaces.lock_of(&place).lock_owned().await;
        if summary_of(&place).await?.is_some() && !self.workspaces.is_in_use(&place).await? {
            self.workspaces.refresh(&place, None, None).await?;
        }
        Ok(())
    }

    /// Has the place hold a snapshot of the attempt's work. `false` if it never got as far as a branch.
    pub(super) async fn take_snapshot(
        &self,
        place: &Place,
        task: &TaskRef,
        checkout: &Checkout,
    ) -> anyhow::Result<bool> {
        if summary_of(place).await?.is_none() {
            if !checkout.place.is_null() {
                return Ok(false);
            }
            // An earlier release started it.
            self.workspaces
                .refresh(place, Some(Author::of(task)), Some(checkout))
                .await?;
        }
        if !place.in_pod {
            self.workspaces
                .take_inside(place, |worktree| TakeSnapshot {
                    worktree,
                    purpose: Purpose::Saving,
                })
                .await?;
        }
        Ok(true)
    }

    async fn save(
        &self,
        place: Place,
        task: &TaskRef,
        checkout: Checkout,
        completes: bool,
    ) -> anyhow::Result<Done> {
        let pushes = place.config.push.is_some();
        if !self.take_snapshot(&place, task, &checkout).await? {
            return Ok(Done::Saved {
                change: Box::default(),
                conflicts: Vec::new(),
                protected: Vec::new(),
                pushes,
            });
        }
        let fates = self
            .workspaces
            .fates(summary_of(&place).await?.as_ref())
            .await?;
        let save = Save {
            place: place.clone(),
            title: checkout.title,
            completes: completes.then(|| task.id.clone()),
            needs_snapshot: completes && !(place.in_pod && checkout.place.is_null()),
            fates,
        };
        let Saved {
            mut change,
            patch,
            conflicts,
            protected,
        } = match self.workspaces.take(save.clone()).await {
            // The fault may lie in a commit of the worker's, which no later turn could take back.
            Err(error) if git::is_lasting(&error) && !place.in_pod => {
                self.workspaces
                    .take_inside(&place, |worktree| TakeSnapshot {
                        worktree,
                        purpose: Purpose::SavingFiles,
                    })
                    .await?;
                self.workspaces.take(save).await?
            }
            other => other?,
        };
        if let Some(checks) = &mut change.checks {
            checks.command = self.clean(&checks.command);
        }
        if let Some(mut found) = patch {
            let named = change.left_out.drain(..).map(|it| (it.path, it.reason));
            change.left_out = LeftOut::list(found.left_out.drain(..).chain(named));
            let (patch, contents) = on_disk(&place, move |place| read_patch(place, found)).await?;
            self.journal.store(&task.id, contents).await?;
            change.patch = Some(patch);
        }
        Ok(Done::Saved {
            change: change.into(),
            conflicts,
            protected,
            pushes,
        })
    }

    /// Journal format 2 also owed a wrap-up in a shared folder, where onit no longer makes a patch.
    fn end_shared_attempt(&self) -> anyhow::Result<Done> {
        match self.config.git.patch {
            true => Err(WorkError::Failed(
                "its turn began in the served folder, before the upgrade, and its edits are there"
                    .into(),
            )
            .into()),
            false => Ok(Done::Saved {
                change: Box::<Change>::default(),
                conflicts: Vec::new(),
                protected: Vec::new(),
                pushes: false,
            }),
        }
    }

    /// It runs in the config's folder, where no worktree's files are.
    async fn publish(
        &self,
        place: &Place,
        task: &TaskRef,
        checkout: &Checkout,
        answer: &str,
        evidence: &str,
    ) -> anyhow::Result<String> {
        if place.config.publish.is_empty() {
            return Ok(String::new());
        }
        let key = place.agent.key("git.publish");
        let base_branch = summary_of(place).await?.and_then(|it| it.base_branch);
        let program = Program::find(&place.config.publish, &place.config_folder)
            .with_context(|| key.clone())?;
        let program = (program.without_variables(REPOSITORY_VARIABLES))
            .with_variable(
                "ONIT_BRANCH",
                checkout.branch.as_deref().unwrap_or_default(),
            )
            .with_variable("ONIT_BASE_BRANCH", base_branch.unwrap_or_default())
            .with_variable("ONIT_EVIDENCE", evidence)
            .with_variable("ONIT_TITLE", &checkout.title)
            .with_variable("ONIT_TASK_ID", &task.id)
            .with_variable("ONIT_CALLER", &task.caller.handle);
        let ran = self
            .workspaces
            .hosts
            .capture(program, answer.as_bytes(), MAX_PUBLISH_BYTES, pending())
            .await;
        let printed = ran
            .stdout
            .with_context(|| format!("{key} printed too much"))?;
        let detail = format!("{key}: {}. {}", ran.exit, ran.stderr);
        let cause = match ran.exit {
            Exit::Code(0) => return Ok(printed),
            Exit::Code(TRY_AGAIN) => Outage::RemoteDown,
            _ if ran.exit.is_terminated() => Outage::Interrupted,
            Exit::Code(KILLED_IN_A_SHELL) | Exit::Signal(_) | Exit::HostLost => Outage::Interrupted,
            Exit::Shortage(_) => Outage::Shortage,
            Exit::Code(_) | Exit::NotStarted(_) => return Err(WorkError::Failed(detail).into()),
        };
        Err(WorkError::Passing(cause, detail).into())
    }
}

fn read_patch(place: &Place, found: git::PatchFile) -> anyhow::Result<(Patch, Contents)> {
    let (bytes, mut contents) = (fs::read(place.exchange_file())?, Contents::default());
    fs::remove_file(place.exchange_file())?;
    let mut files = json!(found.files);
    let listed = files.to_string();
    if listed.len() > INLINE_BYTES {
        files = contents.add(listed.into_bytes(), Form::Array).into();
    }
    let bytes = (!bytes.is_empty()).then(|| contents.add_file(bytes));
    Ok((
        Patch {
            files,
            bytes,
            is_too_large: found.is_too_large,
        },
        contents,
    ))
}
