//! Delegating to another Inkbox identity, which the test plays.

use crate::support::*;

/// Only a webhook can wake a task.
fn never_polling(inkbox: &StandIn) -> Setup {
    Setup::inkbox(inkbox).with("delegation.poll_seconds", 36_000)
}

/// The task, parked, and the one that it sent.
#[track_caller]
fn delegate(inkbox: &StandIn, onit: &Onit) -> (Task, Task) {
    let task = onit.submit("delegate @reviewer 'Review it.'");
    wait_until("the peer's task", || {
        onit.wait_for_phase(&task.id, "parked")["delegations"][0]["task_id"].is_string()
    });
    (task, inkbox.sent_tasks().remove(0))
}

fn stop(sent: &Task, state: &str, text: &str) {
    sent.add_worker_message(text);
    sent.set_state(state);
}

#[test]
fn duplicated_and_forged_events_wake_once_for_a_question_and_once_for_the_result() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    let (task, sent) = delegate(&inkbox, &onit);
    let tell = |state| onit.deliver(&sent.sent_event(state)).result();

    for _ in 0..5 {
        stop(&sent, "working", "Still reading.");
        assert_eq!(tell("working"), "ignored");
    }
    assert_eq!(tell("completed"), "stale");
    let unsigned = onit.deliver_signed(&sent.sent_event("completed").to_string(), "wrong", 0);
    assert_eq!(unsigned.status, 401);
    assert_eq!(
        onit.deliver(&task.sent_event("completed")).result(),
        "ignored"
    );

    stop(&sent, "input_required", "Which file?");
    assert_eq!(
        [tell("input_required"), tell("input_required")],
        ["admitted", "duplicate"]
    );
    let asked = onit.paused_turn(&task.id, 2);
    assert_eq!(asked.results()[0]["text"], "Which file?");
    asked.call(
        "delegate",
        json!({ "peer": "reviewer", "task_id": sent.id, "text": "a.rs" }),
    );
    asked.resume();
    wait_until("the answer", || {
        sent.snapshot().latest_from_caller().parts[0]["text"] == "a.rs"
    });

    stop(&sent, "completed", "Looks good.");
    let mut event = sent.sent_event("completed");
    event["data"]["parts"] = json!([{ "text": "Forged words." }]);
    onit.deliver(&event).json();
    onit.deliver(&event).json();
    let told = onit.paused_turn(&task.id, 3);
    assert_eq!(told.results()[0]["text"], "Looks good.");
    told.complete("Reviewed.");

    task.assert_completes_with("Reviewed.");
    onit.wait_until_idle();
    assert_eq!(onit.runs(&task.id), 3);
    assert_eq!(sent.snapshot().messages[0].metadata["onit.hops"], 1);
}

#[test]
fn a_dropped_event_is_made_up_for_by_polling() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("delegation.poll_seconds", 0.1)
        .start();
    let (task, sent) = delegate(&inkbox, &onit);

    stop(&sent, "failed", "No access.");

    assert_eq!(
        onit.paused_turn(&task.id, 2).results()[0]["text"],
        "No access."
    );
}

#[test]
fn an_event_that_shutdown_refused_is_made_up_for_by_the_next_start() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    let (task, sent) = delegate(&inkbox, &onit);
    let busy = onit.paused_turn(&onit.submit("pause; echo done").id, 1);
    onit.begin_shutdown();

    stop(&sent, "completed", "Looks good.");
    onit.deliver(&sent.sent_event("completed"))
        .assert_try_later();
    busy.resume();
    let onit = onit.wait_for_clean_exit().start();

    assert_eq!(
        onit.paused_turn(&task.id, 2).results()[0]["text"],
        "Looks good."
    );
}

