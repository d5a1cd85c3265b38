//! Every message reaches the caller once, whatever happens to the request that carries it.

use std::time::Duration;

use crate::stand_in::API_KEY;
use crate::support::*;

#[test]
fn the_turn_waits_until_the_receipt_is_confirmed() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo done");
    let unconfirmed = inkbox.once(sends_to(&task), Fault::HoldResponse);
    onit.admit(&task);
    unconfirmed.wait_for_hit();

    onit.run_another_task();
    assert_eq!(onit.runs(&task.id), 0);

    unconfirmed.lift();
    task.assert_completes_with("done");
}

#[test]
fn the_receipt_names_the_task_and_ends_with_the_cadence() {
    let inkbox = StandIn::start();
    let setup = || Setup::inkbox(&inkbox);
    let every = |seconds: i64| setup().with("progress.interval_seconds", seconds);
    let overridden = every(45).with_env("INKBOX_A2A_PROGRESS_INTERVAL_SECONDS", "60.0");

    for (setup, ending) in [
        (setup(), "about every 3 minutes."),
        (every(90), "every 90 seconds."),
        (every(0), "off."),
        (overridden, "every 1 minute."),
    ] {
        let onit = setup.start();
        let task = onit.submit("echo done");
        task.assert_completes_with("done");

        let receipt = task.wait_for(Receipt);
        assert!(receipt.starts_with(&format!("Task {} received.", task.id)));
        assert!(receipt.ends_with(ending), "{receipt}");
    }
}

#[test]
fn the_receipt_says_whether_work_is_starting_or_queued() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .start();
    let first = onit.submit("pause");
    onit.turn(&first.id, 1);

    let second = onit.submit("echo later");

    assert!(first.wait_for(Receipt).contains("starting"));
    assert!(second.wait_for(Receipt).contains("queued"));
}

#[test]
fn a_follow_up_inherits_a_receipt_that_never_arrived() {
    let (inkbox, onit) = against_inkbox();
    let refusal = inkbox.always(sends_of(Receipt), Fault::Refuse(503));
    let task = onit.submit("echo first");
    refusal.wait_for_hit();

    onit.follow_up(&task, "echo second");
    refusal.lift();

    task.assert_completes_with("second");
    assert_eq!(task.story(), [Receipt, Outcome]);
}

#[test]
fn a_refused_message_is_sent_again_unchanged_and_ever_more_slowly() {
    let (inkbox, onit) = against_inkbox();
    let refusal = inkbox.always(sends_of(Receipt), Fault::Refuse(500));
    let task = onit.submit("echo done");

    wait_until("four refusals", || refusal.hits() >= 4);
    refusal.lift();

    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Outcome]);
    let sends = task.sends();
    assert!(sends[..5].iter().all(|send| send.text == sends[0].text));
    // `retry_seconds` is 0.05 here.
    assert!(sends[1].arrived - sends[0].arrived >= Duration::from_millis(50));
    assert!(sends[4].arrived - sends[3].arrived >= Duration::from_millis(150));
}

#[test]
fn retry_after_is_respected() {
    let (inkbox, onit) = against_inkbox();
    inkbox.once(sends_of(Receipt), Fault::Throttle(1));

    let task = onit.submit("echo done");

    task.assert_completes_with("done");
    let sends = task.sends();
    assert!(sends[1].arrived - sends[0].arrived >= Duration::from_secs(1));
}

#[test]
fn a_message_whose_response_was_lost_is_not_sent_again() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    inkbox.always(
        |call| matches!(call, Call::Reply { .. }),
        Fault::LoseResponse,
    );
    let task = onit.submit("pause; echo done");

    task.wait_for(Update);
    onit.paused_turn(&task.id, 1).resume();

    task.assert_completes_with("done");
    onit.wait_until_idle();
    let mut texts: Vec<_> = task.sends().into_iter().map(|send| send.text).collect();
    texts.dedup();
    assert_eq!(texts.len(), task.sends().len(), "{:?}", task.sends());
}

#[test]
fn a_send_that_timed_out_is_looked_for_in_the_history() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("authority.timeout_seconds", 0.5)
        .start();
    inkbox.once(sends_of(Receipt), Fault::HoldResponse);

    let task = onit.submit("echo done");

    task.assert_completes_with("done");
    assert_eq!(task.sent(Receipt).len(), 1);
}

#[test]
fn a_message_is_confirmed_even_where_the_history_is_cut() {
    let (inkbox, onit) = against_inkbox();
    inkbox.cap_history(0);
    inkbox.cap_pages(1);
    inkbox.once(sends_of(Receipt), Fault::LoseResponse);

    let task = onit.submit("echo done");

    task.assert_completes_with("done");
    assert_eq!(task.sent(Receipt).len(), 1);
}

#[test]
fn neither_a_callers_echo_nor_a_near_match_confirms_a_message() {
    let (inkbox, onit) = against_inkbox();
    let refusal = inkbox.always(sends_of(Receipt), Fault::Refuse(503));
    let task = onit.submit("echo first");
    refusal.wait_for_hit();
    let receipt = task.sent(Receipt).remove(0);

    task.add_worker_message(&format!("> {receipt}"));
    task.follow_up(&receipt);
    onit.follow_up(&task, "echo last");
    refusal.lift();

    task.assert_completes_with("last");
    assert_eq!(task.stored(Receipt).len(), 1);
}

#[test]
fn the_same_question_asked_twice_is_delivered_twice() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("outcome ask_caller 'Are you sure?'");
    task.ends_as("input_required");
    inkbox.once(sends_of(Outcome), Fault::Refuse(503));

    onit.follow_up(&task, "outcome ask_caller 'Are you sure?'");

    task.ends_as("input_required");
    assert_eq!(task.stored(Outcome), ["Are you sure?"; 2]);
}

