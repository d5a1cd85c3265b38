//! When updates are due, and what becomes of one that could not be sent.

use std::time::Duration;

use jiff::Timestamp;

use crate::support::*;

#[test]
fn updates_keep_the_cadence_and_end_with_the_outcome() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let task = onit.submit("pause; echo done");

    wait_until("two updates", || task.stored(Update).len() >= 2);
    onit.paused_turn(&task.id, 1).resume();

    task.assert_completes_with("done");
    onit.wait_until_idle();
    let sends = task.sends();
    assert_eq!(sends[1].text, format!("{FALLBACK} (1s elapsed)"));
    assert_eq!(sends[2].text, format!("{FALLBACK} (2s elapsed)"));
    assert!(sends[2].arrived - sends[0].arrived > Duration::from_secs(1));
    assert_eq!(sends.last().map(|send| send.kind()), Some(Outcome));
}

#[test]
fn an_interval_of_zero_schedules_no_update() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("progress.interval_seconds", 0)
        .start();
    let task = onit.submit("pause; echo done");

    assert!(onit.wait_for_phase(&task.id, "running")["next_update_at"].is_null());

    onit.paused_turn(&task.id, 1).resume();
    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Outcome]);
}

#[test]
fn the_cadence_is_anchored_at_the_first_admission() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; outcome ask_caller 'Which branch?'");
    let due = next_update_at(&onit, &task);
    let after = due.duration_since(task.snapshot().created_at).as_secs();
    assert!((179..200).contains(&after), "due after {after} s");
    onit.turn(&task.id, 1);

    let onit = onit.kill().start();
    assert_eq!(next_update_at(&onit, &task), due, "after a restart");

    onit.paused_turn(&task.id, 2).resume();
    task.ends_as("input_required");
    onit.wait_until_idle();
    onit.follow_up(&task, "pause");
    assert_eq!(next_update_at(&onit, &task), due, "after a follow-up");
}

#[test]
fn ticks_missed_while_onit_was_down_are_skipped() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let task = onit.submit("pause");
    let missed = next_update_at(&onit, &task);
    let setup = onit.kill();
    let before = task.stored(Update).len();
    wait_until("two ticks to pass", || {
        Timestamp::now() > missed + Duration::from_secs(1)
    });

    let _onit = setup.start();

    let update = wait_for("an update", || task.stored(Update).get(before).cloned());
    assert!(!update.ends_with("(1s elapsed)"), "{update}");
}

#[test]
fn a_queued_task_says_so_without_asking_the_summarizer() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer("echo Reading the code.")
        .with("worker.max_concurrent", 1)
        .start();
    let running = onit.submit("pause # has-the-slot");
    onit.turn(&running.id, 1);

    let waiting = onit.submit("echo waits-for-it");

    assert!(waiting.wait_for(Update).contains("queued"));
    running.wait_for(Update);
    let asked = onit.folder().read("summaries");
    assert!(asked.contains("has-the-slot") && !asked.contains("waits-for-it"));
}

#[test]
fn a_pending_update_goes_out_at_once_after_a_restart() {
    let (onit, task, refusal) = with_a_pending_update("pause");
    let setup = onit.kill();
    refusal.lift();

    // Neither the next tick nor the next retry could be what sends it.
    let _onit = setup
        .with("progress.interval_seconds", 3600)
        .with("authority.retry_seconds", 3600)
        .start();

    assert_eq!(task.wait_for(Update), task.sent(Update)[0]);
}

#[test]
fn a_pending_update_passes_to_a_follow_up() {
    let (onit, task, refusal) = with_a_pending_update("pause");

    onit.follow_up(&task, "pause");
    refusal.lift();

    assert_eq!(task.wait_for(Update), task.sent(Update)[0]);
}

#[test]
fn a_pending_update_gives_way_to_the_outcome() {
    let (onit, task, _refusal) = with_a_pending_update("pause; echo done");

    onit.paused_turn(&task.id, 1).resume();

    task.assert_completes_with("done");
    onit.wait_until_idle();
    assert_eq!(task.sends().last().map(|send| send.kind()), Some(Outcome));
}

#[test]
fn the_outcome_does_not_sit_out_the_backoff_of_an_update() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with("authority.retry_seconds", 3600)
        .start();
    let refusal = inkbox.once(sends_of(Update), Fault::Refuse(500));
    let task = onit.submit("pause; echo done");
    refusal.wait_for_hit();

    onit.paused_turn(&task.id, 1).resume();

    task.assert_completes_with("done");
}

/// A running task whose first update Inkbox keeps refusing.
fn with_a_pending_update(text: &str) -> (Onit, Task, Injection) {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let refusal = inkbox.always(sends_of(Update), Fault::Refuse(503));
    let task = onit.submit(text);
    refusal.wait_for_hit();
    (onit, task, refusal)
}

fn next_update_at(onit: &Onit, task: &Task) -> Timestamp {
    let due = onit.wait_for_phase(&task.id, "running")["next_update_at"].take();
    serde_json::from_value(due).expect("a time")
}
