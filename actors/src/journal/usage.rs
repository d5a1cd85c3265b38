//! What attempts have cost, each by itself and summed by day. The sums outlive their tasks.

use std::array;

use jiff::{Timestamp, civil::Date};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Commit, Journal, JournalError, Json, conversations};
use crate::{
    lifecycle::{Note, Record, Work},
    model::{TaskId, Usage, day_of},
};

/// Of a row of `usage`.
const UNPRICED: &str = "iif(cost_usd IS NULL, input_tokens + output_tokens, unpriced_tokens)";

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
        caller: Option<String>,
    ) -> Result<Vec<(String, Totals)>, JournalError> {
        self.totals(by, since, Date::MAX, caller).await
    }

    pub(crate) async fn totals(
        &self,
        by: Grouping,
        first: Date,
        last: Date,
        caller: Option<String>,
    ) -> Result<Vec<(String, Totals)>, JournalError> {
        self.scan(move |db| { db.prepare_cached(&format!(
                "SELECT {by}, total(tasks), total(input_tokens), total(output_tokens), total(unpriced_tokens),
                    round(max(sum(cost_usd), 0), 9)
                 FROM daily_usage WHERE day BETWEEN ?1 AND ?2 AND (?3 IS NULL OR caller = ?3) GROUP BY 1 ORDER BY 1"
            ))?
            .query_map((first.to_string(), last.to_string(), caller), |row| {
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
            db.prepare_cached(&format!("SELECT count(*), total(input_tokens), total(output_tokens), total({UNPRICED}), sum(cost_usd)
                 FROM usage JOIN tasks ON key = task WHERE id = ?"))?
            .query_row([task], |row| {
                let (attempts, input, output, unpriced, cost_usd): (u32, f64, f64, f64, Option<f64>) = row.try_into()?;
                Ok((attempts > 0).then_some(Usage {
                    input_tokens: input as u64,
                    output_tokens: output as u64,
                    cost_usd,
                    unpriced_tokens: cost_usd.map_or(0, |_| unpriced as u64), ..Usage::default()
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
    add_to_day(db, record, today(), 1, Amounts::default())
}

/// A task does not count while its caller's budget refuses it. For before its record is replaced.
pub(super) fn count_refusal(
    db: &Connection,
    Commit {
        id,
        record,
        entries,
        ..
    }: &Commit,
) -> rusqlite::Result<()> {
    if !record.is_refused()
        && !entries
            .iter()
            .any(|it| matches!(it.note, Note::Admitted { .. }))
    {
        return Ok(());
    }
    let was_refused = db
        .prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND json_valid(record) AND record -> 'refusal' IS NOT NULL")?
        .exists([id])?;
    match i32::from(was_refused) - i32::from(record.is_refused()) {
        0 => Ok(()),
        tasks => add_to_day(db, record, today(), tasks, Amounts::default()),
    }
}

/// Keeps the rows of the task's last attempt and of its summaries as the record has them.
pub(super) fn store(db: &Connection, task: i64, commit: &Commit) -> rusqlite::Result<()> {
    let (record, work) = (&commit.record, &commit.record.work);
    if let Some((attempt, usage)) = work.spending.as_deref()
        && let Some(old) = replace_row(db, task, attempt.as_str(), usage)?
    {
        if usage.conversation_cost_usd.is_some() {
            conversations::store_totals(db, commit, usage)?;
        }
        let new = Amounts::of(usage);
        let mut change = new.minus(old);
        if let Some(midnight) = &work.midnight {
            let then = Amounts::of(&midnight.used);
            let correction = new.min(then).minus(old.min(then));
            add_to_day(db, record, midnight.day, 0, correction)?;
            change = change.minus(correction);
        }
        add_to_day(db, record, today(), 0, change)?;
    }
    if let Some(usage) = &work.summaries
        && let Some(old) = replace_row(db, task, SUMMARIES, usage)?
    {
        add_to_day(db, record, today(), 0, Amounts::of(usage).minus(old))?;
    }
    Ok(())
}

/// In place of an attempt's id.
const SUMMARIES: &str = "summaries";

/// What a day's row sums up.
#[derive(Clone, Copy, Default, PartialEq)]
struct Amounts {
    /// Input, output, and those of unknown cost.
    tokens: [i64; 3],
    cost_usd: Option<f64>,
}

impl Amounts {
    fn of(usage: &Usage) -> Self {
        let tokens =
            [usage.input_tokens, usage.output_tokens, usage.unpriced()].map(u64::cast_signed);
        Self {
            tokens,
            cost_usd: usage.cost_usd,
        }
    }

    fn minus(self, other: Self) -> Self {
        let usd = self.cost_usd.unwrap_or_default() - other.cost_usd.unwrap_or_default();
        Self {
            tokens: array::from_fn(|index| self.tokens[index] - other.tokens[index]),
            cost_usd: self.cost_usd.or(other.cost_usd).and(Some(usd)),
        }
    }

    fn min(self, other: Self) -> Self {
        Self {
            tokens: array::from_fn(|index| self.tokens[index].min(other.tokens[index])),
            cost_usd: self.cost_usd.zip(other.cost_usd).map(|(a, b)| a.min(b)),
        }
    }
}

/// Gives what the row had, unless that is the same.
fn replace_row(
    db: &Connection,
    task: i64,
    attempt: &str,
    usage: &Usage,
) -> rusqlite::Result<Option<Amounts>> {
    let old = db
        .prepare_cached(&format!("SELECT input_tokens, output_tokens, {UNPRICED}, cost_usd FROM usage WHERE task = ? AND attempt = ?"))?
        .query_row(params![task, attempt], |row| Ok(Amounts { tokens: [row.get(0)?, row.get(1)?, row.get(2)?], cost_usd: row.get(3)? }))
        .optional()?;
    let new @ Amounts {
        tokens: [input, output, unpriced],
        cost_usd,
    } = Amounts::of(usage);
    if old == Some(new) {
        return Ok(None);
    }
    db.prepare_cached("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![task, attempt, input, output, cost_usd, unpriced])?;
    Ok(Some(old.unwrap_or_default()))
}

fn add_to_day(
    db: &Connection,
    record: &Record,
    day: Date,
    tasks: i32,
    change: Amounts,
) -> rusqlite::Result<()> {
    let [input, output, unpriced] = change.tokens;
    db.prepare_cached(
        "INSERT INTO daily_usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
             tasks = tasks + ?4, input_tokens = input_tokens + ?5, output_tokens = output_tokens + ?6,
             unpriced_tokens = unpriced_tokens + ?7, cost_usd = coalesce(cost_usd + ?8, cost_usd, ?8)",
    )?
    .execute(params![day.to_string(), record.caller.handle, record.agent, tasks, input, output, unpriced, change.cost_usd])
    .map(drop)
}

fn today() -> Date {
    day_of(Timestamp::now())
}
