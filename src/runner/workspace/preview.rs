//! Showing a task's change so far.

use std::time::Duration;

use anyhow::{Context, ensure};
use onit_actors::model::TaskId;
use tokio::time::timeout;

use super::{on_disk, summary_of};
use crate::{
    git::{Diff, Oid, Place, Preview, Purpose, TakeSnapshot},
    runner::Runner,
};

/// A filter of the worker's may hang, and the turn cannot be saved meanwhile.
const TIME_TO_LOOK: Duration = Duration::from_mins(1);
/// The worker may delete a file just as git reads it.
const TRIES: usize = 3;

impl Runner {
    /// What its patch would hold if its turn ended now. An error may name onit's own paths.
    pub async fn diff(&self, id: &TaskId) -> anyhow::Result<Diff> {
        let looked = timeout(TIME_TO_LOOK, self.look(id))
            .await
            .context("its checkout is busy")?;
        looked.map_err(|error| anyhow::anyhow!(self.clean(&format!("{error:#}"))))
    }

    async fn look(&self, id: &TaskId) -> anyhow::Result<Diff> {
        let record = self.journal.load_record(id.clone()).await?;
        let is_yet_to_save = record.as_ref().is_some_and(|it| it.owes_wrap_up());
        let Some((task, checkout)) = record.and_then(|it| Some((it.task(id), it.work.checkout?)))
        else {
            return Ok(Diff::default());
        };
        let place = self.place_of(&task, &checkout)?;
        if summary_of(&place)
            .await?
            .is_some_and(|it| it.at_work.as_ref() == Some(id))
            && let Some(diff) = self.look_at_open_turn(&place).await?
        {
            return Ok(diff);
        }
        ensure!(
            is_yet_to_save || checkout.change.is_some(),
            "its work could not be saved, or an earlier release saved it. Its branch has what there is"
        );
        let Some(change) = checkout.change.filter(|it| it.base != it.head) else {
            return Ok(Diff::default());
        };
        let (base, head) = (Oid::parse(&change.base)?, Oid::parse(&change.head)?);
        let _permit = self.workspaces.previews.acquire().await?;
        self.workspaces
            .take(Preview::Saved(place, base, head))
            .await
    }

    /// `None` while its worktree is being made.
    async fn look_at_open_turn(&self, place: &Place) -> anyhow::Result<Option<Diff>> {
        let workspaces = &self.workspaces;
        if !place.in_pod && !on_disk(place, |it| Ok(it.worktree().is_ready())).await? {
            return Ok(None);
        }
        let _alone = workspaces.lock_of(place).lock_owned().await;
        // Only now, so that looks at one slow checkout hold up no other.
        let _permit = workspaces.previews.acquire().await?;
        if place.in_pod {
            let diff = workspaces
                .take(Preview::OpenTurn(place.clone(), place.snapshot_file()))
                .await?;
            let note = "Its turn runs in a pod, which sends its work only as it delegates or ends.";
            return Ok(Some(Diff {
                note: diff.note.or(Some(note.into())),
                ..diff
            }));
        }
        for tries_left in (0..TRIES).rev() {
            let purpose = Purpose::Preview;
            match workspaces
                .take_inside(place, |worktree| TakeSnapshot { worktree, purpose })
                .await
            {
                Ok(_) => break,
                Err(error) if tries_left == 0 => return Err(error),
                Err(_) => {}
            }
        }
        let preview = Preview::OpenTurn(place.clone(), place.worktree().preview_file());
        workspaces.take(preview).await.map(Some)
    }
}
