//! Getting a turn's place ready.

use std::path::{Path, PathBuf};

use anyhow::Context;
use onit_actors::{
    content::Text,
    journal::ContentReader,
    model::{
        Checkout, Message, Part, Preparation, Report, TaskRef, Turn, Warning, WorkError, WorkerCall,
    },
    ports::TurnLink,
};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{handover::Commits, on_disk, summary_of};
use crate::git::Hooks;
use crate::{
    a2a::start::{self, Asked},
    agents::{PLACEHOLDERS, Setup},
    git::{self, Author, Begin, Begun, Create, Directory, Oid, Pack, Place, Plan, Start, Update},
    host::protocol::CheckoutJob,
    runner::{Runner, prompt},
};

const NO_WORKTREES: &str = "This agent works in a shared folder, so a task cannot say where to start from, or where to push.";

/// Where an attempt works.
#[derive(Default)]
pub struct WorkDir {
    /// On this machine. A pod has its own.
    pub directory: PathBuf,
    /// `None` in a shared folder.
    pub place: Option<Place>,
    /// For a pod, whose archive is in the place's exchange file.
    pub for_pod: Option<CheckoutJob>,
    pub inherited_base: Option<String>,
    /// What an agent is told of its checkout.
    pub briefing: String,
    /// What stands in the way of delivering the work.
    pub feedback: Option<String>,
    /// Those that the checkout has for Claude Code are not safe to load.
    pub ignores_settings: bool,
}

impl Runner {
    /// Takes a caller's bundle out of the turn's messages.
    pub(in crate::runner) async fn enter(
        &self,
        turn: &mut Turn,
        link: &TurnLink,
    ) -> anyhow::Result<WorkDir> {
        let mut work_dir = self.make_work_dir(turn, link).await?;
        work_dir.ignores_settings |= self.has_risky_settings(&work_dir.directory).await?;
        if work_dir.ignores_settings {
            work_dir.briefing += prompt::SETTINGS_IGNORED;
            link.report(None, Report::Warning(Warning::SettingsIgnored))
                .await;
        }
        Ok(work_dir)
    }

    /// Whether a task could get at the login through the settings in this folder.
    pub(in crate::runner) async fn has_risky_settings(
        &self,
        directory: &Path,
    ) -> anyhow::Result<bool> {
        let Some(agent) = self.agent().filter(|it| it.is_limited_claude()).cloned() else {
            return Ok(false);
        };
        let directory = directory.to_owned();
        Ok(spawn_blocking(move || agent.risk_of_settings_in(&directory).is_some()).await?)
    }

    async fn make_work_dir(&self, turn: &mut Turn, link: &TurnLink) -> anyhow::Result<WorkDir> {
        let (asked, bundle) = self.asked_start(&mut turn.messages).await?;
        let handed = Commits::in_messages(&turn.messages, &turn.task.caller);
        let mut checkout = link.assignment().checkout.clone().unwrap_or_default();
        checkout.inherited_base = handed
            .as_ref()
            .map(|it| it.base.to_string())
            .or(checkout.inherited_base);
        let mut work_dir = WorkDir {
            directory: self.directory.clone(),
            inherited_base: checkout.inherited_base.clone(),
            ..WorkDir::default()
        };
        if !self.config.has_worktrees() {
            return match asked.from.or(asked.branch) {
                Some(_) => Err(WorkError::Refused(NO_WORKTREES.into()).into()),
                None => Ok(work_dir),
            };
        }
        let place = self.place_for(&turn.task)?;
        let _alone = self.workspaces.lock_of(&place).lock_owned().await;
        let summary = summary_of(&place).await?;
        let patch_base = checkout.base.as_ref().and_then(|it| Oid::parse(it).ok());
        let branch = summary
            .as_ref()
            .map(|it| it.branch.clone())
            .or(asked.branch.clone());
        link.call(WorkerCall::CheckOut(Checkout {
            title: title(&checkout, asked.title.as_deref(), &turn.messages),
            branch: Some(branch.unwrap_or(place.name.branch())),
            place: json!(place),
            ..checkout
        }))
        .await?;

        if place.config.base.is_some() {
            link.report(None, Report::Preparing(Preparation::Fetching))
                .await;
        }
        if let Some(bundle) = bundle {
            self.write_bundle(bundle, &place).await?;
        }
        let begin = Begin {
            place: place.clone(),
            author: Some(Author::of(&turn.task)),
            is_offline: false,
            start: Start {
                asked,
                handover: handed.map(|it| it.head).filter(|_| turn.number == 1),
            },
            fates: self.workspaces.fates(summary.as_ref()).await?,
            patch_base,
        };
        let begun = self.workspaces.take(begin).await?;
        work_dir.briefing = prompt::briefing(&begun, place.config.protected());
        work_dir.feedback = turn.feedback.clone().or(prompt::conflicts(&begun));
        let Begun {
            mut plan,
            changes_settings,
            ..
        } = begun;
        if self.agent().is_some_and(Setup::is_limited_claude) {
            plan.rules.placeholders = PLACEHOLDERS.map(Into::into).into();
            work_dir.ignores_settings = changes_settings;
        }
        if place.in_pod {
            self.workspaces
                .take(Pack {
                    place: place.clone(),
                    hooks: Hooks::default(),
                })
                .await?;
            let setup = self
                .launcher
                .pods
                .as_ref()
                .and_then(|pods| pods.setup.clone());
            work_dir.for_pod = Some(CheckoutJob {
                plan,
                copy: place.config.copy.clone(),
                setup,
            });
        } else {
            work_dir.directory = self
                .make_ready(&place, plan, Some(link))
                .await
                .context("cannot prepare a worktree")?;
        }
        Ok(WorkDir {
            place: Some(place),
            ..work_dir
        })
    }

