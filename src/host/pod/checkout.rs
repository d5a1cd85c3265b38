//! A pod's worktree. It is made and read by the same steps as one beside onit.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use onit_actors::model::{Preparation, Report, Warning};
use tokio::{task::spawn_blocking, time::timeout};

use super::{BORROWED_FOLDER, PROJECT_FOLDER, workplace::unpack};
use crate::{
    git::{
        Create, Pack, Purpose, TakeSnapshot, Update, Worktree,
        helper::{self},
    },
    host::{
        protocol::{BORROWED_FILE, CheckoutJob, MAX_RETURNED_BYTES},
        turn::Turn,
    },
    process::output_beside,
};

/// A filter may hang.
const TIME_TO_SAVE: Duration = Duration::from_mins(5);

pub async fn prepare(job: &CheckoutJob, scratch: &Path, turn: &Turn) -> anyhow::Result<()> {
    let ((worktree, source), outbox) = (worktree(), &turn.job.outbox);
    unpack_borrowed(scratch).await?;
    if job.setup.is_some() {
        outbox.report(Report::Preparing(Preparation::SettingUp));
    }
    let CheckoutJob { plan, copy, setup } = job.clone();
    let create = Create {
        worktree: worktree.clone(),
        plan: plan.clone(),
        agent: turn.agent.clone(),
        source,
        copy,
        setup,
        in_pod: true,
    };
    if !helper::take(create).await? {
        outbox.report(Report::Warning(Warning::SetupFailed));
    }
    helper::take(Update { worktree, plan }).await.map(drop)
}

pub async fn unpack_borrowed(scratch: &Path) -> anyhow::Result<()> {
    let unpacked = unpack(&scratch.join(BORROWED_FILE), BORROWED_FOLDER.as_ref()).await;
    unpacked.context("cannot unpack the repository in the pod")
}

/// The worker may be running.
pub async fn snapshot() -> anyhow::Result<Vec<u8>> {
    let (worktree, _) = worktree();
    let file = worktree.snapshot_file();
    let (program, input) = helper::command(TakeSnapshot {
        purpose: Purpose::Saving,
        worktree,
    })?;
    let printed = timeout(TIME_TO_SAVE, output_beside(program, &input))
        .await
        .context("git took too long")??;
    helper::result::<TakeSnapshot>(&printed)?;
    let size = fs::metadata(&file).context("the worktree is gone")?.len();
    ensure!(
        size <= MAX_RETURNED_BYTES,
        "it is over {} MiB. Have git ignore what is built",
        MAX_RETURNED_BYTES >> 20
    );
    Ok(
        spawn_blocking(|| fs::read(&file).and_then(|bytes| fs::remove_file(file).map(|()| bytes)))
            .await??,
    )
}

fn worktree() -> (Worktree, PathBuf) {
    Pack::worktree(PROJECT_FOLDER.as_ref(), BORROWED_FOLDER.as_ref())
}
