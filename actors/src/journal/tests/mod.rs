//! The journal, on real files.

use crate::model::TaskRef;
mod formats;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, sync::mpsc};

use futures_util::{FutureExt, future::join_all};
use jiff::{Timestamp, civil::Date};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::{
    content::{Contents, Form},
    lifecycle::{Note, Record},
    model::{TaskState, Usage},
};

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("state/journal.db");
    (folder, path)
}

fn save(
    journal: &Journal,
    id: &str,
    state: TaskState,
) -> impl Future<Output = Result<(), JournalError>> + use<> {
    let mut record = Record::default();
    record.state = state;
    commit(journal, id, record)
}

fn commit(
    journal: &Journal,
    id: &str,
    record: Record,
) -> impl Future<Output = Result<(), JournalError>> + use<> {
    let entries = vec![Entry {
        at: Timestamp::now(),
        note: Note::Queued,
    }];
    journal.commit(Commit {
        id: id.into(),
        record,
        entries,
        program: "claude",
    })
}

async fn count(journal: &Journal, table: &'static str) -> u32 {
    let sql = format!("SELECT count(*) FROM {table}");
    journal
        .read(move |db| db.query_row(&sql, [], |row| row.get(0)))
        .await
        .unwrap()
}

/// Keeps the writer busy until the result is dropped, so that later writes share a batch.
async fn occupy(journal: &Journal) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (begin, begun) = oneshot::channel();
    drop(journal.write(move |_| {
        begin.send(()).unwrap();
        Ok(released.recv())
    }));
    begun.await.unwrap();
    release
}

/// Why a file that `prepare` made cannot be opened. It must be left as it was.
fn refusal(prepare: impl FnOnce(&Path)) -> OpenError {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal.db");
    prepare(&path);
    let before = fs::read(&path).unwrap();
    let error = Journal::open(&path).err().unwrap();
    assert_eq!(fs::read(&path).unwrap(), before);
    error
}

#[actix::test]
async fn writes_that_queue_up_share_one_commit() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let busy = occupy(&journal).await;
    let writes: Vec<_> = (0..50)
        .map(|n| save(&journal, &n.to_string(), TaskState::Working))
        .collect();
    assert_eq!(journal.status().pending, 51);
    drop(busy);
    assert!(join_all(writes).await.iter().all(Result::is_ok));
    assert_eq!((journal.status().commits, journal.status().pending), (2, 0));
    assert_eq!(count(&journal, "tasks").await, 50);
}

#[actix::test]
async fn a_write_that_fails_or_panics_is_undone_and_costs_no_other() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let busy = occupy(&journal).await;
    let before = save(&journal, "before", TaskState::Working);
    let failing = journal.write(|db| db.execute_batch("DELETE FROM tasks; SELECT * FROM nowhere"));
    let panicking = journal.write::<(), _>(|db| {
        db.execute_batch("DELETE FROM tasks")?;
        panic!("on purpose")
    });
    let after = save(&journal, "after", TaskState::Working);
    drop(busy);
    assert!(failing.await.is_err() && panicking.await.is_err());
    assert_eq!((before.await, after.await), (Ok(()), Ok(())));
    assert_eq!(count(&journal, "tasks").await, 2);
}

#[actix::test]
async fn a_write_stands_though_no_one_waits_for_it() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    drop(save(&journal, "t", TaskState::Working));
    save(&journal, "t", TaskState::Completed).await.unwrap();
    let row = journal.find_task("t".into()).await.unwrap().unwrap();
    assert_eq!(row.state, TaskState::Completed);
    assert_eq!(count(&journal, "timeline").await, 2);
}

#[actix::test]
async fn every_commit_is_flushed_to_private_files() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
    let settings = journal
        .write(|db| db.query_row(sql, [], |row| row.try_into()))
        .await;
    assert_eq!(settings, Ok(("wal".to_owned(), 2)));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let folder = path.parent().unwrap();
    assert_eq!(mode(folder), 0o700);
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|file| mode(&file.unwrap().path()));
    assert_eq!(files.collect::<Vec<_>>(), [0o600; 4]);
}

#[actix::test]
async fn a_journal_has_one_owner_at_a_time() {
    let (_folder, path) = scratch();
    let owner = Journal::open(&path).unwrap();
    assert!(matches!(Journal::open(&path), Err(OpenError::InUse)));
    save(&owner, "t", TaskState::Working).await.unwrap();
    drop(owner);
    assert_eq!(count(&Journal::open(&path).unwrap(), "tasks").await, 1);
}

