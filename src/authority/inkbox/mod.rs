//! Inkbox as the authority.

mod account;
mod api;
mod directory;
pub mod signature;
mod signing_key;
mod subscription;
mod wire;

use async_trait::async_trait;
use onit_actors::{
    model::{Part, TaskId, TaskView},
    ports::{Authority, AuthorityError, Delivery, Listed, Reply},
};
use reqwest::StatusCode;
use serde_json::json;

use self::api::{Api, CallError};
pub use self::{signing_key::SigningKey, subscription::Subscriber};
use crate::config::{self, Secret};

pub struct Inkbox {
    api: Api,
    api_key: Option<Secret>,
    allowed_callers: Option<Vec<String>>,
}

impl Inkbox {
    pub fn new(config: &config::Authority) -> anyhow::Result<Self> {
        Ok(Self {
            api: Api::new(config)?,
            api_key: config.api_key.clone(),
            allowed_callers: config.allowed_callers.clone(),
        })
    }

    fn bars(&self, handle: &str) -> bool {
        let names = |allowed: &String| allowed.trim_start_matches('@').eq_ignore_ascii_case(handle);
        let allowed = self.allowed_callers.as_ref();
        allowed.is_some_and(|allowed| !allowed.iter().any(names))
    }

    async fn task(&self, id: &TaskId) -> Result<Option<wire::Task>, AuthorityError> {
        // In a URL these are steps along the path, and cannot be escaped.
        if matches!(id.as_str(), "." | "..") {
            return Ok(None);
        }
        match self
            .api
            .get::<wire::Task>(&["tasks", id.as_str()], &[])
            .await
        {
            Ok(task) => Ok(Some(task).filter(|task| task.id == *id)),
            // 422 is the answer to an id that is not even well formed.
            Err(CallError {
                status: Some(StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY),
                ..
            }) => Ok(None),
            Err(failed) => Err(failed.into()),
        }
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
                .list("messages", ("task_id", task.id.as_str()))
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
            self.api.list("tasks", ("state", "submitted")).await?;
        tasks.extend(self.api.list("tasks", ("state", "working")).await?);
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
        let Err(failed) = self
            .api
            .post(&["tasks", reply.task.as_str(), "reply"], &body)
            .await
        else {
            return Delivery::Delivered;
        };
        match failed.status.map(|status| status.as_u16()) {
            Some(400 | 413 | 422) => Delivery::Refused(failed.error.cause),
            Some(404 | 409 | 410) if failed.error.retry_after.is_none() => Delivery::Stopped,
            _ => Delivery::Unknown(failed.error),
        }
    }
}
