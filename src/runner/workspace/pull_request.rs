//! What a conversation's checkout has to do with its pull request.

use std::time::Duration;

use anyhow::Context;
use onit_actors::model::{Checkout, TaskRef};
use tokio::time::timeout;

use super::summary_of;
use crate::{
    forge::Delivered,
    git::{Compare, Compared, Place},
    runner::Runner,
};

const TIME_TO_COMPARE: Duration = Duration::from_mins(2);

impl Runner {
    /// Its URL, or `None` with no forge.
    pub(super) async fn open_pull_request(
        &self,
        place: &Place,
        task: &TaskRef,
        checkout: &Checkout,
        answer: &str,
        evidence: &str,
    ) -> anyhow::Result<Option<String>> {
        let Some(forge) = self
            .forge
            .as_ref()
            .filter(|it| place.forge_url == Some(it.config.git_url()))
        else {
            return Ok(None);
        };
        let (branch, base) = (
            checkout.branch.as_deref().unwrap_or_default(),
            summary_of(place).await?.and_then(|it| it.base_branch),
        );
        let change = Delivered {
            task,
            branch,
            base,
            title: &checkout.title,
            answer,
            evidence,
        };
        forge.publish(&self.journal, change).await.map(Some)
    }

    /// The base's name and the files in which the remote's branch conflicts with it, if `base` is that and it does.
    pub async fn conflicts(
        &self,
        task: &TaskRef,
        base: &str,
        branch: &str,
    ) -> anyhow::Result<Option<(String, Vec<String>)>> {
        let name = self.place_for(task)?.config.base.unwrap_or_default();
        let Compared { conflicts, .. } = self.compare(task, branch, Some(base)).await?;
        Ok((!conflicts.is_empty()).then_some((name, conflicts)))
    }

    /// Whether the remote's branch is known to stand at this commit.
    pub async fn is_head(&self, task: &TaskRef, branch: &str, commit: &str) -> bool {
        let compared = self.compare(task, branch, None).await;
        compared
            .inspect_err(|error| log::warn!("cannot fetch {branch}: {error:#}"))
            .is_ok_and(|it| *it.head == *commit)
    }

    async fn compare(
        &self,
        task: &TaskRef,
        branch: &str,
        with: Option<&str>,
    ) -> anyhow::Result<Compared> {
        let place = self.place_for(task)?;
        let _alone = self
            .workspaces
            .lock_of(&place)
            .try_lock_owned()
            .context("its checkout is in use")?;
        let compare = self.workspaces.take(Compare {
            place,
            branch: branch.into(),
            with: with.map(Into::into),
        });
        timeout(TIME_TO_COMPARE, compare)
            .await
            .context("git did not answer in time")?
    }
}
