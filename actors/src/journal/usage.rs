//! What attempts have cost, each by itself and summed by day. The sums outlive their tasks.

use jiff::{Timestamp, civil::Date};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Commit, Journal, JournalError, Json, conversations};
use crate::{
    lifecycle::{Record, Work},
    model::{TaskId, Usage, day_of},
};

/// What usage is summed by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Caller,
    Agent,
    Day,
}

/// The usage of one caller, agent or day.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub tasks: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` if no cost was reported.
    pub cost_usd: Option<f64>,
    /// The tokens whose cost is unknown.
    pub unpriced_tokens: u64,
}

display_as_serialized!(Grouping);

impl Journal {
    /// The usage from the start of a day on, in the order of the groups' names.
    pub async fn usage(
        &self,
        by: Grouping,
        since: Date,
    ) -> Result<Vec<(String, Totals)>, JournalError> {
        self.totals(by, since, Date::MAX).await
    }

    pub(crate) async fn totals(
        &self,
        by: Grouping,
        first: Date,
        last: Date,
    ) -> Result<Vec<(String, Totals)>, JournalError> {
        self.scan(move |db| { db.prepare_cached(&format!(
                "SELECT {by}, total(tasks), total(input_tokens), total(output_tokens), total(unpriced_tokens),
                    round(max(sum(cost_usd), 0), 9)
                 FROM daily_usage WHERE day BETWEEN ? AND ? GROUP BY 1 ORDER BY 1"
            ))?
            .query_map([first.to_string(), last.to_string()], |row| {
                let count = |column| row.get(column).map(|sum: f64| sum as u64);
                let totals = Totals {
                    tasks: count(1)?,
                    input_tokens: count(2)?,
                    output_tokens: count(3)?,
                    unpriced_tokens: count(4)?,
                    cost_usd: row.get(5)?,
                };
                Ok((row.get(0)?, totals))
            })?
            .collect()
        })
        .await
    }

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
    pub async fn spending_of(&self, task: TaskId) -> Result<Option<Usage>, JournalError> {
        self.read(move |db| {
            db.prepare_cached(
                "SELECT count(*), total(input_tokens), total(output_tokens), sum(cost_usd)
                 FROM usage JOIN tasks ON key = task WHERE id = ?",
            )?
            .query_row([task], |row| {
                let (attempts, input, output, cost_usd): (u32, f64, f64, _) = row.try_into()?;
                Ok((attempts > 0).then_some(Usage {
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

/// For a task whose row has just got its caller. That also happens to one that was pruned.
pub(super) fn count_task(db: &Connection, id: &TaskId, record: &Record) -> rusqlite::Result<()> {
    let was_counted = db
        .prepare_cached("SELECT 1 FROM stubs WHERE id = ?")?
        .exists([id])?;
    if was_counted {
        return Ok(());
    }
    let nothing = Usage::default();
    add_to_today(db, record, 1, (nothing, nothing))
}

/// Keeps the row of the task's last attempt as the record has it, and adds the change to today's.
pub(super) fn store(db: &Connection, task: i64, commit: &Commit) -> rusqlite::Result<()> {
    let record = &commit.record;
    let Some((attempt, spending)) = &record.work.spending else {
        return Ok(());
    };
    let new = Usage {
        conversation_cost_usd: None,
        ..*spending
    };
    let old = db
        .prepare_cached(
            "SELECT input_tokens, output_tokens, cost_usd FROM usage WHERE task = ? AND attempt = ?",
        )?
        .query_row(params![task, attempt], |row| {
            Ok(Usage {
                input_tokens: row.get(0).map(i64::cast_unsigned)?,
                output_tokens: row.get(1).map(i64::cast_unsigned)?,
                cost_usd: row.get(2)?,
                conversation_cost_usd: None,
            })
        })
        .optional()?;
    if old == Some(new) {
        return Ok(());
    }
    if let Some(usd) = spending.conversation_cost_usd {
        conversations::store_cost(db, commit, usd)?;
    }
    let [input, output] = [new.input_tokens, new.output_tokens].map(u64::cast_signed);
    db.prepare_cached("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?, ?)")?
        .execute(params![task, attempt, input, output, new.cost_usd])?;
    add_to_today(db, record, 0, (old.unwrap_or_default(), new))
}

fn add_to_today(
    db: &Connection,
    record: &Record,
    tasks: u32,
    (old, new): (Usage, Usage),
) -> rusqlite::Result<()> {
    let change = |count: fn(&Usage) -> i64| count(&new) - count(&old);
    db.prepare_cached(
        "INSERT INTO daily_usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
         ON CONFLICT DO UPDATE SET tasks = tasks + ?4, input_tokens = input_tokens + ?5,
            output_tokens = output_tokens + ?6, unpriced_tokens = unpriced_tokens + ?7,
            cost_usd = coalesce(cost_usd + ?8, cost_usd, ?8)",
    )?
    .execute(params![
        day_of(Timestamp::now()).to_string(),
        record.caller.handle,
        record.agent,
        tasks,
        change(|it| it.input_tokens.cast_signed()),
        change(|it| it.output_tokens.cast_signed()),
        change(|it| if it.cost_usd.is_some() {
            0
        } else {
            it.tokens()
        }),
        (new.cost_usd.or(old.cost_usd))
            .map(|_| new.cost_usd.unwrap_or_default() - old.cost_usd.unwrap_or_default()),
    ])
    .map(drop)
}
