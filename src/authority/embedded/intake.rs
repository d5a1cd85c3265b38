//! Writes a caller's request to the inbox, and then dispatches it to the task's actor.
//!
//! The gateway's permit is taken first, so a closed gate or a full queue stores nothing. If onit dies between the
//! write and the dispatch, recovery and the first sweep find what the inbox holds.

use std::sync::Arc;

use onit_actors::{
    content::Reference,
    lifecycle::{Cancellation, Hint, Unavailable, Verdict},
    metrics::Metrics,
    model::{Caller, ContextId, MessageId, Part, TaskId},
    supervisor::{Gateway, Purpose, Request},
};

use super::{
    Inbox, Posted, PushTarget, Refusal, StoredMessage,
    changes::{Canceler, PostRequest, Via},
};
use crate::{
    a2a::hops,
    base::{new_id, received::Upload},
};

#[derive(Clone)]
pub struct Intake {
    inbox: Arc<Inbox>,
    gateway: Gateway,
}

/// An A2A message, which starts a task unless it names one.
pub struct SendRequest {
    pub task: Option<TaskId>,
    pub context: Option<ContextId>,
    pub message: StoredMessage,
    pub push: Option<PushTarget>,
}

/// What the task's actor said of a change that the inbox has committed.
type Dispatch = Result<Verdict, Unavailable>;

impl Intake {
    pub fn new(inbox: Arc<Inbox>, gateway: Gateway) -> Self {
        Self { inbox, gateway }
    }

    pub fn metrics(&self) -> &Metrics {
        self.gateway.metrics()
    }

    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.inbox
    }

    /// Takes a webhook's message, which starts or continues a task under the sender's own ids.
    pub async fn post_message(
        &self,
        caller: Caller,
        task: TaskId,
        context: ContextId,
        message: MessageId,
        (parts, upload): (Vec<Part>, Upload),
    ) -> Result<Verdict, Refusal> {
        let posting = PostRequest {
            caller: caller.id,
            task,
            context: Some(context),
            message: StoredMessage::new(message, parts),
            hops: 0,
            via: Via::Webhook,
            push: None,
        };
        let (_, dispatch) = self.post(posting, upload).await?;
        Ok(dispatch?)
    }

    pub async fn post_cancellation(
        &self,
        caller: Caller,
        task: TaskId,
        cancellation: Cancellation,
    ) -> Result<Verdict, Refusal> {
        let by = Canceler::Webhook(caller.id, cancellation);
        Ok(self.cancel(task, by).await??)
    }

    pub async fn cancel_as_operator(&self, task: TaskId) -> Result<Verdict, Refusal> {
        Ok(self.cancel(task, Canceler::Operator).await??)
    }

    /// Takes an A2A message. A repeat gives the task that took it first.
    pub async fn send_message(
        &self,
        caller: &Caller,
        sending: SendRequest,
        upload: Upload,
    ) -> Result<Posted, Refusal> {
        let message = sending.message.id.clone();
        let posting = PostRequest {
            caller: caller.id.clone(),
            hops: hops_of(&sending.message, &upload),
            via: sending
                .task
                .as_ref()
                .map_or(Via::Opening, |_| Via::FollowUp),
            task: sending.task.unwrap_or_else(new_id),
            context: sending.context,
            message: sending.message,
            push: sending.push,
        };
        match self.post(posting, upload).await {
            // The task exists whatever its actor said, and a sweep makes up for a failed dispatch.
            Ok((posted, _)) => Ok(posted),
            // A repeat needs no room in the queue.
            Err(full @ Refusal::Unavailable(Unavailable::QueueFull)) => {
                let first = self.inbox.recipient(caller.id.clone(), message).await?;
                let position = None;
                first.map(|task| Posted { task, position }).ok_or(full)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// Adds or replaces a push subscription, even if the caller hangs up meanwhile.
    pub async fn subscribe(
        &self,
        caller: &Caller,
        task: TaskId,
        target: PushTarget,
    ) -> Result<(), Refusal> {
        let (inbox, caller) = (self.inbox.clone(), caller.id.clone());
        uninterrupted(async move { inbox.subscribe(&caller, &task, target).await }).await
    }

    /// Takes an A2A cancellation. Should the dispatch fail, the next read or sweep finds it.
    pub async fn cancel_as_caller(&self, caller: &Caller, task: TaskId) -> Result<(), Refusal> {
        let by = Canceler::Caller(caller.id.clone());
        self.cancel(task, by).await.map(drop)
    }

    async fn post(
        &self,
        posting: PostRequest,
        upload: Upload,
    ) -> Result<(Posted, Dispatch), Refusal> {
        let Self { inbox, gateway } = self.clone();
        uninterrupted(async move {
            let addressee = posting.task.clone();
            // Only a webhook's sender is told the verdict, which must be about its own message.
            let message = (posting.via == Via::Webhook).then(|| posting.message.id.clone());
            let pass = gateway.enter(&addressee, Purpose::Work).await?;
            let posted = inbox.post(posting, upload).await?;
            let task = &posted.task;
            let hint = Request::Hint(Hint::Message {
                context: task.context.clone(),
                message,
            });
            let dispatch = if task.id == addressee {
                pass.submit(hint).await
            } else {
                // It was a repeat, and a permit is good for one task only.
                drop(pass);
                gateway.submit(&task.id, hint).await
            };
            Ok((posted, dispatch))
        })
        .await
    }

    async fn cancel(&self, task: TaskId, by: Canceler) -> Result<Dispatch, Refusal> {
        let Self { inbox, gateway } = self.clone();
        uninterrupted(async move {
            let pass = gateway.enter(&task, Purpose::Other).await?;
            let cancellation = inbox.cancel(&task, by).await?;
            Ok(pass.submit(Request::Cancel(cancellation)).await)
        })
        .await
    }
}

fn hops_of(message: &StoredMessage, upload: &Upload) -> u32 {
    let metadata = message.metadata.as_ref();
    let large = metadata.and_then(Reference::in_object);
    match large.and_then(|it| upload.contents.get(&it)) {
        Some(json) => hops::in_json(json),
        None => hops::of(metadata),
    }
}

/// Runs `work` to its end even if the caller hangs up, which drops the request's own future.
async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    let lost = Err(Unavailable::Rebuilding.into());
    tokio::spawn(work).await.unwrap_or(lost)
}
