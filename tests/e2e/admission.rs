//! What becomes work, and when it gets its turn.

use std::thread;

use crate::stand_in::CALLER;
use crate::support::*;

#[test]
fn a_task_gets_a_receipt_then_its_answer() {
    let (_inkbox, onit) = against_inkbox();

    let task = onit.submit("echo $((6 * 7))");

    task.assert_completes_with("42");
    onit.wait_until_idle();
    assert_eq!(task.story(), [Receipt, Outcome]);
    assert_eq!(task.sends().len(), 2);
}

#[test]
fn a_webhook_that_disagrees_with_the_authority_admits_nothing() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo first");
    let overtaken = task.message_event()["data"]["message_id"].take();
    task.follow_up("echo second");
    let from_worker = task.add_worker_message("echo third");

    for (field, lie) in [
        ("context_id", json!("another-context")),
        ("message_id", json!("no-such-message")),
        ("message_id", overtaken),
        ("message_id", json!(from_worker)),
    ] {
        let mut event = task.message_event();
        event["data"][field] = lie;
        assert_eq!(onit.deliver(&event).result(), "stale", "{event}");
    }

    onit.wait_until_idle();
    assert!(task.sends().is_empty());
    assert_eq!(onit.runs(&task.id), 0);
    // Nor have the lies spoiled the truth.
    onit.admit(&task);
    task.assert_completes_with("second");
}

#[test]
fn a_stopped_task_is_neither_run_nor_stored() {
    let (inkbox, onit) = against_inkbox();

    for state in [
        "input_required",
        "completed",
        "canceled",
        "not_invented_yet",
    ] {
        let task = inkbox.create("echo none-of-our-business");
        task.set_state(state);

        assert_eq!(onit.deliver(&task.message_event()).result(), "stopped");
        onit.wait_until_idle();
        assert!(task.sends().is_empty());
        assert_eq!(onit.runs(&task.id), 0);
    }
    assert!(!onit.folder().has_kept("none-of-our-business"));
}

#[test]
fn text_and_caller_come_from_the_authority_alone() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo $ONIT_CALLER");
    let mut event = task.message_event();
    event["data"]["parts"] = json!([{ "text": "echo impostor" }]);
    event["data"]["caller"]["handle"] = json!("impostor");

    assert_eq!(onit.deliver(&event).result(), "admitted");

    task.assert_completes_with(CALLER);
    assert_eq!(onit.inspect(&task.id)["caller"], CALLER);
    assert!(!onit.folder().has_kept("impostor"));
}

#[test]
fn truncated_history_is_paged_to_find_the_caller_message() {
    let (inkbox, onit) = against_inkbox();
    inkbox.cap_history(1);
    inkbox.cap_pages(2);
    let task = inkbox.create("echo found");
    for _ in 0..5 {
        task.add_worker_message("A note.");
    }

    onit.admit(&task);

    task.assert_completes_with("found");
}

#[test]
fn simultaneous_copies_are_admitted_once() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("pause; echo once");
    let event = task.message_event();

    let mut results = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| onit.deliver(&event).result()))
            .map(|copy| copy.join().expect("an answer"))
    });

    results.sort();
    assert_eq!(results[0], "admitted");
    assert_eq!(results[1..], ["duplicate"; 7]);
    onit.paused_turn(&task.id, 1).resume();
    task.assert_completes_with("once");
    assert_eq!(task.story(), [Receipt, Outcome]);
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn a_copy_that_arrives_after_a_restart_is_a_duplicate() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("echo once");
    task.assert_completes_with("once");
    onit.wait_until_idle();

    let onit = onit.kill().start();

    assert_eq!(onit.deliver(&task.message_event()).result(), "duplicate");
    onit.wait_until_idle();
    assert_eq!(task.sends().len(), 2);
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn while_the_authority_is_down_a_webhook_must_come_again() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo at last");
    let outage = inkbox.go_down();

    onit.deliver(&task.message_event()).assert_try_later();
    assert!(!onit.knows(&task.id));

    outage.lift();
    onit.admit(&task);
    task.assert_completes_with("at last");
}

#[test]
fn an_authority_that_never_answers_counts_as_down() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("authority.timeout_seconds", 0.3)
        .start();
    let task = inkbox.create("echo never");
    inkbox.always(reads_of(&task), Fault::HoldRequest);

    onit.deliver(&task.message_event()).assert_try_later();
}

