//! Inkbox as the authority.

mod account;
mod api;
mod directory;
mod open_tasks;
pub mod signature;
mod signing_key;
mod subscription;
mod wire;

use async_trait::async_trait;
use onit_actors::{
    model::{Part, TaskId, TaskView},
    ports::{Authority, AuthorityError, Delivery, Listed, Reply},
};
use serde_json::json;

use self::{api::Api, open_tasks::OpenTasks};
pub use self::{signing_key::SigningKey, subscription::Subscriber};
use crate::{a2a::ids, authority::Config, base::Secret};

pub struct Inkbox {
    api: Api,
    api_key: Option<Secret>,
    allowed_callers: Option<Vec<String>>,
    open_tasks: OpenTasks,
}

impl Inkbox {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self {
            api: Api::new(config)?,
            api_key: config.api_key.clone(),
            allowed_callers: config.allowed_callers.clone(),
            open_tasks: OpenTasks::default(),
        })
    }

    fn bars(&self, handle: &str) -> bool {
        let names = |allowed: &String| allowed.trim_start_matches('@').eq_ignore_ascii_case(handle);
        let allowed = self.allowed_callers.as_ref();
        allowed.is_some_and(|allowed| !allowed.iter().any(names))
    }

    /// `None` only with proof that the task is gone, since that ends its turn for good. A proxy or
    /// a lagging replica can answer 404 too.
    async fn task(&self, id: &TaskId) -> Result<Option<wire::Task>, AuthorityError> {
        if ids::check_for_url(id.as_str(), "a task's id").is_err() {
            return Ok(None);
        }
        for _ in 0..2 {
            match self.api.task::<wire::Task>(id).await {
                Ok(task) if task.id == *id => return Ok(Some(task)),
                Err(failed) if !failed.says_missing() => return Err(failed.into()),
                _ => {}
            }
        }
        if self.open_tasks.contains(&self.api, id).await? {
            return Err(AuthorityError::new(
                "Inkbox lists the task, and does not find it",
            ));
        }
        Ok(None)
    }

    /// Pages through a truncated history. That takes time, and a state is of use only with the
    /// history that it belongs to, so the state is read again afterwards.
    async fn with_whole_history(
        &self,
        mut task: wire::Task,
    ) -> Result<Option<wire::Task>, AuthorityError> {
        for _ in 0..3 {
            let mut messages = self
                .api
                .list("messages", &[("task_id", task.id.as_str())])
                .await?;
            messages.reverse();
            let Some(again) = self.task(&task.id).await? else {
                return Ok(None);
            };
            if again.state == task.state {
                task.messages = Some(messages);
                return Ok(Some(task));
            }
            task = again;
        }
        Err(AuthorityError::new(
            "the task kept changing while its history was read",
        ))
    }
}

#[async_trait]
impl Authority for Inkbox {
    async fn read(&self, id: &TaskId) -> Result<Option<TaskView>, AuthorityError> {
        let task = match self.task(id).await? {
            Some(task) if task.history_truncated == Some(true) || task.messages.is_none() => {
                self.with_whole_history(task).await?
            }
            whole => whole,
        };
        Ok(task.map(TaskView::from).map(|view| TaskView {
            is_barred: self.bars(&view.caller.handle),
            ..view
        }))
    }

    async fn list_active(&self) -> Result<Vec<Listed>, AuthorityError> {
        // In this order, a task that moves on between the two lists is in both, not in neither.
        let mut tasks: Vec<wire::ListedTask> =
            self.api.list("tasks", &[("state", "submitted")]).await?;
        tasks.extend(self.api.list("tasks", &[("state", "working")]).await?);
        let listed = tasks.into_iter().map(|task| Listed {
            created_at: task.created_at.unwrap_or_default(),
            task: task.id,
            context: task.context_id.unwrap_or_default(),
        });
        Ok(listed.collect())
    }

    async fn reply(&self, reply: &Reply) -> Delivery {
        let text = Part::from_text(&reply.text);
        let attached = reply.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let parts: Vec<&Part> = [&text].into_iter().chain(attached).collect();
        let intent = reply
            .intent
            .map_or(json!("progress"), |intent| json!(intent));
        let body = json!({"intent": intent, "parts": parts});
        let Err(failed) = self.api.reply(&reply.task, &body).await else {
            return Delivery::Delivered;
        };
        match failed.status.map(|status| status.as_u16()) {
            Some(400 | 413 | 422) => Delivery::Refused(failed.error.cause),
            Some(409) if failed.error.retry_after.is_none() => {
                log::info!(
                    "task {:?}: a reply was not taken: {}",
                    reply.task,
                    failed.error
                );
                Delivery::Stopped
            }
            _ => Delivery::Unknown(failed.error),
        }
    }
}