#[test]
fn an_outcome_is_not_confirmed_while_the_task_is_still_active() {
    let (inkbox, onit) = against_inkbox();
    inkbox.once(sends_of(Outcome), Fault::Refuse(503));
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);

    task.add_worker_message("done");
    turn.resume();

    task.assert_completes_with("done");
}

#[test]
fn a_message_for_a_task_that_has_stopped_is_dropped() {
    for status in [422, 503] {
        let (inkbox, onit) = against_inkbox();
        let task = inkbox.create("echo unwanted");
        let refusal = inkbox.always(sends_to(&task), Fault::Refuse(status));
        // The read that follows the refusal finds the task canceled.
        let mut canceled = task.snapshot();
        canceled.state = "canceled".to_owned();
        let reads = reads_of(&task);
        inkbox.always(
            move |call| reads(call) && refusal.hits() > 0,
            Fault::Stale(canceled),
        );

        onit.admit(&task);

        onit.wait_until_idle();
        assert_eq!(task.sends().len(), 1, "after {status}");
        assert_eq!(onit.runs(&task.id), 0, "after {status}");
    }
}

#[test]
fn updates_do_not_pile_up_behind_an_undelivered_one() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let slow = inkbox.once(sends_of(Update), Fault::HoldRequest);
    let task = onit.submit("pause");
    slow.wait_for_hit();

    // By the time this one gets an update, the first task has missed its second tick.
    onit.submit("pause").wait_for(Update);
    assert_eq!(task.sent(Update).len(), 1);
    slow.lift();

    wait_until("a second update", || task.stored(Update).len() >= 2);
    let updates = task.stored(Update);
    assert!(updates[0].ends_with("(1s elapsed)"), "{updates:?}");
    assert!(!updates[1].ends_with("(2s elapsed)"), "{updates:?}");
}

#[test]
fn a_receipt_refused_for_good_counts_as_confirmed() {
    let (inkbox, onit) = against_inkbox();
    inkbox.always(sends_of(Receipt), Fault::Refuse(422));

    let task = onit.submit("echo done");

    task.assert_completes_with("done");
    assert_eq!(task.sent(Receipt).len(), 1);
}

#[test]
fn an_update_refused_for_good_is_dropped() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    inkbox.once(sends_of(Update), Fault::Refuse(400));

    let task = onit.submit("pause");

    assert_ne!(task.wait_for(Update), task.sent(Update)[0]);
}

#[test]
fn an_outcome_refused_for_good_becomes_a_short_failure() {
    let (inkbox, onit) = against_inkbox();
    inkbox.once(sends_of(Outcome), Fault::Refuse(413));

    let task = onit.submit("seq 1000 2000");

    let failure = task.ends_as("failed");
    assert!(failure.len() < 300, "{failure}");
    assert_eq!(task.sent(Outcome).len(), 2);
    let record = onit.inspect(&task.id).to_string();
    assert!(
        record.contains(r"1999\n2000"),
        "the operator can still read it"
    );
}

#[test]
fn a_failure_that_is_refused_too_is_not_sent_for_ever() {
    let (inkbox, onit) = against_inkbox();
    inkbox.always(sends_of(Outcome), Fault::Refuse(400));

    let task = onit.submit("echo done");

    onit.wait_until_idle();
    assert_eq!(task.sent(Outcome).len(), 2);
}

#[test]
fn a_rejected_api_key_is_reported_and_retried() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);
    let rejection = inkbox.always(|_| true, Fault::Refuse(401));

    turn.resume();

    wait_until("the log to say so", || {
        onit.folder().log().contains("API key")
    });
    wait_until("the operator to see it", || {
        onit.actors().to_string().contains("API key")
    });
    rejection.lift();
    task.assert_completes_with("done");
    assert!(!onit.folder().has_kept(API_KEY));
}

#[test]
fn inkboxs_error_code_is_logged_and_its_words_are_not() {
    let (inkbox, onit) = against_inkbox();
    let detail = json!({ "error": "contact_blocked", "message": "quoted-words" });
    inkbox.once(
        sends_of(Outcome),
        Fault::Answer(403, json!({ "detail": detail })),
    );

    onit.submit("echo done").assert_completes_with("done");

    wait_until("the code", || {
        onit.folder()
            .log()
            .contains("403 Forbidden: contact_blocked")
    });
    assert!(!onit.folder().log().contains("API key") && !onit.folder().has_kept("quoted-words"));
}

#[test]
fn a_404_for_a_task_that_is_listed_or_while_the_list_is_down_loses_nothing() {
    for is_list_down in [false, true] {
        let (inkbox, onit) = against_inkbox();
        let task = onit.submit("pause; echo done");
        let turn = onit.paused_turn(&task.id, 1);
        let is_own = reads_of(&task);
        let strikes = move |call: &Call| is_list_down || is_own(call);
        let not_found = inkbox.always(strikes, Fault::Refuse(404));

        onit.deliver(&task.message_event()).assert_try_later();
        not_found.lift();
        turn.resume();

        task.assert_completes_with("done");
        assert_eq!(onit.runs(&task.id), 1);
    }
}

#[test]
fn a_stray_404_on_a_read_a_page_or_a_reply_loses_nothing() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);
    inkbox.cap_history(1);
    let strays = [
        inkbox.once(reads_of(&task), Fault::Refuse(404)),
        inkbox.once(
            |call| matches!(call, Call::ListMessages),
            Fault::Refuse(404),
        ),
        inkbox.once(sends_of(Outcome), Fault::Refuse(404)),
    ];

    turn.resume();

    task.assert_completes_with("done");
    assert_eq!(strays.map(|stray| stray.hits()), [1; 3]);
}
