//! The inbox: tasks in the journal, as the actors and the intake reach them.

use std::{mem, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use onit_actors::{
    content::Contents,
    journal::{Journal, JournalError},
    lifecycle::{Cancellation, Unavailable},
    model::{
        AgentName, CallerId, Delivery, Listed, Message, MessageId, PortError, Reply, TaskId,
        TaskView, Window,
    },
    ports::Authority,
};
use rusqlite::Connection;
use serde_json::json;
use tokio::sync::Notify;

use super::{
    Feed, InboxEvent, InboxTask, Refusal,
    changes::{self, Canceler, Destination, Limits, PostRequest, Posted},
    events,
    listing::{self, Page, Search},
    rows,
    task::Header,
    watch::{Watch, Watchers},
};
use crate::base::received::{Upload, off_thread_if_large};

/// One agent's tasks. It is cheap to clone.
#[derive(Clone)]
pub struct Inbox {
    pub(super) agent: AgentName,
    pub(super) journal: Journal,
    pub(super) new_cursors: Arc<Notify>,
    watchers: Watchers,
}

impl Inbox {
    /// The default agent's.
    pub fn new(journal: Journal) -> Self {
        Self {
            agent: AgentName::default(),
            journal,
            new_cursors: Arc::default(),
            watchers: Watchers::default(),
        }
    }

    #[must_use]
    pub fn of(&self, agent: &AgentName) -> Self {
        Self {
            agent: agent.clone(),
            ..self.clone()
        }
    }

    /// A task, whichever agent's and caller's it is.
    pub async fn header(&self, id: &TaskId) -> Result<Option<Header>, Refusal> {
        let id = id.clone();
        let read = self.journal.read(move |db| rows::live_header(db, &id));
        read.await.map_err(unavailable)
    }

    pub async fn orphaned_questions(
        &self,
        long_ago: Timestamp,
    ) -> Result<Vec<Header>, JournalError> {
        self.journal
            .read(move |db| rows::orphaned_questions(db, long_ago))
            .await
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// One of the caller's own tasks, with at least this many of its newest messages.
    pub async fn task(
        &self,
        caller: &CallerId,
        id: &TaskId,
        messages: Option<usize>,
    ) -> Result<InboxTask, Refusal> {
        let snapshot = move |db: &_, header| events::snapshot(db, header, None, messages);
        self.read_own(caller, id, snapshot).await
    }

    /// The task after this many events, or as it stands, and all that follows.
    pub async fn follow(
        &self,
        caller: &CallerId,
        id: &TaskId,
        position: Option<u32>,
        messages: Option<usize>,
    ) -> Result<(InboxTask, Feed), Refusal> {
        let watch = self.watch(id);
        let snapshot = move |db: &_, header| events::snapshot(db, header, position, messages);
        let task = self.read_own(caller, id, snapshot).await?;
        let feed = Feed::after(task.header.clone(), self.journal.clone(), watch);
        Ok((task, feed))
    }

    /// `show` gives a task as it is to be listed, and the memory that it takes.
    pub async fn list<T: Send + 'static>(
        &self,
        caller: &CallerId,
        search: Search,
        show: impl Fn(&InboxTask) -> (T, usize) + Send + 'static,
    ) -> Result<Page<T>, Refusal> {
        let (agent, caller) = (self.agent.clone(), caller.clone());
        let read = self
            .journal
            .scan(move |db| listing::page(db, &agent, &caller, &search, show));
        read.await.map_err(unavailable)
    }

    pub fn watch(&self, id: &TaskId) -> Watch {
        self.watchers.watch(id)
    }

    /// The task, once it has ended or waits for its caller.
    pub async fn stopped(
        &self,
        caller: &CallerId,
        id: &TaskId,
        messages: Option<usize>,
    ) -> Result<InboxTask, Refusal> {
        let mut watch = self.watch(id);
        loop {
            // This comes first, so that no change slips in between the read and the wait.
            let next_stop = watch.next_stop();
            let if_stopped = move |db: &_, header: Header| {
                let is_stopped = !header.state.is_active();
                is_stopped
                    .then(|| events::snapshot(db, header, None, messages))
                    .transpose()
            };
            if let Some(task) = self.read_own(caller, id, if_stopped).await? {
                return Ok(task);
            }
            next_stop.await;
        }
    }

    /// The task that took this A2A message, if the caller has sent it before.
    pub(super) async fn recipient(
        &self,
        caller: CallerId,
        message: MessageId,
    ) -> Result<Option<Header>, Refusal> {
        let agent = self.agent.clone();
        let read = self
            .journal
            .read(move |db| rows::recipient(db, &agent, &caller, &message));
        read.await.map_err(unavailable)
    }

    pub(super) async fn post(
        &self,
        mut posting: PostRequest,
        mut upload: Upload,
        limits: Limits,
    ) -> Result<Posted, Refusal> {
        if !upload.contents.is_empty() {
            // A message that is refused or repeated must take no room on the disk.

            let check = move |db: &_| Ok((changes::check(db, &posting, limits)?, posting));
            let destination;
            (destination, posting) = self.journal.read(check).await.map_err(unavailable)?;
            if let Destination::Repeat(task) = destination? {
                let position = None;
                return Ok(Posted { task, position });
            }
            upload.contents.keep_for(&json!(posting.message));
            let stored = self
                .journal
                .store(&posting.task, mem::take(&mut upload.contents));
            stored.await.map_err(unavailable)?;
        }
        drop(upload);
        let (task, subscribes) = (posting.task.clone(), posting.push.is_some());
        let posted = self.change(&task, false, move |db, now| {
            changes::post(db, posting, limits, now)
        });
        let posted = posted.await.map_err(unavailable)?;
        if subscribes {
            self.new_cursors.notify_one();
        }
        posted
    }

    pub(super) async fn cancel(
        &self,
        task: &TaskId,
        by: Canceler,
    ) -> Result<Cancellation, Refusal> {
        let (agent, id) = (self.agent.clone(), task.clone());
        let canceled = self.change(task, true, move |db, now| {
            changes::cancel(db, &agent, &id, &by, now)
        });
        canceled.await.map_err(unavailable)?
    }

    pub(super) async fn read_own<T: Send + 'static>(
        &self,
        caller: &CallerId,
        id: &TaskId,
        read: impl FnOnce(&Connection, Header) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (agent, caller, id) = (self.agent.clone(), caller.clone(), id.clone());
        let found = self.journal.read(move |db| {
            let header = rows::own_header(db, &agent, &caller, &id)?;
            header.map(|header| read(db, header)).transpose()
        });
        found.await.map_err(unavailable)?.ok_or(Refusal::Missing)
    }

    async fn view(
        &self,
        id: &TaskId,
        select: impl FnOnce(&Connection, &Header) -> rusqlite::Result<Vec<InboxEvent>> + Send + 'static,
    ) -> Result<Option<TaskView>, PortError> {
        let id = id.clone();
        let found = self.journal.read(move |db| {
            let Some(header) = rows::live_header(db, &id)? else {
                return Ok(None);
            };
            let events = select(db, &header)?;
            Ok(Some(InboxTask { header, events }.into()))
        });
        found.await.map_err(PortError::new)
    }

    /// Commits a change, and then wakes the task's watchers.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        task: &TaskId,
        may_stop_it: bool,
        change: impl FnOnce(&Connection, Timestamp) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, JournalError> {
        // The writer reads the clock, so that events are dated in the order of their commits.
        let result = self
            .journal
            .write(|db| change(db, Timestamp::now()))
            .await?;
        self.watchers.notify(task, may_stop_it);
        Ok(result)
    }
}

