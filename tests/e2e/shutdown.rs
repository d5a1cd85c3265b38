//! SIGTERM and SIGINT: take nothing new, finish what is under way, lose nothing.

use std::thread;

use rustix::process::kill_process_group;

use crate::support::*;

#[test]
fn a_closed_gate_refuses_every_event_while_running_turns_finish() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; outcome complete Done.");
    let turn = onit.paused_turn(&task.id, 1);
    let late = inkbox.create("echo late");
    let mut delegated = late.message_event();
    delegated["event_type"] = json!("a2a.sent_task.updated");

    onit.begin_shutdown();

    assert_eq!(onit.actors()["supervisor"]["gate"], "closed");
    for event in [
        late.message_event(),
        task.message_event(),
        task.cancel_event(),
        delegated,
    ] {
        onit.deliver(&event).assert_try_later();
    }
    assert!(!onit.knows(&late.id));
    turn.resume();
    let _stopped = onit.wait_for_clean_exit();
    assert_eq!(task.stored(Outcome), ["Done."]);
    assert!(late.sends().is_empty());
}

#[test]
fn no_turn_and_no_update_starts_while_draining() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer("echo Reading.")
        .with("worker.max_concurrent", 2)
        .with("shutdown.grace_seconds", 1.5)
        .start();
    let [finishing, lasting] = [(); 2].map(|()| onit.submit("pause; echo done"));
    let turn = onit.paused_turn(&finishing.id, 1);
    onit.turn(&lasting.id, 1);
    let queued = onit.submit("echo queued");
    onit.wait_for_phase(&queued.id, "queued");

    onit.begin_shutdown();
    let ticks_so_far = lasting
        .snapshot()
        .created_at
        .duration_until(jiff::Timestamp::now());
    turn.resume();

    // A slot came free, and the grace period spanned a tick.
    let setup = onit.wait_for_clean_exit();
    assert_eq!(setup.folder.runs(&queued.id), 0);
    assert!(lasting.sent(Update).len() as i64 <= ticks_so_far.as_secs());
    let _onit = setup.start();
    queued.assert_completes_with("queued");
}

#[test]
fn a_send_in_flight_outlasts_the_grace_period() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("shutdown.grace_seconds", 0.1)
        .start();
    let in_flight = inkbox.once(sends_of(Outcome), Fault::HoldRequest);
    let task = onit.submit("echo done");
    in_flight.wait_for_hit();
    let unfinished = onit.paused_turn(&onit.submit("pause").id, 1);

    onit.begin_shutdown();
    unfinished.wait_until_gone();

    assert_eq!(
        onit.health(),
        503,
        "the grace is over, and onit still listens"
    );
    in_flight.lift();
    let _stopped = onit.wait_for_clean_exit();
    task.assert_completes_with("done");
}

#[test]
fn an_admission_under_way_finishes_and_runs_after_the_next_start() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo done");
    let read = inkbox.once(reads_of(&task), Fault::HoldRequest);

    thread::scope(|scope| {
        scope.spawn(|| onit.admit(&task));
        read.wait_for_hit();
        onit.begin_shutdown();
        read.lift();
    });

    let setup = onit.wait_for_clean_exit();
    assert_eq!(setup.folder.runs(&task.id), 0);
    let _onit = setup.start();
    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Outcome]);
}

#[test]
fn a_retry_waits_for_the_next_start() {
    let inkbox = StandIn::start();
    // Longer than a test waits, so an onit that kept retrying would not exit in time.
    let onit = Setup::inkbox(&inkbox)
        .with("shutdown.grace_seconds", 3600)
        .start();
    let refusal = inkbox.always(sends_of(Outcome), Fault::Refuse(503));
    let task = onit.submit("echo done");
    refusal.wait_for_hit();

    let setup = onit.terminate();

    refusal.lift();
    let onit = setup.start();
    task.assert_completes_with("done");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn a_turn_that_outlasts_the_grace_resumes_with_no_attempt_spent() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("shutdown.grace_seconds", 0.1)
        .with("worker.max_attempts", 1)
        .start();
    let task = onit.submit("leave_descendants; pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);

    let setup = onit.terminate();

    assert!(!turn.is_running());
    let onit = setup.start();
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Outcome]);
}

#[test]
fn a_turn_that_a_signal_kills_during_the_drain_resumes_too() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_attempts", 1)
        .start();
    let task = onit.submit("pause; echo done");
    let worker = onit.paused_turn(&task.id, 1).pids()[0];

    // A service manager signals every process of the service.
    onit.begin_shutdown();
    for pid in [worker].into_iter().chain(children_of(onit.pid())) {
        // The host may have gone with its worker already.
        let _ = rustix::process::kill_process(pid, Signal::TERM);
    }

    let onit = onit.wait_for_clean_exit().start();
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("done");
}

#[test]
fn ctrl_c_reaches_onit_alone() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).in_own_process_group().start();
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);

    // As a terminal does.
    kill_process_group(onit.pid(), Signal::INT).expect("onit leads a group");
    wait_until("the gate to close", || onit.health() == 503);
    turn.resume();

    let _stopped = onit.wait_for_clean_exit();
    task.assert_completes_with("done");
}

#[test]
fn a_second_signal_exits_at_once_and_leaves_no_process() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("shutdown.grace_seconds", 3600)
        .start();
    let task = onit.submit("leave_descendants; pause");
    let turn = onit.paused_turn(&task.id, 1);
    onit.begin_shutdown();

    send_signal(onit.pid(), Signal::TERM);

    wait_until("onit to exit", || !is_running(onit.pid()));
    turn.wait_until_gone();
    assert!(task.sent(Outcome).is_empty());
}
