//! Opening a conversation's pull request, once.

use onit_actors::{
    journal::Journal,
    model::{Outage, TaskRef, WorkError},
};

use super::{
    Error, Forge,
    model::{NewPullRequest, PullRequest},
    store::{Conversation, Pull, Store},
    text::{inert, inert_line, marker},
};

const MARKED_AS: &str = "pull-request";

/// A change whose branch has just been pushed.
pub struct Delivered<'d> {
    pub task: &'d TaskRef,
    pub branch: &'d str,
    /// `None` for the default branch.
    pub base: Option<String>,
    pub title: &'d str,
    pub answer: &'d str,
    pub evidence: &'d str,
}

impl Forge {
    /// Gives its URL. One that is open already keeps its text, which people may have edited.
    pub async fn publish(
        &self,
        journal: &Journal,
        change: Delivered<'_>,
    ) -> anyhow::Result<String> {
        let (store, task) = (Store::new(journal, self), change.task);
        let conversation = Conversation {
            caller: task.caller.id.clone(),
            context: task.context.clone(),
        };
        if let Some(own) = store
            .open_pulls()
            .await?
            .into_iter()
            .find(|it| it.conversation == conversation)
        {
            return match self
                .api
                .pull_request(own.number)
                .await
                .map_err(failure)?
                .is_open()
            {
                true => Ok(own.url),
                // The next poll cancels the task.
                false => Err(WorkError::Passing(
                    Outage::Interrupted,
                    format!("{} has just been closed", own.url),
                )
                .into()),
            };
        }
        let pull = match self
            .api
            .find_pull_request(change.branch)
            .await
            .map_err(failure)?
        {
            Some(found) => found,
            None => self.open(&store, &conversation, &change).await?,
        };
        let is_own = pull.user.is(&self.api.own_login().await.map_err(failure)?)
            && pull.body.starts_with(marker(MARKED_AS).trim_end());
        if is_own && store.pull(pull.number).await?.is_none() {
            let (url, agent, person) = (
                pull.html_url.clone(),
                self.agent.clone(),
                task.caller.handle.clone(),
            );
            store
                .save_pull(&Pull {
                    number: pull.number,
                    url,
                    agent,
                    conversation,
                    person,
                    head: pull.head.sha,
                    ..Pull::default()
                })
                .await?;
        }
        Ok(pull.html_url)
    }

    async fn open(
        &self,
        store: &Store,
        conversation: &Conversation,
        change: &Delivered<'_>,
    ) -> anyhow::Result<PullRequest> {
        let requests = store.requests_in(conversation).await?;
        let base = match requests
            .iter()
            .find_map(|it| it.base.clone())
            .or(change.base.clone())
        {
            Some(base) => base,
            None => self.api.default_branch().await.map_err(failure)?,
        };
        let closes = requests
            .iter()
            .find_map(|it| it.closes)
            .map(|issue| format!("Closes #{issue}. "))
            .unwrap_or_default();
        // The evidence comes first, where no open fence of the answer's can take it in.
        let words = format!(
            "Asked for by {}.\n\n{}\n\n---\n\n{}",
            change.task.caller.handle, change.evidence, change.answer
        );
        let new = NewPullRequest {
            head: change.branch,
            base: &base,
            title: &inert_line(change.title),
            body: &[marker(MARKED_AS), closes, inert(&words)].concat(),
            is_draft: self.config.draft,
        };
        match self.api.open_pull_request(new).await {
            // One whose answer was lost may have arrived since the search.
            Err(refusal @ Error::Refused(409 | 422, _)) => Ok(self
                .api
                .find_pull_request(change.branch)
                .await
                .map_err(failure)?
                .ok_or(WorkError::Failed(refusal.to_string()))?),
            opened => Ok(opened.map_err(failure)?),
        }
    }
}

/// A refusal may be of a token that has lost its rights.
fn failure(error: Error) -> WorkError {
    WorkError::Passing(Outage::RemoteDown, error.to_string())
}