#[test]
fn a_corrupt_foreign_or_newer_file_is_refused_untouched() {
    let database =
        |sql| move |path: &Path| Connection::open(path).unwrap().execute_batch(sql).unwrap();
    let garbage = |path: &Path| fs::write(path, "not a database ".repeat(99)).unwrap();
    assert!(matches!(refusal(garbage), OpenError::Corrupt(_)));
    assert!(matches!(
        refusal(database("CREATE TABLE recipes (name)")),
        OpenError::Corrupt(_)
    ));
    assert!(matches!(
        refusal(database("PRAGMA user_version = 99")),
        OpenError::TooNew(99)
    ));
}

#[actix::test]
async fn a_damaged_record_costs_only_its_task_and_is_not_quoted() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    for id in ["damaged", "whole"] {
        save(&journal, id, TaskState::Working).await.unwrap();
    }
    let damage = r#"UPDATE tasks SET unfinished = 1; UPDATE tasks SET record = '"private"' WHERE id = 'damaged'"#;
    journal.write(|db| db.execute_batch(damage)).await.unwrap();
    let tasks = journal.unfinished(2).await.unwrap();
    assert!(tasks[0].record.is_none() && tasks[1].record.is_some());
    let error = journal.load_record("damaged".into()).await.unwrap_err();
    assert!(matches!(error, JournalError::Damaged(text) if !text.contains("private")));
}

#[actix::test]
async fn retention_prunes_only_what_ended_long_enough_ago() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let start = Timestamp::now();
    for state in TaskState::KNOWN {
        save(&journal, &state.to_string(), state).await.unwrap();
    }
    assert_eq!(journal.prune_tasks(start, false).await, Ok(0));
    assert_eq!(journal.prune_tasks(Timestamp::MAX, false).await, Ok(4));
    for state in TaskState::KNOWN {
        let stored = journal.find_task(state.to_string().into()).await.unwrap();
        assert_eq!(stored.is_none(), state.is_terminal());
    }
    assert_eq!(count(&journal, "timeline").await, 4);
}

/// Stores a finished task of Ada's, with its last attempt's report of tokens and dollars.
async fn save_usage(journal: &Journal, attempt: &str, input_tokens: u64, cost_usd: Option<f64>) {
    let spending = Usage {
        input_tokens,
        cost_usd,
        ..Usage::default()
    };
    let mut record = json!(Record::default());
    record["state"] = json!(TaskState::Completed);
    record["caller"]["handle"] = json!("ada");
    record["work"]["spending"] = json!([attempt, spending]);
    let record = serde_json::from_value(record).unwrap();
    commit(journal, "t", record).await.unwrap();
}

/// Ada's tasks, tokens, unpriced tokens and dollars, over all days, since a test may span midnight.
async fn used(journal: &Journal) -> (u64, u64, u64, Option<f64>) {
    let all = journal
        .usage(Grouping::Caller, Date::ZERO, None)
        .await
        .unwrap();
    let [(caller, it)] = &all[..] else {
        panic!("{all:?}");
    };
    assert_eq!(caller, "ada");
    (it.tasks, it.input_tokens, it.unpriced_tokens, it.cost_usd)
}

#[actix::test]
async fn daily_usage_is_the_sum_of_the_attempts_last_reports_and_outlives_pruning() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    save_usage(&journal, "first", 300, None).await;
    assert_eq!(used(&journal).await, (1, 300, 300, None));
    for (attempt, tokens, dollars) in [
        ("first", 200, Some(0.25)),
        ("first", 200, Some(0.25)),
        ("second", 50, None),
    ] {
        save_usage(&journal, attempt, tokens, dollars).await;
    }
    assert_eq!(used(&journal).await, (1, 250, 50, Some(0.25)));

    assert_eq!(journal.prune_tasks(Timestamp::MAX, false).await, Ok(1));

    assert_eq!(count(&journal, "usage").await, 0);
    assert_eq!(used(&journal).await, (1, 250, 50, Some(0.25)));
}

#[actix::test]
async fn a_pruned_task_that_is_stored_again_is_not_counted_again() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    save_usage(&journal, "first", 100, None).await;
    assert_eq!(journal.prune_tasks(Timestamp::MAX, true).await, Ok(1));

    // A late webhook does this, to note its verdict.
    let stub = journal.load_record("t".into()).await.unwrap();
    commit(&journal, "t", stub.unwrap()).await.unwrap();

    assert_eq!(used(&journal).await, (1, 100, 100, None));
}

