//! A journal that any release wrote opens in this one, and its tasks finish.
//!
//! A release with a new format adds its journal with
//! `SAVE_JOURNAL=tests/journals/format-N.db cargo test journal_formats`. None is ever replaced.

use std::path::Path;
use std::{env, fs};

use rusqlite::Connection;

use crate::support::*;

/// It stays running until the journal is opened again, in a folder that has this file.
const UNTIL_REOPENED: &str = "[ -e reopened ] || pause; echo done";

#[test]
fn every_released_journal_opens_and_its_tasks_finish() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/journals"));
    let journals: Vec<_> = folder.expect("the journals").flatten().collect();

    assert!(!journals.is_empty());
    journals.iter().for_each(|journal| finish(&journal.path()));
}

#[test]
fn so_does_one_that_this_version_writes() {
    let (setup, journal) = crash_with_a_task_in_every_phase();
    let copy = env::var("SAVE_JOURNAL").map_or(setup.folder.join("copy.db"), Into::into);

    journal
        .execute("VACUUM INTO ?", [copy.to_str()])
        .expect("a new file");

    finish(&copy);
}

/// Each task is named after its phase.
fn crash_with_a_task_in_every_phase() -> (Setup, Connection) {
    let away = Setup::embedded().start();
    let setup = as_its_own_peer(Setup::embedded()).with_peer("away", &away.url, "token");
    // A saved journal is opened for years to come, and no task's time may have run out by then.
    let onit = setup
        .with("delegation.timeout_seconds", 315_360_000)
        .with("worker.timeout_seconds", 315_360_000)
        .with("worker.max_concurrent", 2)
        .with("authority.retry_seconds", 60)
        .start();
    let journal = Connection::open(onit.folder().join("journal.db")).expect("a journal");
    let refusals = "
        CREATE TRIGGER no_admission BEFORE INSERT ON tasks WHEN new.id = 'verifying'
            BEGIN SELECT RAISE(ABORT, 'refused'); END;
        CREATE TRIGGER no_reply BEFORE INSERT ON inbox_events
            WHEN ((SELECT id FROM inbox_tasks WHERE key = new.task), new.serial)
                IN (VALUES ('acknowledging', 1), ('replying', 2))
            BEGIN SELECT RAISE(ABORT, 'refused'); END";
    journal.execute_batch(refusals).expect("triggers");
    let start = |id: &str, text: &str| send(&onit, id, "m1", text);
    let has_reached_its_peer =
        |id| onit.wait_for_phase(id, "parked")["delegations"][0]["task_id"].is_string();

    start("completed", "echo done");
    start("asking", "outcome ask_caller 'Which branch?'");
    start("stopping", "delegate away pause");
    wait_until("a delegation", || has_reached_its_peer("stopping"));
    let _gone = away.kill();
    onit.cancel_as_operator("stopping");
    onit.wait_for_state("completed", "COMPLETED");
    onit.wait_for_state("asking", "INPUT_REQUIRED");
    start("parked", &format!("delegate me '{UNTIL_REOPENED}'"));
    wait_until("a delegation", || has_reached_its_peer("parked"));
    for phase in ["acknowledging", "replying"] {
        start(phase, "echo done");
        wait_until("a refusal", || {
            onit.wait_for_phase(phase, phase)["error"].is_string()
        });
    }
    for phase in ["running", "queued"] {
        start(phase, UNTIL_REOPENED);
        onit.wait_for_phase(phase, phase);
    }
    start("verifying", "echo done").assert_try_later();
    onit.wait_for_phase("stopping", "stopping");

    let setup = onit.kill();
    let mend = "DROP TRIGGER no_admission; DROP TRIGGER no_reply";
    journal.execute_batch(mend).expect("a journal");
    (setup, journal)
}

fn finish(journal: &Path) {
    // A failure then says which one it was.
    println!("Opening {}", journal.display());
    let setup = Setup::embedded().with("journal.retention_days", 0);
    let setup = as_its_own_peer(setup);
    for leftover in ["journal.db-wal", "journal.db-shm"] {
        let _ = fs::remove_file(setup.folder.join(leftover));
    }
    fs::copy(journal, setup.folder.join("journal.db")).expect("a copy");
    fs::write(setup.folder.join("reopened"), "").expect("a file");

    let onit = setup.start();
    send(&onit, "asking", "m2", "echo done").json();
    let woken = onit.paused_turn("parked", 1);
    assert_eq!(woken.results()[0]["text"], "done");
    woken.complete("done");

    let turns_left = [
        ("completed", 0),
        ("replying", 0),
        ("verifying", 1),
        ("acknowledging", 1),
        ("queued", 1),
        ("running", 1),
        ("parked", 1),
        ("asking", 1),
    ];
    for (id, turns) in turns_left {
        let task = onit.wait_for_state(id, "COMPLETED");
        assert_eq!(task["artifacts"][0]["parts"][0]["text"], "done");
        assert_eq!(
            task["history"]
                .to_string()
                .matches("Expect an update")
                .count(),
            1
        );
        assert_eq!(onit.runs(id), turns, "{id}");
    }
    onit.wait_until_idle();
    assert_eq!(onit.inspect("stopping")["state"], "canceled");
    assert_eq!(onit.inspect("completed")["messages"][2]["text"], "done");
}

/// So that both ends of a delegation are in the one journal.
fn as_its_own_peer(setup: Setup) -> Setup {
    let first = setup.start();
    let url = first.url.clone();
    first.kill_keeping_its_port().with_peer("me", &url, "token")
}

fn send(onit: &Onit, id: &str, message_id: &str, text: &str) -> Response {
    let mut event = embedded_event("message", message_id, text);
    event["data"]["task_id"] = id.into();
    event["data"]["context_id"] = id.into();
    onit.webhook(event).send()
}
