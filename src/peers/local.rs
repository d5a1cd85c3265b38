//! The peers that are agents of this onit. A call is a write to their inbox, or a read of it.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;
use onit_actors::{
    content::Contents,
    journal::ContentReader,
    lifecycle::{Request, Unavailable},
    model::{
        AgentName, Caller, ContextId, Part, PeerCall, PeerError, PeerMessage, PeerName, PeerView,
        PortError, Role, TaskId, TaskRef,
    },
    supervisor::{Gateway, Route},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{sync::SetOnce, time::sleep};

use super::{
    Delegation, unknown,
    view::{PeerReply, file_line, within_limit},
};
use crate::{
    authority::embedded::{Inbox, InboxTask, Intake, Refusal, Rules, StoredMessage},
    base::received::off_thread_if_large,
    runner::{delegating_agent, workspace::handover_part},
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
        delegator: &TaskRef,
        peer: &PeerName,
        call: &PeerCall,
        rules: Rules,
    ) -> Result<PeerReply, PeerError> {
        let (gateway, peer) = (self.gateway.wait().await, AgentName::from(peer.as_str()));
        let intake = Intake::new(&peer, &self.inbox, gateway, rules);
        let caller = delegating_agent(&delegator.agent, &delegator.caller);
        let id = match call {
            PeerCall::Read(id) => id.clone(),
            PeerCall::Cancel(id) => match intake.cancel_as_caller(&caller, id.clone(), false).await
            {
                Ok(()) | Err(Refusal::Ended) => id.clone(),
                Err(refusal) => return Err(judge(refusal)),
            },
            PeerCall::Send {
                task,
                message,
                hops,
                ..
            } => {
                let message = message.clone();
                let (message, contents) =
                    off_thread_if_large(message.text.len(), || compose(message)).await;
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
            self.watch(intake.inbox().clone(), caller, id, delegator.id.clone());
        }
        self.show(task, &delegator.id).await
    }

    /// Cancels each delegated task that asks a question after its delegator has ended.
    pub async fn end_orphaned_questions(self, config: Delegation) {
        let gateway = self.gateway.wait().await;
        loop {
            sleep(config.poll_seconds.0).await;
            let long_ago = Timestamp::now()
                .checked_sub(config.timeout_seconds.0)
                .unwrap_or(Timestamp::MIN);
            // Whatever fails is found again.
            for task in self
                .inbox
                .orphaned_questions(long_ago)
                .await
                .unwrap_or_default()
            {
                let intake = Intake::new(&task.agent, &self.inbox, gateway, Rules::default());
                let _ = intake
                    .cancel_as_caller(&task.sender(), task.id.clone(), false)
                    .await;
            }
        }
    }

    /// Wakes the delegator as soon as the task stops, where it would wait for its next poll.
    fn watch(&self, inbox: Inbox, caller: Caller, task: TaskId, delegator: TaskId) {
        if !self.watched.lock().insert(task.clone()) {
            return;
        }
        let this = self.clone();
        tokio::spawn(async move {
            let _ = inbox.stopped(&caller.id, &task, Some(0)).await;
            this.watched.lock().remove(&task);
            let _ = this
                .gateway
                .wait()
                .await
                .submit(Route::to_known(&delegator), Request::PeerHint(task))
                .await;
        });
    }

    async fn show(&self, task: InboxTask, delegator: &TaskId) -> Result<PeerReply, PeerError> {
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
            .filter(|part| part.is_file())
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
            question_id: said.id.to_string(),
        };
        Ok(PeerReply {
            view,
            files,
            contents: Contents::default(),
        })
    }
}

/// The same for every delegation from one conversation, so that the peer remembers the last.
fn stem(
    TaskRef {
        caller, context, ..
    }: &TaskRef,
) -> ContextId {
    let hash = Sha256::digest(serde_json::json!([caller.id, context]).to_string());
    hex::encode(&hash[..8]).into()
}

fn compose(message: PeerMessage) -> (StoredMessage, Contents) {
    let mut contents = Contents::default();
    let mut parts = vec![Part::from_text(contents.add_text(message.text.to_string()))];
    parts.extend(
        message
            .handover
            .map(|handover| handover_part(&handover, &mut contents)),
    );
    (StoredMessage::new(message.id, parts), contents)
}

fn line(part: &Part, content: ContentReader<'_>) -> rusqlite::Result<String> {
    match part {
        Part::Data(data, _) => content.json(data),
        Part::Text(text, _) | Part::Url(text, _) => content.text(text),
        Part::File(..) | Part::Other(_) => Ok(file_line(part.filename())),
    }
}

fn judge(refusal: Refusal) -> PeerError {
    match refusal {
        // It waits for room, so that one caller's delegations cannot fill the queue.
        Refusal::Unavailable(full @ Unavailable::TooManyOpenTasks) => {
            PeerError::NotSent(PortError::new(full))
        }
        Refusal::Unavailable(cause) => unknown(cause),
        lasting => PeerError::Refused(lasting.to_string()),
    }
}
