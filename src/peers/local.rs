//! The peers that are agents of this onit. A call is a write to their inbox, or a read of it.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use onit_actors::{
    content::Contents,
    journal::ContentReader,
    model::{AgentName, Caller, ContextId, MessageId, Part, PeerName, Role, TaskId},
    ports::{Delegator, PeerCall, PeerError, PeerView},
    supervisor::{Gateway, Request},
};
use serde_json::Map;
use sha2::{Digest, Sha256};
use tokio::sync::SetOnce;

use super::{
    unknown,
    view::{Said, file_line, within_limit},
};
use crate::{
    authority::embedded::{Inbox, InboxTask, Intake, Refusal, Rules, StoredMessage},
    runner::{delegating_agent, workspace::Handover},
};

pub struct LocalPeer {
    pub description: String,
    pub shares_repository: bool,
}

#[derive(Clone)]
pub struct Local {
    inbox: Inbox,
    /// The gateway is started with the ports that need it.
    gateway: Arc<SetOnce<Gateway>>,
    watched: Arc<Mutex<HashSet<TaskId>>>,
}

impl Local {
    pub fn new(inbox: Inbox) -> Self {
        Self {
            inbox,
            gateway: Arc::default(),
            watched: Arc::default(),
        }
    }

    pub fn connect(&self, gateway: Gateway) {
        let _ = self.gateway.set(gateway);
    }

    pub(super) async fn call(
        &self,
        delegator: &Delegator,
        peer: &PeerName,
        call: &PeerCall,
    ) -> Result<Said, PeerError> {
        let (gateway, peer) = (self.gateway.wait().await, AgentName::from(peer.as_str()));
        let intake = Intake::new(&peer, &self.inbox, gateway, Rules::default());
        let caller = delegating_agent(&delegator.agent, &delegator.caller);
        let id = match call {
            PeerCall::Read(id) => id.clone(),
            PeerCall::Cancel(id) => match intake.cancel_as_caller(&caller, id.clone()).await {
                Ok(()) | Err(Refusal::Ended) => id.clone(),
                Err(refusal) => return Err(judge(refusal)),
            },
            PeerCall::Send {
                task,
                message,
                text,
                hops,
                ..
            } => {
                let (message, contents) = self.compose(delegator, message, text).await?;
                let posted = intake.delegate(
                    caller.clone(),
                    task.clone(),
                    stem(delegator),
                    (message, contents.into()),
                    *hops,
                );
                posted.await.map_err(judge)?.task.id
            }
        };
        let task = intake
            .inbox()
            .task(&caller.id, &id, Some(1))
            .await
            .map_err(judge)?;
        if task.header.state.is_active() {
            self.watch(intake.inbox().clone(), caller, id, delegator.task.clone());
        }
        self.show(task, &delegator.task).await
    }

    async fn compose(
        &self,
        delegator: &Delegator,
        id: &MessageId,
        text: &str,
    ) -> Result<(StoredMessage, Contents), PeerError> {
        let mut contents = Contents::default();
        let mut parts = vec![Part(Map::from_iter([(
            "text".into(),
            contents.add_text(text.into()),
        )]))];
        let stored = self
            .inbox
            .journal()
            .attachment(delegator.task.clone(), Handover::attachment_name(id));
        let handover: Option<Handover> = stored.await.map_err(unknown)?;
        parts.extend(handover.map(|it| it.into_part(|text| contents.add_text(text))));
        Ok((StoredMessage::new(id.clone(), parts), contents))
    }

    /// Wakes the delegator as soon as the task stops, where it would wait for its next poll.
    fn watch(&self, inbox: Inbox, caller: Caller, task: TaskId, delegator: TaskId) {
        if !self.watched().insert(task.clone()) {
            return;
        }
        let this = self.clone();
        tokio::spawn(async move {
            let _ = inbox.stopped(&caller.id, &task, Some(0)).await;
            this.watched().remove(&task);
            let _ = this
                .gateway
                .wait()
                .await
                .submit(&delegator, Request::PeerHint(task))
                .await;
        });
    }

    async fn show(&self, task: InboxTask, delegator: &TaskId) -> Result<Said, PeerError> {
        let (InboxTask { header, mut events }, journal) = (task, self.inbox.journal());
        let last = events.pop().filter(|_| !header.state.is_active());
        let (message, artifacts) = last
            .map(|it| (it.message, it.artifacts))
            .unwrap_or_default();
        let said = message
            .filter(|(role, _)| *role == Role::Worker)
            .unwrap_or((Role::Worker, StoredMessage::default()))
            .1;
        let parts: Vec<_> = said
            .parts
            .into_iter()
            .chain(artifacts.into_iter().flat_map(|it| it.parts))
            .collect();
        let files: Vec<_> = parts
            .iter()
            .filter(|it| it.0.contains_key("raw"))
            .cloned()
            .collect();
        if !files.is_empty() {
            journal
                .share_contents(header.id.clone(), delegator.clone())
                .await
                .map_err(unknown)?;
        }
        let lines = move |db: &_| parts.iter().map(|it| line(it, ContentReader(db))).collect();
        let lines: Vec<String> = journal.read(lines).await.map_err(unknown)?;
        let view = PeerView {
            task: Some(header.id),
            state: header.state,
            text: within_limit(lines.join("\n")),
            mark: said.id.to_string(),
        };
        Ok(Said {
            view,
            files,
            contents: Contents::default(),
        })
    }

    fn watched(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The same for every delegation from one conversation, so that the peer remembers the last.
fn stem(
    Delegator {
        caller, context, ..
    }: &Delegator,
) -> ContextId {
    let hash = Sha256::digest(serde_json::json!([caller.id, context]).to_string());
    hex::encode(&hash[..8]).into()
}

fn line(part: &Part, content: ContentReader<'_>) -> rusqlite::Result<String> {
    match (part.0.get("data"), part.0.get("text").or(part.0.get("url"))) {
        (Some(data), _) => content.json(data),
        (_, Some(text)) => Ok(content.text(text)?.unwrap_or_default()),
        _ => Ok(file_line(part.field("filename"))),
    }
}

fn judge(refusal: Refusal) -> PeerError {
    match refusal {
        Refusal::Unavailable(cause) => unknown(cause),
        Refusal::Ended => PeerError::Refused("the task has ended".into()),
        _ => PeerError::Refused("it has no such task".into()),
    }
}
