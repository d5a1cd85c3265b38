//! Having hosts take the steps with git, one at a time for each conversation.
//!
//! ```text
//! begin ─> create, update ─> the attempt ─> snapshot ─> save ─> check ─> push ─> publish
//! ```

mod check;
mod enter;
mod handover;
mod preview;
mod pull_request;
mod results;
mod sweep;
mod wrap_up;

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    future::pending,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use anyhow::Context;
use onit_actors::{
    journal::Journal,
    lifecycle::Record,
    model::{Checkout, TaskRef},
};
use serde::Deserialize;
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
};

pub use self::{
    check::Checker,
    enter::WorkDir,
    handover::handover_part,
    sweep::{Swept, sweep, sweep_forever},
};
use super::{Runner, Scratch, local::Hosts};
use crate::{
    git::{
        self, Author, Begin, Begun, DataFolder, Fates, Name, Place, Start, Summary, Update,
        Worktree,
        helper::{self, AnyStep, Step},
    },
    process::Program,
    sandbox::{self, Mount, Sandbox},
};

/// Any caller can ask for one, and each costs a few processes.
const PREVIEWS_AT_ONCE: usize = 4;

/// What all agents' worktrees share, through any reload.
pub struct Workspaces {
    hosts: Hosts,
    journal: Journal,
    scratch: Scratch,
    /// One for each worktree that is in use, so that a slow one holds up no other.
    locks: parking_lot::Mutex<HashMap<PathBuf, Weak<Mutex<()>>>>,
    /// Each is locked against any other onit.
    owned: parking_lot::Mutex<BTreeMap<DataFolder, File>>,
    previews: Semaphore,
}

impl Workspaces {
    pub fn new(hosts: Hosts, journal: Journal, scratch: Scratch) -> Self {
        Self {
            hosts,
            journal,
            scratch,
            locks: Default::default(),
            owned: Default::default(),
            previews: Semaphore::new(PREVIEWS_AT_ONCE),
        }
    }

    pub fn own(&self, data: &DataFolder) -> anyhow::Result<()> {
        let (mut owned, folder) = (self.owned.lock(), data.worktrees());
        if !owned.contains_key(data) {
            crate::base::folders::create_private(&folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            let lock = File::open(&folder)?;
            lock.try_lock()
                .with_context(|| format!("another onit uses {}", folder.display()))?;
            // A host that was killed has left its check's.
            let _ = crate::base::folders::remove_all(&data.running_checks());
            owned.insert(data.clone(), lock);
        }
        Ok(())
    }

    fn lock_of(&self, place: &Place) -> Arc<Mutex<()>> {
        self.lock_at(place.worktree().folder)
    }

    fn lock_at(&self, folder: PathBuf) -> Arc<Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks
            .get(&folder)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        locks.insert(folder, Arc::downgrade(&lock));
        lock
    }

    async fn take<S: Step + Into<AnyStep>>(&self, step: S) -> anyhow::Result<S::Output> {
        take_step(&self.hosts, step).await
    }

    /// For a step that reads a worktree, and so may follow a worker's links or run its filters.
    /// `None` if there is no worktree that is ready.
    async fn take_inside<S: Step + Into<AnyStep>>(
        &self,
        place: &Place,
        step: impl FnOnce(Worktree) -> S,
    ) -> anyhow::Result<Option<S::Output>> {
        let scratch = self.scratch.new_path();
        let open = move |place: &Place| {
            let worktree = place.worktree();
            if !worktree.is_ready() {
                return Ok(None);
            } else if !place.is_confined || !sandbox::IS_AVAILABLE {
                return Ok(Some(None));
            }
            let mut sandbox = Sandbox::new(&Default::default(), &place.agent, &place.served)?;
            worktree.add_to(&mut sandbox, Mount::Write);
            sandbox.add(worktree.store.join("shallow"), Mount::Read);
            sandbox.add(&worktree.branch, Mount::Read);
            sandbox.add(&worktree.control, Mount::Write);
            Ok(Some(Some(sandbox.open(&scratch)?)))
        };
        let Some(instance) = on_disk(place, open).await? else {
            return Ok(None);
        };
        let (mut program, input) = helper::command(step(place.worktree()))?;
        if let Some(instance) = &instance {
            program = instance.run_onit(helper::ARGUMENT)?;
        }
        run_helper::<S>(&self.hosts, program, &input)
            .await
            .map(Some)
    }

