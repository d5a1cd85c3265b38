//! A journal whose files are deleted or replaced under a running onit.

use std::fs;

use crate::support::*;

fn serving() -> Onit {
    let onit = Setup::embedded().with("journal.path", "journal.db").start();
    onit.wait_for_state(&onit.start_task("echo before"), "COMPLETED");
    onit.wait_until_idle();
    onit
}

fn assert_refuses_work(onit: &Onit, cause: &str) {
    assert_eq!(onit.health(), 503);
    let event = embedded_event("created", "m1", "echo later");
    onit.webhook(&event).send().assert_try_later();
    wait_until("the cause in the log", || {
        onit.folder().log().contains(cause)
    });
}

#[test]
fn a_journal_that_is_moved_away_takes_nothing_until_it_is_back() {
    let onit = serving();
    let (journal, aside) = (
        onit.folder().join("journal.db"),
        onit.folder().join("aside"),
    );

    fs::rename(&journal, &aside).expect("a move");
    assert_refuses_work(&onit, "deleted or moved");
    fs::rename(&aside, &journal).expect("a move");

    assert_eq!(onit.health(), 200);
    onit.wait_for_state(&onit.start_task("echo after"), "COMPLETED");
}

#[test]
fn what_was_in_a_deleted_log_survives_a_kill() {
    let onit = serving();
    let task = onit.start_task("echo kept");
    onit.wait_for_state(&task, "COMPLETED");

    fs::remove_file(onit.folder().join("journal.db-wal")).expect("a log");
    assert_refuses_work(&onit, "-wal file was deleted");

    onit.kill().start().wait_for_state(&task, "COMPLETED");
}

#[test]
fn a_backup_that_is_restored_too_early_is_not_written_to() {
    for restore in [
        |from, to| fs::rename(from, to),
        |from, to| fs::copy(from, to).map(drop),
    ] {
        let onit = serving();
        let (journal, backup) = (
            onit.folder().join("journal.db"),
            onit.folder().join("backup"),
        );
        let task = onit.start_task("echo kept");
        onit.wait_for_state(&task, "COMPLETED");
        onit_actors::journal::back_up(&journal, &backup).expect("a backup");
        let saved = fs::read(&backup).expect("a backup");

        restore(backup, journal.clone()).expect("a restore");
        assert_refuses_work(&onit, "was replaced");
        let setup = onit.terminate();

        assert!(fs::read(&journal).is_ok_and(|found| found == saved));
        setup.start().wait_for_state(&task, "COMPLETED");
    }
}

#[test]
fn another_programs_checkpoint_is_no_replacement() {
    let onit = serving();
    let shell = rusqlite::Connection::open(onit.folder().join("journal.db")).expect("the journal");

    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    shell
        .query_row(checkpoint, [], |_| Ok(()))
        .expect("a checkpoint");

    onit.wait_for_state(&onit.start_task("echo after"), "COMPLETED");
}

#[test]
fn removing_the_lock_file_admits_no_second_owner() {
    let onit = serving();
    let journal = onit.folder().join("journal.db");

    fs::remove_file(onit.folder().join("journal.db.lock")).expect("a lock file");
    let second = Setup::embedded().with("journal.path", journal.to_string_lossy().as_ref());

    assert!(second.refusal().contains("in use by another onit"));
    assert_eq!(onit.health(), 200);
}