#[async_trait]
impl Authority for Inbox {
    async fn read(&self, task: &TaskId, window: &Window) -> Result<Option<TaskView>, PortError> {
        let window = window.clone();
        self.view(task, move |db, task| events::head(db, task, &window))
            .await
    }

    async fn dialogue(&self, task: &TaskId) -> Result<Vec<Message>, PortError> {
        let view = self.view(task, events::dialogue).await?;
        Ok(view.unwrap_or_default().messages)
    }

    async fn list_active(&self) -> Result<Vec<Listed>, PortError> {
        let agent = self.agent.clone();
        let read = self.journal.read(move |db| rows::active(db, &agent));
        read.await.map_err(PortError::new)
    }

    async fn reply(&self, mut reply: Reply) -> Delivery {
        let (text, mut contents) = (mem::take(&mut reply.text), Contents::default());
        let (text, contents) =
            off_thread_if_large(text.len(), move || (contents.add_text(text), contents)).await;
        let (task, may_stop_it) = (reply.task.clone(), reply.kind.intent().is_some());
        let recorded = async {
            self.journal.store(&task, contents).await?;
            self.change(&task, may_stop_it, move |db, now| {
                changes::reply(db, reply, text, now)
            })
            .await
        };
        recorded
            .await
            .unwrap_or_else(|error| Delivery::Unknown(PortError::new(error)))
    }

    async fn prune(&self, before: Timestamp) -> Result<bool, PortError> {
        let prune_some = || self.journal.write(move |db| rows::prune(db, before));
        while prune_some().await.map_err(PortError::new)? > 0 {}
        Ok(true)
    }
}

/// The caller learns that it should try again, and the operator learns why.
pub(super) fn unavailable(error: JournalError) -> Refusal {
    log::error!("the inbox cannot use the journal: {error}");
    Unavailable::Journal.into()
}
