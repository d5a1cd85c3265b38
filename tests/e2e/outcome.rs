//! Each generation ends in exactly one outcome.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn the_first_outcome_wins_over_later_ones_and_over_the_exit() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo from stdout; exit 1");
    let turn = onit.paused_turn(&task.id, 1);

    let first = turn.call("outcome", json!({ "intent": "complete", "text": "First." }));
    let second = turn.call("outcome", json!({ "intent": "fail", "text": "Second." }));
    turn.resume();

    assert_eq!((first.status, second.status), (200, 409));
    task.assert_completes_with("First.");
    onit.wait_until_idle();
    assert_eq!(task.sent(Outcome), ["First."]);
}

#[test]
fn a_worker_can_fail_the_task_in_its_own_words() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit("outcome fail 'There is no such branch.'");

    assert_eq!(task.ends_as("failed"), "There is no such branch.");
}

#[test]
fn an_outcome_is_durable_once_its_call_has_returned() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let turn = onit.paused_turn(&task.id, 1);
    let outage = inkbox.go_down();

    let response = turn.call("outcome", json!({ "intent": "complete", "text": "Kept." }));
    let setup = onit.kill();

    assert_eq!(response.status, 200);
    outage.lift();
    let onit = setup.start();
    task.assert_completes_with("Kept.");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn the_outcome_waits_for_an_update_in_flight() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let in_flight = inkbox.once(sends_of(Update), Fault::HoldRequest);
    let task = onit.submit("pause; echo done");
    in_flight.wait_for_hit();

    onit.paused_turn(&task.id, 1).resume();
    onit.wait_for_phase(&task.id, "replying");
    onit.run_another_task();
    assert!(task.sent(Outcome).is_empty());

    in_flight.lift();
    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Update, Outcome]);
}

#[test]
fn the_outcome_is_sent_only_after_a_fresh_read() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo too late");
    let turn = onit.paused_turn(&task.id, 1);

    task.set_state("canceled");
    turn.resume();

    onit.wait_until_idle();
    assert!(task.sent(Outcome).is_empty());
}

#[test]
fn a_worker_that_lingers_after_its_outcome_keeps_its_context_for_five_seconds() {
    let (inkbox, onit) = against_inkbox();
    let began = Instant::now();
    let task = onit.submit("leave_descendants; outcome complete Done.; pause");
    let sibling = inkbox.create_beside(&task, "echo next");
    onit.admit(&sibling);

    task.assert_completes_with("Done.");
    let lingering = onit.paused_turn(&task.id, 1);
    assert!(lingering.is_running(), "the outcome does not wait for it");

    onit.turn(&sibling.id, 1);
    assert!(began.elapsed() >= Duration::from_secs(5));
    assert!(!lingering.is_running());
}

#[test]
fn a_report_from_an_attempt_that_is_over_changes_nothing() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    task.ends_as("input_required");
    onit.follow_up(&task, "pause; echo main");
    let current = onit.paused_turn(&task.id, 2);
    let over = onit.turn(&task.id, 1);

    let outcome = over.call("outcome", json!({ "intent": "fail", "text": "Stale." }));
    let tool = over.call("tool", json!({ "name": "stale" }));

    assert_eq!((outcome.status, tool.status), (401, 401));
    current.resume();
    task.assert_completes_with("main");
}

#[test]
fn a_broken_turn_fails_the_task_and_only_the_operator_sees_why() {
    let (_inkbox, onit) = against_inkbox();

    for ending in ["echo half; exit 3", "exit 0", "echo '  '", "kill -KILL $$"] {
        // Built at run time, so that the operator cannot have it from the task's text.
        let task = onit.submit(&format!("echo detail-$((6 * 7)) >&2; {ending}"));

        let failure = task.ends_as("failed");
        assert!(
            !failure.contains("detail") && !failure.contains('/'),
            "{failure}"
        );
        assert!(
            onit.inspect(&task.id).to_string().contains("detail-42"),
            "{ending}"
        );
        assert_eq!(onit.runs(&task.id), 1);
    }
}

#[test]
fn a_turn_that_takes_too_long_is_stopped_and_fails() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.timeout_seconds", 0.5)
        .start();

    let task = onit.submit("leave_descendants; pause");

    assert!(task.ends_as("failed").contains("time"));
    onit.turn(&task.id, 1).wait_until_gone();
}
