//! Removing idle worktrees, and the branches that are done with.

use std::{collections::BTreeSet, fmt, fs, path::Path, sync::Arc, time::Duration};

use onit_actors::model::TaskRef;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{Workspaces, exists, on_disk, summary_of};
use crate::{
    git::{Collect, Fates, Oid, Place, Purpose, Remove, Save, Survey, TakeSnapshot, Tidy},
    runner::Runner,
};

const LONGEST_INTERVAL: Duration = Duration::from_hours(1);

/// One thing that a sweep has looked at.
#[derive(Serialize, Deserialize)]
pub struct Swept {
    pub kind: Kind,
    /// A folder, or a branch.
    pub name: String,
    /// Why it stays. `None` if it is gone, or would be.
    pub kept: Option<String>,
    /// It is idle, so only a person can free it.
    #[serde(skip)]
    is_stuck: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Worktree,
    Branch,
    Leftovers,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Worktree => "worktree",
            Self::Branch => "branch",
            Self::Leftovers => "leftovers",
        })
    }
}

/// One agent's data folder, while it is swept.
struct Sweep<'s> {
    workspaces: &'s Workspaces,
    /// Its name stands for no conversation.
    place: Place,
    /// No agent of the config works there, and another onit's may.
    is_orphaned: bool,
    idle_limit: Duration,
    retention: Option<Duration>,
    is_dry_run: bool,
    /// Set by the first conversation that needs it.
    base: Option<Option<Oid>>,
    found: Vec<Swept>,
}

pub async fn sweep_forever(runners: Vec<Arc<Runner>>) {
    let limits = runners
        .iter()
        .filter(|it| it.config.has_worktrees())
        .map(|it| it.config.worktree_idle_seconds.0);
    let (interval, mut told) = (
        limits.fold(LONGEST_INTERVAL, Duration::min),
        BTreeSet::new(),
    );
    loop {
        for Swept {
            name,
            kept,
            is_stuck,
            ..
        } in sweep(&runners, false).await
        {
            if let Some(reason) = kept.filter(|_| is_stuck && told.insert(name.clone())) {
                log::warn!("keeping {name}: {reason}");
            }
        }
        sleep(interval).await;
    }
}

/// Also sweeps the folders of agents that were renamed or removed, or no longer use worktrees.
pub async fn sweep(runners: &[Arc<Runner>], is_dry_run: bool) -> Vec<Swept> {
    let own = runners
        .iter()
        .filter_map(|runner| Some((runner, runner.place.clone()?)));
    let mut all: Vec<_> = own
        .clone()
        .filter(|(runner, _)| runner.config.has_worktrees())
        .map(|(runner, place)| (runner, place, false))
        .collect();
    for (runner, place) in own {
        for (agent, data) in on_disk(&place, |it| Ok(it.data.with_siblings()))
            .await
            .unwrap_or_default()
        {
            if !all.iter().any(|(_, known, _)| known.data == data) {
                all.push((
                    runner,
                    Place {
                        agent,
                        data,
                        ..place.clone()
                    },
                    true,
                ));
            }
        }
    }
    let mut found = Vec::new();
    for (runner, place, is_orphaned) in all {
        let (workspaces, idle_limit, retention) = (
            &*runner.workspaces,
            runner.config.worktree_idle_seconds.0,
            runner.retention,
        );
        let sweep = Sweep {
            workspaces,
            place,
            is_orphaned,
            idle_limit,
            retention,
            is_dry_run,
            base: None,
            found: Vec::new(),
        };
        found.extend(sweep.run().await);
    }
    found
}

impl Runner {
    /// Sweeps the task's conversation now, however lately it was used. `false` while it is in use.
    pub async fn release(&self, task: &TaskRef) -> bool {
        let Ok(place) = self.place_for(task) else {
            return true;
        };
        if self.workspaces.lock_of(&place).try_lock().is_err()
            || self.workspaces.is_in_use(&place).await.unwrap_or(true)
        {
            return false;
        }
        let (workspaces, shared) = (
            &*self.workspaces,
            self.place.clone().unwrap_or(place.clone()),
        );
        let mut sweep = Sweep {
            workspaces,
            place: shared,
            is_orphaned: false,
            idle_limit: Duration::ZERO,
            retention: self.retention,
            is_dry_run: false,
            base: None,
            found: Vec::new(),
        };
        if let Err(error) = sweep.sweep_conversation(place).await {
            log::warn!("cannot free a worktree now: {error:#}");
        }
        true
    }
}

