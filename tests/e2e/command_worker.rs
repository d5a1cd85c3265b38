//! What a `command` worker is given, and what onit makes of its output.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::stand_in::{API_KEY, CALLER};
use crate::support::*;

const MAX_ANSWER_BYTES: usize = 8 << 20;

#[test]
fn stdin_is_the_callers_text_and_stdout_is_the_answer() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.command", vec!["cat"])
        .start();
    // More than a pipe holds, so that writing stdin before reading stdout would hang.
    let text = format!("  \"Grüße\" $(id) \\n 🦀\n\n{}", "word ".repeat(50_000));

    let task = onit.submit(&text);

    assert!(task.ends_as("completed") == text.trim_end());
}

#[test]
fn a_worker_need_not_read_its_input() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.command", vec!["echo", "unread; $HOME"])
        .start();

    let task = onit.submit(&"word ".repeat(50_000));

    task.assert_completes_with("unread; $HOME");
}

#[test]
fn a_data_part_arrives_as_a_line_of_json() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("See below.");
    task.follow_up_with(json!([{ "data": { "pr": 7 } }, { "text": "echo done" }]));

    onit.admit(&task);

    task.assert_completes_with("done");
    let input = onit.turn(&task.id, 1).input();
    assert!(input.lines().any(|line| line == r#"{"pr":7}"#), "{input}");
}

#[test]
fn the_environment_describes_the_turn_and_holds_none_of_onits_secrets() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_env("INKBOX_API_KEY", API_KEY)
        .with_env("ONIT_ADMIN__TOKEN", "admin-token")
        .with_env("EDITOR", "ed")
        .start();
    let task = onit.submit("echo done");

    let turn = onit.turn(&task.id, 1);

    let message_id = task.snapshot().latest_from_caller().id.clone();
    for (name, value) in [
        ("ONIT_TASK_ID", Some(task.id.as_str())),
        ("ONIT_CONTEXT_ID", Some(&task.context_id)),
        ("ONIT_MESSAGE_ID", Some(&message_id)),
        ("ONIT_CALLER", Some(CALLER)),
        ("ONIT_TURN", Some("1")),
        ("ONIT_ATTEMPT", Some("1")),
        ("EDITOR", Some("ed")),
        ("INKBOX_API_KEY", None),
        ("ONIT_ADMIN__TOKEN", None),
    ] {
        assert_eq!(turn.env(name).as_deref(), value, "{name}");
    }
}

#[test]
fn the_turn_routes_refuse_a_wrong_token_and_a_bad_body() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);
    let url = format!("{}/outcome", turn.env("ONIT_TURN_URL").expect("a URL"));
    let failure = json!({ "intent": "fail", "text": "No." });

    assert_eq!(post(&url, &failure).send().status, 401);
    assert_eq!(post(&url, &failure).bearer("guess").send().status, 401);
    for (route, body) in [
        ("outcome", json!({ "intent": "progress", "text": "No." })),
        ("outcome", json!({ "intent": "complete" })),
        ("tool", json!({})),
    ] {
        assert_eq!(turn.call(route, body.clone()).status, 400, "{body}");
    }

    turn.resume();
    task.assert_completes_with("done");
}

#[test]
fn output_that_is_not_utf8_is_still_an_answer() {
    let (_inkbox, onit) = against_inkbox();

    onit.submit(r"printf 'caf\351 au lait'")
        .assert_completes_with("caf\u{fffd} au lait");
}

#[test]
fn the_largest_answer_arrives_whole() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit(&format!(
        r"head -c {MAX_ANSWER_BYTES} /dev/zero | tr '\0' x"
    ));

    assert_eq!(task.ends_as("completed").len(), MAX_ANSWER_BYTES);
}

#[test]
fn endless_output_fails_the_task() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit("yes");

    assert!(task.ends_as("failed").len() < 300);
    onit.turn(&task.id, 1).wait_until_gone();
}

#[test]
fn of_a_flood_on_stderr_only_the_tail_is_kept() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit("yes | head -c 20000000 >&2; echo last-$((6 * 7)) >&2; exit 1");

    task.ends_as("failed");
    let record = onit.inspect(&task.id).to_string();
    assert!(record.contains("last-42"));
    assert!(record.len() < 200_000, "{} bytes", record.len());
}

#[test]
fn a_worker_that_closes_its_pipes_is_still_waited_for() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("echo done; exec >&- 2>&-; pause");
    let turn = onit.paused_turn(&task.id, 1);

    onit.run_another_task();
    assert!(task.sent(Outcome).is_empty());

    turn.resume();
    task.assert_completes_with("done");
}

#[test]
fn a_worker_that_has_vanished_since_the_start_fails_the_task() {
    let setup = Setup::inkbox(&StandIn::start()).with("worker.command", vec!["./vanishing"]);
    let program = setup.folder.join("vanishing");
    fs::write(&program, "#!/bin/sh\n").expect("a program");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).expect("a mode");
    let onit = setup.start();
    fs::remove_file(program).expect("the program");

    let failure = onit.submit("anything").ends_as("failed");

    assert!(
        !failure.contains("vanishing"),
        "a path reached the caller: {failure}"
    );
}
