//! The inbox: tasks in the journal, as the actors and the intake reach them.

use async_trait::async_trait;
use jiff::Timestamp;
use onit_actors::{
    journal::{Journal, JournalError},
    lifecycle::{Cancellation, Unavailable},
    model::{CallerId, MessageId, TaskId, TaskView},
    ports::{Authority, AuthorityError, Delivery, Listed, Reply},
};
use rusqlite::Connection;
use tokio::sync::Notify;

use super::{
    Feed, InboxTask, Refusal,
    changes::{self, Canceler, PostRequest, Posted, Rules},
    listing::{self, Page, Search},
    rows,
    task::Header,
    watch::{Watch, Watchers},
};

pub struct Inbox {
    pub(super) journal: Journal,
    pub(super) new_cursors: Notify,
    rules: Rules,
    watchers: Watchers,
}

impl Inbox {
    pub fn new(journal: Journal, rules: Rules) -> Self {
        Self {
            journal,
            new_cursors: Notify::new(),
            rules,
            watchers: Watchers::default(),
        }
    }

    /// One of the caller's own tasks.
    pub async fn task(&self, caller: &CallerId, id: &TaskId) -> Result<InboxTask, Refusal> {
        let found = self.load(id).await.map_err(unavailable)?;
        found
            .filter(|task| task.header.caller == *caller)
            .ok_or(Refusal::Missing)
    }

    /// One of the caller's own tasks after this many events, or as it stands, and all that follows.
    pub async fn follow(
        &self,
        caller: &CallerId,
        id: &TaskId,
        position: Option<usize>,
    ) -> Result<(InboxTask, Feed), Refusal> {
        let watch = self.watch(id);
        let task = self.task(caller, id).await?;
        let task = task.rewound_to(position.unwrap_or(usize::MAX));
        let feed = Feed::after(&task, self.journal.clone(), watch);
        Ok((task, feed))
    }

    pub async fn list<T: Send + 'static>(
        &self,
        caller: &CallerId,
        search: Search,
        show: impl Fn(&InboxTask) -> T + Send + 'static,
    ) -> Result<Page<T>, Refusal> {
        let caller = caller.clone();
        let read = self
            .journal
            .read(move |db| listing::page(db, &caller, &search, show));
        read.await.map_err(unavailable)
    }

    pub fn watch(&self, id: &TaskId) -> Watch {
        self.watchers.watch(id)
    }

    /// The task, once it has ended or waits for its caller.
    pub async fn stopped(&self, caller: &CallerId, id: &TaskId) -> Result<InboxTask, Refusal> {
        let mut watch = self.watch(id);
        loop {
            // This comes first, so that no change slips in between the read and the wait.
            let next_stop = watch.next_stop();
            let task = self.task(caller, id).await?;
            if !task.header.state.is_active() {
                return Ok(task);
            }
            drop(task);
            next_stop.await;
        }
    }

    /// The task that took this A2A message, if the caller has sent it before.
    pub(super) async fn recipient(
        &self,
        caller: CallerId,
        message: MessageId,
    ) -> Result<Option<Header>, Refusal> {
        let read = self
            .journal
            .read(move |db| rows::recipient(db, &caller, &message));
        read.await.map_err(unavailable)
    }

    pub(super) async fn post(&self, posting: PostRequest) -> Result<Posted, Refusal> {
        let (task, rules, subscribes) = (posting.task.clone(), self.rules, posting.push.is_some());
        let posted = self.change(&task, false, move |db, now| {
            changes::post(db, posting, rules, now)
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
        let id = task.clone();
        let canceled = self.change(task, true, move |db, now| {
            changes::cancel(db, &id, &by, now)
        });
        canceled.await.map_err(unavailable)?
    }

    async fn load(&self, id: &TaskId) -> Result<Option<InboxTask>, JournalError> {
        let id = id.clone();
        self.journal.read(move |db| rows::task(db, &id)).await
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
    async fn read(&self, task: &TaskId) -> Result<Option<TaskView>, AuthorityError> {
        let found = self.load(task).await.map_err(AuthorityError::new)?;
        Ok(found.map(TaskView::from))
    }

    async fn list_active(&self) -> Result<Vec<Listed>, AuthorityError> {
        self.journal
            .read(rows::active)
            .await
            .map_err(AuthorityError::new)
    }

    async fn reply(&self, reply: &Reply) -> Delivery {
        let copy = reply.clone();
        self.change(&reply.task, reply.intent.is_some(), |db, now| {
            changes::reply(db, copy, now)
        })
        .await
        .unwrap_or_else(|error| Delivery::Unknown(AuthorityError::new(error)))
    }

    async fn prune(&self, before: Timestamp) -> Result<usize, AuthorityError> {
        let pruned = self.journal.write(move |db| rows::prune(db, before));
        pruned.await.map_err(AuthorityError::new)
    }

    fn refuses_pruned_tasks(&self) -> bool {
        true
    }
}

/// The caller learns that it should try again, and the operator learns why.
pub(super) fn unavailable(error: JournalError) -> Refusal {
    log::error!("the inbox cannot use the journal: {error}");
    Unavailable::Journal.into()
}
