//! A canceled generation stops and stays stopped, and takes no other with it.

use std::thread;

use crate::support::*;

#[test]
fn a_cancellation_stops_its_turn_and_no_other() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo unwanted");
    let bystander = onit.submit("pause; echo wanted");
    let turn = onit.paused_turn(&task.id, 1);

    onit.cancel(&task);

    turn.wait_until_gone();
    onit.paused_turn(&bystander.id, 1).resume();
    bystander.assert_completes_with("wanted");
    onit.wait_until_idle();
    assert_eq!(task.sends().len(), 1, "nothing follows the receipt");
}

#[test]
fn the_turn_stops_without_waiting_for_a_read() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let turn = onit.paused_turn(&task.id, 1);
    let reads = inkbox.always(reads_of(&task), Fault::HoldRequest);

    thread::scope(|scope| {
        scope.spawn(|| onit.cancel(&task));
        turn.wait_until_gone();
        reads.lift();
    });
}

#[test]
fn a_cancellation_is_answered_after_the_receipt_in_flight_and_no_turn_starts() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo unwanted");
    let in_flight = inkbox.once(sends_to(&task), Fault::HoldRequest);
    onit.admit(&task);
    in_flight.wait_for_hit();

    // Inkbox lags behind its own webhook here: it still shows the task as active.
    thread::scope(|scope| {
        let cancellation = scope.spawn(|| onit.deliver(&task.cancel_event()).result());
        wait_until("the tombstone", || {
            onit.inspect(&task.id)["timeline"]
                .to_string()
                .contains("cancel")
        });
        onit.run_another_task();
        assert!(!cancellation.is_finished());

        in_flight.lift();
        assert_eq!(cancellation.join().expect("an answer"), "canceled");
    });

    onit.wait_until_idle();
    assert_eq!(onit.runs(&task.id), 0);
}

#[test]
fn a_canceled_task_leaves_the_queue() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .start();
    let running = onit.submit("pause");
    onit.turn(&running.id, 1);
    let queued = onit.submit("echo unwanted");
    onit.wait_for_phase(&queued.id, "queued");

    onit.cancel(&queued);
    onit.cancel(&running);

    // The only slot is free again.
    onit.run_another_task();
    onit.wait_until_idle();
    assert_eq!(onit.runs(&queued.id), 0);
}

#[test]
fn a_cancellation_that_overtakes_its_task_still_counts() {
    let (inkbox, onit) = against_inkbox();
    let [named, unnamed] = [(); 2].map(|()| inkbox.create("echo unwanted"));

    for (task, cancellation) in [
        (&named, cancel_naming_the_message(&named)),
        (&unnamed, unnamed.cancel_event()),
    ] {
        assert_eq!(onit.deliver(&cancellation).result(), "canceled");
        assert_eq!(onit.deliver(&task.message_event()).result(), "canceled");

        onit.wait_until_idle();
        assert!(task.sends().is_empty());
        assert_eq!(onit.runs(&task.id), 0);
    }
}

#[test]
fn a_tombstone_survives_a_crash_and_the_sweep_releases_the_caller() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    onit.turn(&task.id, 1);
    // Inkbox goes on showing the task as active.
    assert_eq!(onit.deliver(&task.cancel_event()).result(), "canceled");

    // The first sweep passes over the task if its actor is still ending the attempt.
    let onit = onit.kill().with_frequent_sweeps().start();

    task.ends_as("failed");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn only_a_new_message_reactivates_a_task_and_it_comes_alone() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let replay = task.message_event();
    onit.turn(&task.id, 1);
    onit.cancel(&task);

    task.set_state("working");
    assert_eq!(onit.deliver(&replay).result(), "canceled");
    onit.wait_until_idle();
    assert_eq!(onit.runs(&task.id), 1);

    onit.follow_up(&task, "echo afresh");
    task.assert_completes_with("afresh");
    assert_eq!(onit.turn(&task.id, 2).input(), "echo afresh");
}

#[test]
fn a_late_cancellation_leaves_a_newer_message_alone() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    task.ends_as("input_required");
    let delayed = [task.cancel_event(), cancel_naming_the_message(&task)];
    onit.follow_up(&task, "pause; echo main");
    let turn = onit.paused_turn(&task.id, 2);

    for cancellation in &delayed {
        assert_eq!(onit.deliver(cancellation).status, 200);
    }

    turn.resume();
    task.assert_completes_with("main");
    assert_eq!(onit.runs(&task.id), 2);
}

#[test]
fn a_late_cancellation_leaves_alone_a_message_that_onit_has_yet_to_hear_of() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let first = onit.paused_turn(&task.id, 1);
    let delayed = task.cancel_event();
    task.follow_up("echo afresh");

    assert_eq!(onit.deliver(&delayed).result(), "canceled");

    first.wait_until_gone();
    assert_ne!(onit.deliver(&task.message_event()).result(), "canceled");
    task.assert_completes_with("afresh");
}

#[test]
fn a_lost_cancellation_is_noticed_at_the_next_tick() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let task = onit.submit("pause");
    let turn = onit.paused_turn(&task.id, 1);

    task.set_state("canceled");

    turn.wait_until_gone();
    onit.wait_until_idle();
    assert!(task.sent(Outcome).is_empty());
}

#[test]
fn a_sweep_stops_the_turn_of_a_task_that_is_gone() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_frequent_sweeps().start();
    let task = inkbox.create("pause");
    let turn = onit.paused_turn(&task.id, 1);

    // Neither listed nor readable.
    inkbox.always(reads_of(&task), Fault::Refuse(404));
    task.set_state("deleted");

    turn.wait_until_gone();
    onit.wait_until_idle();
    assert!(task.sent(Outcome).is_empty());
}

#[test]
fn the_operators_cancel_reaches_an_inkbox_caller_as_a_failure() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let turn = onit.paused_turn(&task.id, 1);

    onit.cancel_as_operator(&task.id);

    turn.wait_until_gone();
    assert!(task.ends_as("failed").contains("operator"));
    assert_eq!(onit.runs(&task.id), 1);
}

fn cancel_naming_the_message(task: &Task) -> Value {
    let mut event = task.cancel_event();
    event["data"]["message_id"] = json!(task.snapshot().latest_from_caller().id);
    event
}
