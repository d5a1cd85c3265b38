//! The inbox's side of push notifications, for their callers and for their sender.

use onit_actors::{
    journal::JournalError,
    model::{CallerId, TaskId},
};
use rusqlite::Connection;

use super::{
    Inbox, Refusal,
    changes::Decision,
    inbox::unavailable,
    rows,
    subscriptions::{self, Backlog, PushCursor, PushTarget},
    task::Header,
};

impl Inbox {
    pub(super) async fn subscribe(
        &self,
        caller: &CallerId,
        task: &TaskId,
        target: PushTarget,
    ) -> Result<(), Refusal> {
        self.change_own(caller, task, move |db, task| {
            let room = subscriptions::check_room(db, task, &target)?;
            if room.is_ok() {
                subscriptions::subscribe(db, task, &target)?;
            }
            Ok(room)
        })
        .await?;
        self.new_cursors.notify_one();
        Ok(())
    }

    pub async fn unsubscribe(
        &self,
        caller: &CallerId,
        task: &TaskId,
        id: String,
    ) -> Result<(), Refusal> {
        let delete =
            move |db: &Connection, task: &Header| subscriptions::unsubscribe(db, task, &id).map(Ok);
        self.change_own(caller, task, delete).await
    }

    pub async fn push_targets(
        &self,
        caller: &CallerId,
        task: &TaskId,
    ) -> Result<Vec<PushTarget>, Refusal> {
        let targets = |db: &_, task| subscriptions::targets(db, &task);
        self.read_own(caller, task, targets).await
    }

    /// Waits until there are cursors that came after the one with this key.
    pub async fn cursors_after(&self, key: i64) -> Result<Vec<PushCursor>, JournalError> {
        loop {
            let read = self
                .journal
                .read(move |db| subscriptions::cursors_after(db, key));
            match read.await? {
                cursors if cursors.is_empty() => self.new_cursors.notified().await,
                cursors => return Ok(cursors),
            }
        }
    }

    pub async fn backlog(&self, cursor: &PushCursor) -> Result<Backlog, JournalError> {
        let cursor = cursor.clone();
        self.journal
            .read(move |db| subscriptions::backlog(db, &cursor))
            .await
    }

    pub async fn advance(&self, cursor: &PushCursor, was_last: bool) -> Result<(), JournalError> {
        let key = cursor.key;
        self.journal
            .write(move |db| subscriptions::advance(db, key, was_last))
            .await
    }

    async fn change_own(
        &self,
        caller: &CallerId,
        task: &TaskId,
        change: impl FnOnce(&Connection, &Header) -> Decision<()> + Send + 'static,
    ) -> Result<(), Refusal> {
        let (agent, caller, id) = (self.agent.clone(), caller.clone(), task.clone());
        let changed = self.change(task, false, move |db, _| {
            match rows::own_header(db, &agent, &caller, &id)? {
                Some(task) => change(db, &task),
                None => Ok(Err(Refusal::Missing)),
            }
        });
        changed.await.map_err(unavailable)?
    }
}