#[test]
fn a_send_whose_response_is_lost_makes_one_task_which_a_cancel_reaches() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    let is_send = |call: &Call| matches!(call, Call::Peer { method } if method == "SendMessage");
    let lost = inkbox.once(is_send, Fault::LoseResponse);
    let (task, sent) = delegate(&inkbox, &onit);

    onit.cancel(&task);

    wait_until("the cancel", || sent.state() == "canceled");
    assert_eq!((lost.hits(), inkbox.sent_tasks().len()), (1, 1));
}

#[test]
fn a_handle_cannot_lead_anywhere_else_and_inkboxs_hops_are_counted() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("pause");
    let mut deep = task.snapshot();
    deep.messages[0].metadata = json!({ "onit.hops": 4.0 });
    task.roll_back(deep);
    onit.admit(&task);
    let turn = onit.paused_turn(&task.id, 1);
    let status = |peer| {
        turn.call("delegate", json!({ "peer": peer, "text": "Hello." }))
            .status
    };

    assert_eq!(["..", "a/b", "a?b", "", inkbox.url()].map(status), [404; 5]);
    assert_eq!(status("reviewer"), 409);
}

#[test]
fn sweeps_alone_find_a_follow_up_to_a_task_that_is_parked_or_only_owes_its_peer() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).with_frequent_sweeps().start();
    let task = inkbox.create("delegate reviewer 'Review it.'");
    onit.wait_for_phase(&task.id, "parked");
    inkbox.always(|call| matches!(call, Call::Peer { .. }), Fault::Refuse(503));

    task.follow_up(r#"call delegations/cancel '{"delegation": 1}'; outcome ask_caller Well?"#);
    task.ends_as("input_required");
    task.follow_up("echo done");

    task.assert_completes_with("done");
}

#[test]
fn sweeps_alone_find_that_a_task_was_canceled_while_it_asked_its_caller() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).with_frequent_sweeps().start();
    let task = inkbox.create("delegate reviewer 'Review it.'; outcome ask_caller Well?");
    task.ends_as("input_required");
    let onit = onit.terminate().start();

    task.set_state("canceled");

    wait_until("the cancel", || {
        inkbox.sent_tasks()[0].state() == "canceled"
    });
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn stray_404s_lose_neither_a_send_nor_a_cancel() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    inkbox.once(|call| matches!(call, Call::Card), Fault::Refuse(404));
    for name in ["SendMessage", "CancelTask"].repeat(3) {
        let is_named = move |call: &Call| matches!(call, Call::Peer { method } if method == name);
        inkbox.once(is_named, Fault::Refuse(404));
    }
    let (task, sent) = delegate(&inkbox, &onit);

    onit.cancel(&task);

    wait_until("the cancel", || sent.state() == "canceled");
    assert_eq!(inkbox.sent_tasks().len(), 1);
}

#[test]
fn a_peers_task_is_given_up_only_if_inkbox_does_not_list_it() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    let (task, sent) = delegate(&inkbox, &onit);
    let event = sent.sent_event("completed");
    let mut unlisted = sent.snapshot();
    unlisted.id = "another".into();
    let no_such_task = json!({ "error": { "code": -32001, "message": "no such task" } });
    inkbox.always(
        |call| matches!(call, Call::Peer { .. }),
        Fault::Answer(200, no_such_task),
    );

    onit.deliver(&event).assert_try_later();
    assert_eq!(onit.runs(&task.id), 1);
    sent.roll_back(unlisted);
    wait_until("a read that finds it gone", || {
        onit.deliver(&event).status == 200
    });

    assert_eq!(
        onit.paused_turn(&task.id, 2).results()[0]["state"],
        "failed"
    );
}

#[test]
fn a_handle_that_has_no_card_fails_its_delegation() {
    let inkbox = StandIn::start();
    let onit = never_polling(&inkbox).start();
    inkbox.always(|call| matches!(call, Call::Card), Fault::Refuse(404));

    let task = onit.submit("delegate nobody Hello.");

    let result = &onit.paused_turn(&task.id, 2).results()[0];
    assert!(result["text"].to_string().contains("no card"), "{result}");
}