impl Sweep<'_> {
    async fn run(mut self) -> Vec<Swept> {
        for name in on_disk(&self.place, |it| Ok(it.data.names()))
            .await
            .unwrap_or_default()
        {
            let place = Place {
                name,
                ..self.place.clone()
            };
            if let Err(error) = self.sweep_conversation(place.clone()).await {
                self.note(
                    Kind::Worktree,
                    &place.worktree().folder,
                    Some(format!("{error:#}")),
                    true,
                );
            }
        }
        let leftovers = self.place.data.leftovers();
        if !self.is_orphaned && exists(&leftovers) {
            let _ = self.tidy().await;
        }
        for entry in fs::read_dir(leftovers).into_iter().flatten().flatten() {
            self.note(
                Kind::Leftovers,
                &entry.path(),
                Some("no commit has these files".into()),
                false,
            );
        }
        self.found
    }

    async fn sweep_conversation(&mut self, mut place: Place) -> anyhow::Result<()> {
        let (folder, lock) = (
            place.worktree().folder,
            self.workspaces.lock_of(&place).try_lock_owned(),
        );
        let summary = summary_of(&place).await?;
        if self.is_orphaned {
            // Only its own journal knows whether it is in use.
            match &summary {
                Some(summary) if summary.place.old_notes == place.old_notes => {
                    (place.config, place.is_confined) =
                        (summary.place.config.clone(), summary.place.is_confined)
                }
                None if on_disk(&place, |it| Ok(it.has_old_notes())).await? => {}
                _ => return Ok(()),
            }
        }
        let has_worktree = exists(&folder) || exists(&folder.with_extension("disposable"));
        let touched = || {
            fs::metadata(&folder)
                .and_then(|it| it.modified())
                .ok()?
                .elapsed()
                .ok()
        };
        let idle_for = summary
            .as_ref()
            .map(|it| it.idle_for)
            .or_else(touched)
            .unwrap_or(Duration::MAX);
        if idle_for < self.idle_limit || lock.is_err() || self.workspaces.is_in_use(&place).await? {
            let key = place.agent.key("worktree_idle_seconds");
            let reason = Some(format!("it has been in use within {key}"));
            match has_worktree {
                true => self.note(Kind::Worktree, &folder, reason, false),
                false => self.note(Kind::Branch, place.name.branch().as_ref(), reason, false),
            }
            return Ok(());
        }
        if has_worktree {
            let kept = self.remove_worktree(&place).await?;
            let stays = kept.is_some();
            self.note(Kind::Worktree, &folder, kept, true);
            if stays {
                return Ok(());
            }
        }
        let collect = Collect {
            place: place.clone(),
            fates: self
                .workspaces
                .fates(summary_of(&place).await?.as_ref())
                .await?,
            base: self.tidy().await?,
            is_expired: self.retention.is_some_and(|kept| idle_for > kept),
            is_dry_run: self.is_dry_run,
        };
        let kept = self.workspaces.take(collect).await?;
        self.note(Kind::Branch, place.name.branch().as_ref(), kept, false);
        Ok(())
    }

    /// Whatever was done in it by hand is saved first. Gives the reason if it stays.
    async fn remove_worktree(&self, place: &Place) -> anyhow::Result<Option<String>> {
        let workspaces = self.workspaces;
        let survey = async |saved| {
            workspaces
                .take_inside(place, |worktree| Survey { worktree, saved })
                .await
        };
        let kept = survey(None).await?.and_then(Result::err);
        if kept.is_some() || self.is_dry_run {
            return Ok(kept);
        }
        let mut place = place.clone();
        place.config.patch = false;
        workspaces.refresh(&place, None, None).await?;
        workspaces
            .take_inside(&place, |worktree| TakeSnapshot {
                worktree,
                purpose: Purpose::Saving,
            })
            .await?;
        let (worktree, title) = (
            place.worktree(),
            "Save the work of an idle conversation".into(),
        );
        let saved = workspaces
            .take(Save {
                place,
                title,
                completes: None,
                needs_snapshot: false,
                fates: Fates::default(),
            })
            .await?;
        if !saved.conflicts.is_empty() {
            return Ok(Some("a merge is unfinished".into()));
        }
        match survey(Some(Oid::parse(&saved.change.head)?))
            .await?
            .unwrap_or(Ok(Vec::new()))
        {
            Ok(unsaved) => workspaces
                .take(Remove { worktree, unsaved })
                .await
                .map(|()| None),
            Err(reason) => Ok(Some(reason)),
        }
    }

    async fn tidy(&mut self) -> anyhow::Result<Option<Oid>> {
        if self.base.is_none() {
            self.base = Some(
                self.workspaces
                    .take(Tidy {
                        place: self.place.clone(),
                        is_dry_run: self.is_dry_run,
                    })
                    .await?,
            );
        }
        Ok(self.base.clone().flatten())
    }

    fn note(&mut self, kind: Kind, name: &Path, kept: Option<String>, is_stuck: bool) {
        self.found.push(Swept {
            kind,
            name: name.display().to_string(),
            kept,
            is_stuck,
        });
    }
}
