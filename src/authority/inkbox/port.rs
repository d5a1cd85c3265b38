//! The `Authority` port over Inkbox. Large content passes through the journal both ways.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use onit_actors::{
    content::Document,
    journal::Journal,
    model::{Delivery, Listed, Message, Part, PortError, Reply, Role, TaskId, TaskView, Window},
    ports::Authority,
};
use serde_json::json;

use super::{Inkbox, wire};
use crate::base::{http_client::with_document, received::off_thread_if_large};

pub struct InkboxAuthority {
    pub inkbox: Arc<Inkbox>,
    pub journal: Journal,
}

#[async_trait]
impl Authority for InkboxAuthority {
    async fn read(&self, id: &TaskId, _: &Window) -> Result<Option<TaskView>, PortError> {
        let Some(task) = self.inkbox.whole_task(id).await? else {
            return Ok(None);
        };
        let outlined = off_thread_if_large(task.content_bytes(), || task.into_view()).await;
        let (mut view, contents) =
            outlined.map_err(|_| PortError::new("a message's parts are not a list of objects"))?;
        let stored = self.journal.store(id, contents).await;
        stored.map_err(PortError::new)?;
        view.is_barred = self.inkbox.bars(&view.caller.handle);
        Ok(Some(view))
    }

    /// Inkbox keeps no kind with a message, but the timeline knows which texts were receipts and updates.
    async fn dialogue(&self, id: &TaskId) -> Result<Vec<Message>, PortError> {
        let updates = self.journal.progress_texts(id.clone()).await;
        let updates = updates.map_err(PortError::new)?;
        let mut messages = self
            .read(id, &Window::ALL)
            .await?
            .unwrap_or_default()
            .messages;
        messages.retain(|it| it.role == Role::Caller || !it.texts().any(|it| updates.contains(it)));
        Ok(messages)
    }

    async fn list_active(&self) -> Result<Vec<Listed>, PortError> {
        let api = &self.inkbox.api;
        // In this order, a task that moves on between the two lists is in both, not in neither.
        let mut tasks: Vec<wire::ListedTask> = api.list("tasks", &[("state", "submitted")]).await?;
        tasks.extend(api.list("tasks", &[("state", "working")]).await?);
        let listed = tasks.into_iter().map(|task| Listed {
            created_at: task.created_at.unwrap_or_default(),
            task: task.id,
            context: task.context_id.unwrap_or_default(),
        });
        Ok(listed.collect())
    }

    /// Inkbox keeps its tasks for as long as it likes.
    async fn prune(&self, _: Timestamp) -> Result<bool, PortError> {
        Ok(false)
    }

    async fn reply(&self, reply: Reply) -> Delivery {
        let text = Part::from_text(reply.text);
        let attached = reply.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let parts: Vec<&Part> = [&text].into_iter().chain(attached).collect();
        let intent = reply
            .kind
            .intent()
            .map_or(json!("progress"), |intent| json!(intent));
        let body = Document::new(&json!({"intent": intent, "parts": parts}));
        let api = &self.inkbox.api;
        let request = with_document(api.reply(&reply.task), body, &self.journal);
        let Err(failed) = api.call(request).await else {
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
