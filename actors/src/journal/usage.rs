//! What attempts have cost. It outlives their tasks.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Journal, JournalError, Json};
use crate::{
    lifecycle::{Record, Spending, Work},
    model::TaskId,
};

impl Journal {
    /// What a task keeps of its attempts. Nothing else of its record is read, or need be sound.
    pub async fn work_of(&self, task: TaskId) -> Result<Work, JournalError> {
        self.read(move |db| {
            let found: Option<rusqlite::Result<Json<Work>>> = db
                .prepare_cached(
                    "SELECT record -> 'work' FROM tasks WHERE id = ? AND json_valid(record)",
                )?
                .query_row([task], |row| Ok(row.get(0)))
                .optional()?;
            Ok(found
                .and_then(Result::ok)
                .map(|it| it.0)
                .unwrap_or_default())
        })
        .await
    }

    /// What all of a task's attempts have reported, if any has.
    pub async fn spending_of(&self, task: TaskId) -> Result<Option<Spending>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT count(*), total(input_tokens), total(output_tokens), sum(cost_usd)
                 FROM usage WHERE task = ?",
            )?
            .query_row([task], |row| {
                let (attempts, input, output, cost_usd): (u32, f64, f64, _) = row.try_into()?;
                Ok((attempts > 0).then_some(Spending {
                    input_tokens: input as u64,
                    output_tokens: output as u64,
                    cost_usd,
                    conversation_cost_usd: None,
                }))
            })
        })
        .await
    }
}

/// Keeps the row of the task's last attempt as the record has it.
pub(super) fn store(db: &Connection, task: &TaskId, record: &Record) -> rusqlite::Result<()> {
    let Some((attempt, spending)) = &record.work().spending else {
        return Ok(());
    };
    let count = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
    db.prepare_cached(
        "INSERT INTO usage (task, attempt, caller, at, input_tokens, output_tokens, cost_usd)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET input_tokens = ?5, output_tokens = ?6, cost_usd = ?7
         WHERE (input_tokens, output_tokens, cost_usd) IS NOT (?5, ?6, ?7)",
    )?
    .execute(params![
        task,
        attempt,
        record.caller.handle,
        Timestamp::now().as_millisecond(),
        count(spending.input_tokens),
        count(spending.output_tokens),
        spending.cost_usd
    ])?;
    Ok(())
}