    /// Asks the journal about the tasks that the branch waits to hear of.
    async fn fates(&self, summary: Option<&Summary>) -> anyhow::Result<Fates> {
        let mut fates = Fates::default();
        let Some(summary) = summary else {
            return Ok(fates);
        };
        if let Some(task) = &summary.offered {
            // One that retention has dropped is over, and most likely as it was about to be.
            fates.is_offer_taken = self
                .journal
                .load_record(task.clone())
                .await?
                .is_none_or(|it| it.is_complete());
        }
        for task in &summary.editors {
            let checkout = self
                .journal
                .load_record(task.clone())
                .await?
                .and_then(|it| it.work.checkout);
            fates.discarded.extend(
                checkout
                    .is_some_and(|it| it.is_discarded)
                    .then(|| task.clone()),
            );
        }
        Ok(fates)
    }

    /// Whether an attempt is at work there, or has yet to be saved or delivered.
    async fn is_in_use(&self, place: &Place) -> anyhow::Result<bool> {
        let name_of = |record: &Record| {
            let own = record
                .work
                .checkout
                .as_ref()
                .and_then(|it| Place::deserialize(&it.place).ok());
            own.map_or_else(
                || {
                    Name::of(
                        &place.served,
                        &record.agent,
                        &record.caller.id,
                        &record.context,
                    )
                },
                |it| it.name,
            )
        };
        Ok(self
            .journal
            .wrapping_up()
            .await?
            .iter()
            .any(|record| name_of(record) == place.name))
    }

    /// Brings the branch, and its worktree if there is one, up to date with no remote.
    async fn refresh(
        &self,
        place: &Place,
        author: Option<Author>,
        checkout: Option<&Checkout>,
    ) -> anyhow::Result<Begun> {
        let begun = self
            .take(Begin {
                place: place.clone(),
                author,
                is_offline: true,
                start: Start::default(),
                fates: self.fates(summary_of(place).await?.as_ref()).await?,
                patch_base: checkout.and_then(|it| git::Oid::parse(it.base.as_ref()?).ok()),
            })
            .await?;
        let plan = begun.plan.clone();
        self.take_inside(place, |worktree| Update { worktree, plan })
            .await?;
        Ok(begun)
    }
}

impl Runner {
    /// Where the task's conversation works by the present config, were that to use worktrees.
    fn place_for(&self, task: &TaskRef) -> anyhow::Result<Place> {
        let place = self
            .place
            .clone()
            .context("there is no home folder; set HOME")?;
        Ok(Place {
            name: Name::of(&place.served, &task.agent, &task.caller.id, &task.context),
            ..place
        })
    }

    /// Where the task's last attempt started. One of journal format 2 has no note of that.
    pub(super) fn place_of(&self, task: &TaskRef, checkout: &Checkout) -> anyhow::Result<Place> {
        match checkout.place.is_null() {
            true => self.place_for(task),
            false => Ok(Place {
                login: self.place.as_ref().and_then(|it| it.login.clone()),
                ..Place::deserialize(&checkout.place)?
            }),
        }
    }
}

/// In a host, so that nothing of a killed onit's is at work when the next one starts.
pub async fn take_step<S: Step + Into<AnyStep>>(
    hosts: &Hosts,
    step: S,
) -> anyhow::Result<S::Output> {
    let mut program = helper::program()?;
    if let Some(login) = step.login() {
        program = git::with_login(program, login).await?;
    }
    let input = serde_json::to_vec(&step.into())?;
    run_helper::<S>(hosts, program, &input).await
}

async fn run_helper<S: Step>(
    hosts: &Hosts,
    program: Program,
    input: &[u8],
) -> anyhow::Result<S::Output> {
    let ran = hosts
        .capture(program, input, helper::MAX_RESULT_BYTES, pending())
        .await;
    spawn_blocking(move || helper::outcome::<S>(ran)).await?
}

async fn summary_of(place: &Place) -> anyhow::Result<Option<Summary>> {
    on_disk(place, Summary::read).await
}

async fn on_disk<T: Send + 'static>(
    place: &Place,
    work: impl FnOnce(&Place) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let place = place.clone();
    spawn_blocking(move || work(&place)).await?
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