#[test]
fn stuck_tasks_hold_up_neither_other_tasks_nor_the_operator() {
    let (inkbox, onit) = against_inkbox();
    let unreadable = inkbox.create("echo read");
    let read = inkbox.once(reads_of(&unreadable), Fault::HoldRequest);
    let unreachable = inkbox.create("echo reached");
    let receipt = inkbox.once(sends_to(&unreachable), Fault::HoldRequest);

    thread::scope(|scope| {
        scope.spawn(|| onit.admit(&unreadable));
        read.wait_for_hit();
        // This webhook is answered although its receipt hangs.
        onit.admit(&unreachable);
        receipt.wait_for_hit();

        onit.run_another_task();
        onit.wait_for_phase(&unreachable.id, "acknowledging");

        read.lift();
        receipt.lift();
    });

    unreadable.assert_completes_with("read");
    unreachable.assert_completes_with("reached");
}

#[test]
fn the_turns_of_a_context_run_one_at_a_time_oldest_first() {
    let (inkbox, onit) = against_inkbox();
    let first = onit.submit("pause; echo 1");
    let second = inkbox.create_beside(&first, "pause; echo 2");
    let third = inkbox.create_beside(&first, "echo 3");
    for task in [&second, &third] {
        onit.admit(task);
        onit.wait_for_phase(&task.id, "queued");
    }

    onit.run_another_task();
    assert_eq!((onit.runs(&second.id), onit.runs(&third.id)), (0, 0));

    onit.paused_turn(&first.id, 1).resume();
    let turn = onit.paused_turn(&second.id, 1);
    assert_eq!(onit.runs(&third.id), 0);

    turn.resume();
    third.assert_completes_with("3");
}

#[test]
fn a_task_that_waits_for_its_caller_holds_neither_slot_nor_context() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .start();
    let asking = onit.submit("outcome ask_caller 'Which branch?'");
    asking.ends_as("input_required");

    let sibling = inkbox.create_beside(&asking, "echo my turn");
    onit.admit(&sibling);

    sibling.assert_completes_with("my turn");
}

#[test]
fn a_turn_that_has_queued_is_checked_again_before_it_starts() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .start();
    let busy = onit.paused_turn(&onit.submit("pause; echo done").id, 1);
    let waiting = onit.submit("echo unwanted");
    onit.wait_for_phase(&waiting.id, "queued");

    waiting.set_state("canceled");
    busy.resume();

    onit.wait_until_idle();
    assert_eq!(onit.runs(&waiting.id), 0);
}

#[test]
fn a_full_queue_refuses_new_work_and_stores_none_of_it() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .with("worker.max_queued", 1)
        .start();
    let busy = onit.paused_turn(&onit.submit("pause; echo done").id, 1);
    let waiting = onit.submit("echo waited");
    onit.wait_for_phase(&waiting.id, "queued");
    let surplus = inkbox.create("echo one-too-many");

    onit.deliver(&surplus.message_event()).assert_try_later();

    assert!(!onit.folder().has_kept("one-too-many"));
    // What adds no work still gets through.
    assert_eq!(onit.deliver(&waiting.message_event()).result(), "duplicate");
    onit.cancel(&waiting);
    busy.resume();
    onit.wait_until_idle();
    onit.admit(&surplus);
    surplus.assert_completes_with("one-too-many");
}

#[test]
fn a_webhook_is_judged_by_a_read_that_began_after_it_arrived() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("pause; echo first");
    let old_read = inkbox.once(reads_of(&task), Fault::HoldResponse);
    let created = task.message_event();

    thread::scope(|scope| {
        scope.spawn(|| onit.deliver(&created));
        old_read.wait_for_hit();
        // The read under way knows nothing of this message, and would call it stale.
        scope.spawn(|| onit.follow_up(&task, "echo second"));
        onit.run_another_task();
        old_read.lift();
    });

    task.assert_completes_with("second");
}

#[test]
fn a_read_without_the_generations_message_does_not_stop_its_turn() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    task.ends_as("input_required");
    let while_stopped = task.snapshot();
    onit.follow_up(&task, "pause; echo main");
    let turn = onit.paused_turn(&task.id, 2);

    let lag = inkbox.once(reads_of(&task), Fault::Stale(while_stopped));
    lag.wait_for_hit();
    task.wait_for(Update);

    assert!(turn.is_running());
    turn.resume();
    task.assert_completes_with("main");
    assert_eq!(onit.runs(&task.id), 2);
}

#[test]
fn a_late_response_to_a_question_does_not_stop_the_turn_for_its_answer() {
    let (inkbox, onit) = against_inkbox();
    let late = inkbox.once(sends_of(Outcome), Fault::HoldResponse);
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    task.ends_as("input_required");

    onit.follow_up(&task, "echo main");
    // The response still says `input_required`.
    late.lift();

    task.assert_completes_with("main");
    assert_eq!(task.story(), [Receipt, Outcome, FollowUpReceipt, Outcome]);
}
