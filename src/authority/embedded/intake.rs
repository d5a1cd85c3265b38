//! Writes a caller's request to the inbox, and then dispatches it to the task's actor.
//!
//! The gateway's permit is taken first, so a closed gate or a full queue stores nothing. If onit dies between the
//! write and the dispatch, recovery and the first sweep find what the inbox holds.

use onit_actors::{
    content::Reference,
    lifecycle::{Cancellation, Hint, Request, Unavailable, Verdict},
    model::{AgentName, Caller, ContextId, Role, TaskId, TaskState},
    monitor::Metrics,
    supervisor::{Gateway, Purpose, Route, Share},
};

use super::{
    Inbox, Posted, PushTarget, Refusal, Rules, StoredMessage,
    changes::{Canceler, Limits, PostRequest, Via},
    events,
    inbox::unavailable,
    task::Header,
};
use crate::{
    a2a::hops,
    base::{new_id, received::Upload, uninterrupted},
};

/// The way in to one agent.
#[derive(Clone)]
pub struct Intake {
    inbox: Inbox,
    gateway: Gateway,
    rules: Rules,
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
    pub fn new(agent: &AgentName, inbox: &Inbox, gateway: &Gateway, rules: Rules) -> Self {
        Self {
            inbox: inbox.of(agent),
            gateway: gateway.clone(),
            rules,
        }
    }

    /// One that takes a repeated id for a retry, whatever the rules say.
    #[must_use]
    pub fn deduplicating(mut self) -> Self {
        self.rules.deduplicate = true;
        self
    }

    pub fn metrics(&self) -> &Metrics {
        &self.gateway.monitor.metrics
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    /// Takes a webhook's message, which starts or continues a task under the sender's own ids.
    pub async fn post_message(
        &self,
        caller: Caller,
        task: TaskId,
        context: ContextId,
        (message, upload): (StoredMessage, Upload),
    ) -> Result<Verdict, Refusal> {
        let posting = PostRequest {
            agent: self.inbox.agent.clone(),
            caller,
            task,
            context: Some(context),
            message,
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
        let discards = cancellation.discards;
        Ok(self
            .cancel(task, Canceler::Webhook(caller.id, cancellation), discards)
            .await??)
    }

    pub async fn cancel_as_operator(
        &self,
        task: TaskId,
        discards: bool,
    ) -> Result<Verdict, Refusal> {
        Ok(self.cancel(task, Canceler::Operator, discards).await??)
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
            agent: self.inbox.agent.clone(),
            caller: caller.clone(),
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

    /// Takes the message of another agent of this onit. With no task, it starts one in a context after `stem`.
    pub async fn delegate(
        &self,
        caller: Caller,
        task: Option<TaskId>,
        stem: ContextId,
        (message, upload): (StoredMessage, Upload),
        hops: u32,
    ) -> Result<Posted, Refusal> {
        let posting = PostRequest {
            agent: self.inbox.agent.clone(),
            caller,
            via: task.as_ref().map_or(Via::Delegation, |_| Via::Answer),
            context: task.is_none().then_some(stem),
            task: task.unwrap_or_else(new_id),
            message,
            hops,
            push: None,
        };
        Ok(self.post(posting, upload).await?.0)
    }

    /// Starts a task with this one's request: all that its caller sent, but for answers to its questions.
    pub async fn retry(&self, old: Header, mut message: StoredMessage) -> Result<Posted, Refusal> {
        let (task, journal): (TaskId, _) = (new_id(), self.inbox.journal());
        let dialogue = |db: &_, header| events::dialogue(db, &header);
        let mut state = TaskState::Submitted;
        for event in self.inbox.read_own(&old.caller, &old.id, dialogue).await? {
            if let Some((Role::Caller, sent)) = event.message
                && state != TaskState::InputRequired
            {
                message.parts.extend(sent.parts);
                message.metadata = message.metadata.or(sent.metadata);
            }
            state = event.state;
        }
        journal
            .share_contents(old.id.clone(), task.clone())
            .await
            .map_err(unavailable)?;
        let posting = PostRequest {
            caller: old.sender(),
            agent: old.agent,
            task,
            context: Some(old.context),
            message,
            hops: old.hops,
            via: Via::Opening,
            push: None,
        };
        Ok(self.post(posting, Upload::default()).await?.0)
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

    /// Takes an A2A cancellation. Should the dispatch fail, the next read or sweep finds it,
    /// but not that the work was to be discarded.
    pub async fn cancel_as_caller(
        &self,
        caller: &Caller,
        task: TaskId,
        discards: bool,
    ) -> Result<(), Refusal> {
        let by = Canceler::Caller(caller.id.clone());
        match self.cancel(task, by, discards).await? {
            Err(cause) if discards => Err(cause.into()),
            _ => Ok(()),
        }
    }

    async fn post(
        &self,
        posting: PostRequest,
        upload: Upload,
    ) -> Result<(Posted, Dispatch), Refusal> {
        let Self {
            inbox,
            gateway,
            rules,
        } = self.clone();
        uninterrupted(async move {
            let target = posting.task.clone();
            // Only a webhook's sender is told the verdict, which must be about its own message.
            let message = (posting.via == Via::Webhook).then(|| posting.message.id.clone());
            let share = match posting.via {
                Via::Opening | Via::Webhook => Share::IfLeft,
                Via::Delegation => Share::Always,
                Via::FollowUp | Via::Answer => Share::None,
            };
            let purpose = Purpose::Post(posting.caller.handle.clone(), share);
            let pass = gateway
                .enter(Route::to(&inbox.agent, &target), purpose)
                .await?;
            let allowance = pass.allowance;
            let posted = inbox
                .post(posting, upload, Limits { rules, allowance })
                .await?;
            let task = &posted.task;
            let hint = Request::Hint(Hint::Message {
                context: task.context.clone(),
                message,
            });
            let dispatch = if task.id == target {
                pass.submit(hint).await
            } else {
                // It was a repeat, and a permit is good for one task only.
                drop(pass);
                gateway
                    .submit(Route::to(&inbox.agent, &task.id), hint)
                    .await
            };
            Ok((posted, dispatch))
        })
        .await
    }

    async fn cancel(
        &self,
        task: TaskId,
        by: Canceler,
        discards: bool,
    ) -> Result<Dispatch, Refusal> {
        let Self { inbox, gateway, .. } = self.clone();
        uninterrupted(async move {
            let purpose = match by {
                Canceler::Operator => Purpose::Operator,
                Canceler::Caller(_) | Canceler::Webhook(..) => Purpose::Other,
            };
            let pass = gateway
                .enter(Route::to(&inbox.agent, &task), purpose)
                .await?;
            let cancellation = inbox.cancel(&task, by).await?;
            Ok(pass
                .submit(Request::Cancel(Cancellation {
                    discards,
                    ..cancellation
                }))
                .await)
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
