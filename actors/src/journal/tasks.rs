//! Finding, loading and pruning the tasks that are stored.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Journal, JournalError, Json, PRUNE_BATCH, records};
use crate::{
    lifecycle::Record,
    model::{AgentName, ApprovalId, AttemptId, Caller, ContextId, TaskId},
};

/// A task that is owed something.
pub struct Unfinished {
    pub id: TaskId,
    pub agent: AgentName,
    /// `None` if it is to be loaded later.
    pub record: Option<Box<Record>>,
}

impl Journal {
    /// The task that delegated a peer's task.
    pub async fn delegator_of(&self, peer_task: TaskId) -> Result<Option<TaskId>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT id FROM delegations JOIN tasks ON key = task WHERE peer_task = ?",
            )?
            .query_row([peer_task], |row| row.get(0))
            .optional()
        })
        .await
    }

    /// The task that made a request for approval.
    pub async fn requester_of(&self, id: ApprovalId) -> Result<Option<TaskId>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT tasks.id FROM approvals JOIN tasks ON key = task WHERE approvals.id = ?",
            )?
            .query_row([id], |row| row.get(0))
            .optional()
        })
        .await
    }

    /// The operator who has approved the request with this fingerprint for the task's whole conversation.
    pub async fn approver_of(
        &self,
        task: crate::model::TaskRef,
        fingerprint: String,
    ) -> Result<Option<String>, JournalError> {
        self.read(move |db| {
db.prepare_cached(
                "SELECT approver FROM tasks INDEXED BY tasks_context JOIN approvals ON task = key
                 WHERE context = ? AND agent = ? AND remembered = ? AND record ->> '$.caller.id' = ?",
)?.query_row((task.context, task.agent, fingerprint, task.caller.id), |row| row.get(0)).optional()
}).await
    }

    /// The tasks that wait for their caller while work that they delegated is open.
    pub(crate) async fn asking_tasks_of(
        &self,
        agent: AgentName,
    ) -> Result<Vec<TaskId>, JournalError> {
        self.read(|db| {
            let mut select = db.prepare_cached(
                "SELECT id, record FROM tasks INDEXED BY tasks_state WHERE state = 'input_required' AND agent = ?
                 AND EXISTS (SELECT 1 FROM delegations WHERE task = key)",
            )?;
            let open = select.query_map([agent], |row| {
                records::decode(db, row.get_ref(1)?)
                    .is_ok_and(|record| record.has_open_delegations())
                    .then(|| row.get(0))
                    .transpose()
            })?;
            open.filter_map(Result::transpose).collect()
        })
        .await
    }

    /// How many tasks each agent has that have not ended, of those that have any.
    pub async fn open_tasks(&self) -> Result<BTreeMap<AgentName, u32>, JournalError> {
        self.read(|db| {
            db.prepare_cached(
                "SELECT agent, count(*) FROM (
                    SELECT agent, id FROM tasks INDEXED BY tasks_unfinished WHERE unfinished
                    UNION SELECT agent, id FROM tasks INDEXED BY tasks_state WHERE state = 'input_required'
                    UNION SELECT agent, id FROM inbox_tasks INDEXED BY inbox_tasks_open WHERE state IN ('submitted', 'working', 'input_required')
                 ) GROUP BY agent",
            )?
            .query_map([], |row| row.try_into())?
            .collect()
        })
        .await
    }

    /// A task's record, unless the task is new.
    pub async fn load_record(&self, id: TaskId) -> Result<Option<Record>, JournalError> {
        self.read(move |db| {
            db.prepare_cached("SELECT record FROM tasks WHERE id = ?1 UNION ALL SELECT record FROM stubs WHERE id = ?1")?
                .query_row([id], |row| records::decode(db, row.get_ref(0)?))
                .optional()
        })
        .await
    }

    /// In place of a damaged record, it gives one that fails the task.
    pub(crate) async fn load_or_rebuild_record(
        &self,
        id: TaskId,
    ) -> Result<Option<Record>, JournalError> {
        let loaded = self.load_record(id.clone()).await;
        let Err(JournalError::Damaged(error)) = loaded else {
            return loaded;
        };
        log::error!("task {id:?}: its record cannot be read, so it is failed: {error}");
        self.read(move |db| rebuild_record(db, &id).map(Some)).await
    }

    /// Oldest first, with no more than this many records, and none that is large.
    /// A task with an attempt always gets its record, since it may hold a slot.
    pub(crate) async fn unfinished(
        &self,
        mut records: usize,
    ) -> Result<Vec<Unfinished>, JournalError> {
        self.read(move |db| {
            db.prepare(
                "SELECT id, record, running, agent FROM tasks WHERE unfinished ORDER BY key",
            )?
            .query_map([], |row| {
                let record = row.get_ref(1)?;
                let is_wanted = row.get(2)? || records > 0 && !records::refers_to_content(record);
                records = records.saturating_sub(1);
                let record = is_wanted.then(|| records::decode(db, record).ok());
                Ok(Unfinished {
                    id: row.get(0)?,
                    agent: row.get(3)?,
                    record: record.flatten().map(Box::new),
                })
            })?
            .collect()
        })
        .await
    }

    /// The attempts that have not ended.
    pub async fn open_attempts(&self) -> Result<BTreeSet<AttemptId>, JournalError> {
        let select = "SELECT record ->> '$.attempt.id' AS attempt FROM tasks
            WHERE unfinished AND running AND json_valid(record) AND attempt IS NOT NULL";
        self.read(move |db| {
            db.prepare_cached(select)?
                .query_map([], |row| row.get(0))?
                .collect()
        })
        .await
    }

    /// The records of the tasks that have work in a checkout to save or deliver.
    pub async fn wrapping_up(&self) -> Result<Vec<Record>, JournalError> {
        let select = "SELECT record FROM tasks WHERE unfinished AND running
            AND json_valid(record) AND json_type(record, '$.wrap_up') = 'object'";
        self.read(move |db| {
            db.prepare_cached(select)?
                .query_map([], |row| records::decode(db, row.get_ref(0)?))?
                .collect()
        })
        .await
    }

    /// Whether this is the task's attempt, and has not ended.
    pub async fn is_open_attempt(
        &self,
        task: TaskId,
        attempt: AttemptId,
    ) -> Result<bool, JournalError> {
        let select = "SELECT 1 FROM tasks WHERE id = ? AND json_valid(record) AND record ->> '$.attempt.id' = ?";
        self.read(move |db| db.prepare_cached(select)?.exists((task, attempt)))
            .await
    }

    /// Deletes a batch of the tasks that reached a terminal state before then, and counts them.
    pub async fn prune_tasks(
        &self,
        before: Timestamp,
        leaves_stubs: bool,
    ) -> Result<usize, JournalError> {
        self.write(move |db| {
            let pruned: Vec<(TaskId, Option<Record>)> = db
                .prepare_cached(
                    "DELETE FROM tasks WHERE key IN (SELECT key FROM tasks WHERE ended_at < ? LIMIT ?)
                     RETURNING id, record",
                )?
                .query_map(params![before.as_millisecond(), PRUNE_BATCH], |row| {
                    let record = row.get_ref(1)?;
                    let record = leaves_stubs.then(|| records::decode(db, record).ok());
                    Ok((row.get(0)?, record.flatten().map(Record::into_stub)))
                })?
                .collect::<Result<_, _>>()?;
            let count = pruned.len();
            for (id, record) in pruned {
                if let Some(stub) = record {
                    db.prepare_cached("INSERT OR REPLACE INTO stubs VALUES (?, ?)")?
                        .execute(params![id, Json(stub)])?;
                }
            }
            Ok(count)
        })
        .await
    }
}

/// As much of a record as the task's other columns and its timeline tell.
fn rebuild_record(db: &Connection, id: &TaskId) -> rusqlite::Result<Record> {
    // Each reply has a note, so none has a higher serial than there are notes.
    let found: Option<(AgentName, ContextId, String, u32)> = db
        .query_row(
            "SELECT agent, context, caller, (SELECT count(*) FROM timeline WHERE task = tasks.key)
             FROM tasks WHERE id = ?",
            [id],
            |row| row.try_into(),
        )
        .optional()?;
    let (agent, context, handle, notes) = found.unwrap_or_default();
    let caller = Caller {
        handle,
        ..Caller::default()
    };
    Ok(Record::rebuilt(agent, context, caller, notes.into()))
}
