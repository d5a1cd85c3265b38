//! Inkbox as the authority.

mod account;
mod api;
mod directory;
mod open_tasks;
mod port;
pub mod signature;
mod signing_key;
mod subscription;
mod wire;

use onit_actors::model::{PortError, TaskId};

use self::{api::Api, open_tasks::OpenTasks};
pub use self::{port::InkboxAuthority, signing_key::SigningKey, subscription::Subscriber};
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

    async fn whole_task(&self, id: &TaskId) -> Result<Option<wire::Task>, PortError> {
        match self.task(id).await? {
            Some(task) if task.history_truncated == Some(true) || task.messages.is_none() => {
                self.with_whole_history(task).await
            }
            whole => Ok(whole),
        }
    }

    /// `None` only with proof that the task is gone, since that ends its turn for good. A proxy or
    /// a lagging replica can answer 404 too.
    async fn task(&self, id: &TaskId) -> Result<Option<wire::Task>, PortError> {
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
            return Err(PortError::new(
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
    ) -> Result<Option<wire::Task>, PortError> {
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
        Err(PortError::new(
            "the task kept changing while its history was read",
        ))
    }
}