    /// Has the conversation's worktree stand as its next turn would find it, unless it is in use.
    /// Says whether its settings are known to be the operator's.
    pub(in crate::runner) async fn restore(
        &self,
        task: &TaskRef,
        checkout: &Checkout,
    ) -> anyhow::Result<bool> {
        let place = self.place_of(task, checkout)?;
        let Ok(_alone) = self.workspaces.lock_of(&place).try_lock_owned() else {
            return Ok(false);
        };
        if self.workspaces.is_in_use(&place).await? {
            return Ok(false);
        }
        let begun = self.workspaces.refresh(&place, None, None).await?;
        self.make_ready(&place, begun.plan, None).await?;
        Ok(!begun.changes_settings)
    }

    async fn make_ready(
        &self,
        place: &Place,
        plan: Plan,
        link: Option<&TurnLink>,
    ) -> anyhow::Result<PathBuf> {
        let (worktree, config) = (place.worktree(), &place.config);
        if !on_disk(place, |it| Ok(it.worktree().is_ready())).await? {
            let steps = [
                (Preparation::Copying, config.copy.is_empty()),
                (Preparation::SettingUp, config.setup.is_empty()),
            ];
            for (link, (step, _)) in link
                .iter()
                .cycle()
                .zip(steps.into_iter().filter(|(_, is_unset)| !is_unset))
            {
                link.report(None, Report::Preparing(step)).await;
            }
            for path in config
                .copy
                .iter()
                .map(|it| place.served.join(it))
                .filter(|it| !it.exists())
            {
                log::warn!(
                    "{}: there is no {}",
                    place.agent.key("git.copy"),
                    path.display()
                );
            }
            let setup = self.config.setup_of(place);
            let (agent, source, copy) = (
                place.agent.clone(),
                place.served.clone(),
                config.copy.clone(),
            );
            self.workspaces
                .take(Create {
                    worktree,
                    plan: plan.clone(),
                    agent,
                    source,
                    copy,
                    setup,
                    in_pod: false,
                })
                .await?;
        }
        let updated = self
            .workspaces
            .take_inside(place, |worktree| Update { worktree, plan })
            .await?;
        let Directory(directory) = updated.context("the worktree is gone")?;
        Ok(directory)
    }

    /// What the first message that says where to start says, and the bundle that came with it.
    async fn asked_start(&self, messages: &mut [Message]) -> anyhow::Result<(Asked, Option<Text>)> {
        let mut found = None;
        for message in messages {
            let bundle = message
                .parts
                .iter()
                .position(start::is_bundle)
                .map(|index| message.parts.remove(index));
            let Some(metadata) = message.metadata.take().filter(|_| found.is_none()) else {
                continue;
            };
            let json = self
                .journal
                .read(move |db| ContentReader(db).json(&Value::Object(metadata)))
                .await?;
            let asked = Asked::in_json(&json).map_err(WorkError::Refused)?;
            let bundle = bundle.and_then(|part| {
                if let Part::File(bytes, _) = part {
                    Some(bytes)
                } else {
                    None
                }
            });
            found = (asked != Asked::default()).then_some((asked, bundle));
        }
        Ok(found.unwrap_or_default())
    }

    async fn write_bundle(&self, bundle: Text, place: &Place) -> anyhow::Result<()> {
        let encoded = self
            .journal
            .read(move |db| ContentReader(db).text(&bundle))
            .await?;
        on_disk(place, move |place| {
            let (file, bytes) = (
                place.exchange_file(),
                onit_actors::content::decode_base64(&encoded),
            );
            crate::base::folders::create_private(file.parent().unwrap_or(&file))?;
            Ok(std::fs::write(file, bytes.unwrap_or_default())?)
        })
        .await
    }
}

/// The task's own so far, or the one that it asks for, or else the first line of its request.
fn title(checkout: &Checkout, asked: Option<&str>, messages: &[Message]) -> String {
    let texts = messages
        .iter()
        .flat_map(|message| &message.parts)
        .filter_map(Part::text)
        .map(Text::start);
    let title = [checkout.title.as_str()]
        .into_iter()
        .chain(asked)
        .chain(texts)
        .find_map(git::title_of);
    title.unwrap_or("Save the work of a task".into())
}