#[actix::test]
async fn a_conversation_is_kept_for_as_long_as_its_context_has_a_task() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let mut record = Record::default();
    record.state = TaskState::Completed;
    record.caller.id = "ci".into();
    record.work.conversation = Some("one".into());
    commit(&journal, "t1", record).await.unwrap();
    let find = |caller: &str, program| {
        let mut task = TaskRef::default();
        task.caller.id = caller.into();
        journal.conversation(task, program)
    };

    assert_eq!(journal.prune_conversations(Timestamp::MAX).await, Ok(0));
    assert_eq!(find("another", "claude").await, Ok(None));
    assert_eq!(find("ci", "codex").await, Ok(None));
    let kept = find("ci", "claude").await.unwrap();
    assert_eq!(kept.unwrap().id.as_str(), "one");

    journal.prune_tasks(Timestamp::MAX, false).await.unwrap();
    assert_eq!(journal.prune_conversations(Timestamp::MAX).await, Ok(1));
}

#[actix::test]
async fn a_migration_first_copies_the_journal_and_a_failed_one_changes_nothing() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    save(&journal, "t1", TaskState::Working).await.unwrap();
    let mut db = Connection::open(&path).unwrap();
    let mut migrate = |sql| {
        let all = [&migrations::all()[..], &[rusqlite_migration::M::up(sql)]].concat();
        open::migrate(&mut db, &path, &all)
    };

    assert!(migrate("DELETE FROM tasks; nonsense").is_err());
    migrate("DELETE FROM tasks").unwrap();

    assert_eq!(count(&journal, "tasks").await, 0);
    let copy = sibling(&path, &format!("format-{}", migrations::FORMAT));
    assert_eq!(count(&Journal::open(&copy).unwrap(), "tasks").await, 1);
}

#[actix::test]
async fn a_checkpoint_that_a_reader_blocks_is_an_error() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let reader = Connection::open(&path).unwrap();
    reader
        .execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT * FROM tasks")
        .unwrap();
    save(&journal, "t1", TaskState::Working).await.unwrap();

    assert!(journal.checkpoint().await.is_err());
    drop(reader);
    assert_eq!(journal.checkpoint().await, Ok(()));
}

#[actix::test]
async fn the_log_stays_short_though_some_reader_is_always_at_work() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let mut longest = 0;
    for number in 0..80u8 {
        // It holds the log as it is until the write after it has been answered.
        let (release, released) = mpsc::channel::<()>();
        let (begin, begun) = oneshot::channel();
        let reader = journal.clone();
        actix::spawn(async move {
            let hold = move |db: &Connection| {
                db.query_row("SELECT count(*) FROM contents", [], |_| Ok(begin.send(())))?
                    .unwrap();
                Ok(released.recv())
            };
            reader.read(hold).await
        });
        begun.await.unwrap();
        let mut contents = Contents::default();
        contents.add(vec![number; 700_000], Form::Base64);
        journal.store(&"t".into(), contents).await.unwrap();
        drop(release);
        journal.write(|_| Ok(())).await.unwrap();
        let bytes = fs::metadata(files::beside(&path, "-wal")).unwrap().len();
        if bytes < longest {
            return;
        }
        longest = bytes;
    }
    panic!("the log grew to {longest} bytes, and never shrank");
}

#[actix::test]
async fn searches_that_take_every_scanner_delay_no_read_of_a_task() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    save(&journal, "t", TaskState::Working).await.unwrap();
    let (begin, mut begun) = tokio::sync::mpsc::unbounded_channel();
    let mut releases = Vec::new();
    for _ in 0..SCANNERS + READERS {
        let (release, released) = mpsc::channel::<()>();
        let (journal, begin) = (journal.clone(), begin.clone());
        let hold = move |_: &Connection| Ok((begin.send(()), released.recv()));
        actix::spawn(async move { journal.scan(hold).await });
        releases.push(release);
    }
    for _ in 0..SCANNERS {
        begun.recv().await.unwrap();
    }
    let mut search = Box::pin(journal.list_tasks(Filter::default(), 1));
    assert!((&mut search).now_or_never().is_none());

    assert!(journal.load_record("t".into()).await.unwrap().is_some());

    assert!((&mut search).now_or_never().is_none());
    drop(releases);
    assert_eq!(search.await.unwrap().len(), 1);
}

#[actix::test]
async fn a_search_goes_on_across_its_slices() {
    let (_folder, path) = scratch();
    let journal = Journal::open(&path).unwrap();
    let id = |n| format!("task-{n}-{}", if n % 1500 == 0 { "rare" } else { "usual" });
    join_all((0..4600).map(|n| save(&journal, &id(n), TaskState::Working))).await;
    let filter = Filter {
        words: "RARE".into(),
        ..Filter::default()
    };

    let found = journal.list_tasks(filter, 9).await.unwrap();

    let found: Vec<_> = found.iter().map(|row| row.task_id.to_string()).collect();
    assert_eq!(found, [4500, 3000, 1500, 0].map(id));
    assert_eq!(journal.ids_like("rare", 9).await.unwrap().len(), 4);
}
