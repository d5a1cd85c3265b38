//! Retention and backups.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const A_MOMENT_IN_DAYS: f64 = 0.000_000_1;

#[test]
fn a_pruned_task_does_not_run_again_even_if_inkbox_shows_it_active() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo done");
    let unanswered = task.snapshot();
    onit.admit(&task);
    onit.wait_until_idle();
    let setup = onit.terminate().with_frequent_sweeps();
    let onit = setup
        .with("journal.retention_days", A_MOMENT_IN_DAYS)
        .start();
    wait_until("the task to go", || !onit.knows(&task.id));

    task.roll_back(unanswered);

    assert_eq!(onit.deliver(&task.message_event()).result(), "duplicate");
    task.ends_as("failed");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn a_retry_of_a_pruned_message_starts_nothing() {
    let onit = Setup::embedded().start();
    let request = user_message("echo once");
    let id = onit.call("SendMessage", request.clone())["result"]["task"]["id"].take();
    let onit = onit
        .terminate()
        .with("journal.retention_days", A_MOMENT_IN_DAYS)
        .start();
    wait_until("the task to go", || {
        onit.call("GetTask", json!({ "id": id }))["error"].is_object()
    });

    assert_eq!(onit.call("SendMessage", request)["error"]["code"], -32004);
}

#[test]
fn after_a_clean_stop_the_journal_is_one_file() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("echo done");
    onit.wait_until_idle();

    let setup = onit.terminate();

    fs::copy(
        setup.folder.join("journal.db"),
        setup.folder.join("copy.db"),
    )
    .expect("a copy");
    setup
        .with("journal.path", "copy.db")
        .start()
        .wait_for_state(&id, "COMPLETED");
}

#[test]
fn a_backup_of_a_live_journal_is_private_and_finishes_its_tasks() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause; echo done");
    onit.turn(&id, 1);
    fs::write(onit.folder().join("a copy?.db.partial"), "public").expect("a leftover");
    let back_up = || {
        onit.setup
            .run(&["backup", "a copy?.db", "--config", "config.toml"])
            .wait()
    };

    assert_eq!(back_up().code, Some(0));
    assert!(back_up().stderr.contains("never replaced"));

    let copy = fs::metadata(onit.folder().join("a copy?.db")).expect("a copy");
    assert_eq!(copy.permissions().mode() & 0o777, 0o600);
    let onit = onit.kill().with("journal.path", "a copy?.db").start();
    onit.paused_turn(&id, 2).resume();
    onit.wait_for_state(&id, "COMPLETED");
}
