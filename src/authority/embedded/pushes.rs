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
    subscriptions::{self, Backlog, Lane, PushTarget},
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
        self.new_lanes.notify_one();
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
        let (caller, task) = (caller.clone(), task.clone());
        let read = self.journal.read(move |db| {
            let task = rows::own_header(db, &caller, &task)?;
            task.map(|task| subscriptions::targets(db, &task))
                .transpose()
        });
        read.await.map_err(unavailable)?.ok_or(Refusal::Missing)
    }

    /// Waits until there are lanes that came after the one with this key.
    pub async fn lanes_after(&self, key: i64) -> Result<Vec<Lane>, JournalError> {
        loop {
            let read = self
                .journal
                .read(move |db| subscriptions::lanes_after(db, key));
            match read.await? {
                lanes if lanes.is_empty() => self.new_lanes.notified().await,
                lanes => return Ok(lanes),
            }
        }
    }

    pub async fn backlog(&self, lane: &Lane) -> Result<Backlog, JournalError> {
        let lane = lane.clone();
        self.journal
            .read(move |db| subscriptions::backlog(db, &lane))
            .await
    }

    pub async fn advance(&self, lane: &Lane, was_last: bool) -> Result<(), JournalError> {
        let key = lane.key;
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
        let (caller, id) = (caller.clone(), task.clone());
        let changed = self.change(task, false, move |db, _| {
            match rows::own_header(db, &caller, &id)? {
                Some(task) => change(db, &task),
                None => Ok(Err(Refusal::Missing)),
            }
        });
        changed.await.map_err(unavailable)?
    }
}
