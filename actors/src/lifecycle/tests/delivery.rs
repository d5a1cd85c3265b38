//! Receipts, and the outbox that every message goes through.

use super::*;

#[test]
fn the_turn_waits_for_its_receipt_and_the_sender_does_not() {
    let mut world = World::new().failing([Fault::Hold]).admitted();
    assert!(world.turns.is_empty() && !world.has_slot);
    world.release_send();
    assert_eq!(world.turns.len(), 1);
}

#[test]
fn the_receipt_states_the_outlook_and_the_cadence() {
    assert!(World::queued().last_said().contains("Work is queued."));
    for (interval_seconds, end) in [
        (180, "about every 3 minutes."),
        (45, "about every 45 seconds."),
        (0, "updates are off."),
    ] {
        let world = World::with(Policy {
            interval_seconds,
            ..policy()
        })
        .admitted();
        assert!(world.last_said().ends_with(end));
    }
}

#[test]
fn the_full_receipt_is_owed_until_it_arrives() {
    let mut world = World::new().failing([Fault::Fail]).admitted();
    world.follow_up("m2");
    world.follow_up("m3");
    world.wait(30);
    assert_eq!(world.said(), [RECEIPT, FOLLOW_UP_QUEUED]);
}

#[test]
fn retries_back_off_towards_a_minute() {
    let mut world = World::new().failing([Fault::Fail; 8]).admitted();
    world.wait(400);
    let waits: Vec<i64> = world.sends[..9]
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .collect();
    assert_eq!(waits[0], 5);
    assert!(
        waits[..4].is_sorted() && waits[4..].iter().all(|wait| (44..=60).contains(wait)),
        "{waits:?}"
    );
    assert_eq!(world.said()[0], RECEIPT);
}

#[test]
fn a_retry_waits_as_long_as_the_authority_asks() {
    let mut world = World::new().failing([Fault::RetryAfter(100)]).admitted();
    world.webhook("m1");
    world.wait(100);
    assert_eq!(world.sends, [0, 100]);
}

#[test]
fn lost_responses_double_nothing() {
    let mut world = World::new().failing([Fault::LoseResponse; 3]).admitted();
    world.wait(70);
    world.answer("3 words");
    world.wait(5);
    assert_eq!(world.said(), [RECEIPT, FIRST_UPDATE, "3 words"]);
    assert_eq!(world.sends.len(), 3);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_caller_cannot_confirm_a_message_by_quoting_it() {
    let mut world = World::running().failing([Fault::Fail]);
    world.wait(60);
    world.caller_says(FIRST_UPDATE);
    world.wait(5);
    assert!(world.said().contains(&FIRST_UPDATE));
}

#[test]
fn one_copy_in_the_history_confirms_one_message() {
    let mut world = World::running().failing([Fault::Hold, Fault::Fail]);
    world.follow_up("m2");
    world.follow_up("m3");
    world.release_send();
    world.wait(5);
    assert_eq!(world.said(), [RECEIPT, FOLLOW_UP_QUEUED, FOLLOW_UP_QUEUED]);
}

#[test]
fn an_outcome_is_unconfirmed_while_the_task_is_still_active() {
    let mut world = World::running().failing([Fault::Fail]);
    world.answer("3 words");
    world.append(Role::Worker, "3 words");
    world.wait(5);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_message_for_a_stopped_task_is_dropped() {
    let mut world = World::new().failing([Fault::Fail]).admitted();
    world.view.state = TaskState::Failed;
    world.wait(5);
    assert_eq!(world.sends, [0]);
    world.assert_ended(TaskState::Failed);
}

#[test]
fn an_undelivered_update_holds_back_newer_ones() {
    let mut world = World::running().failing([Fault::Hold]);
    world.wait(200);
    world.release_send();
    world.wait(40);
    assert_eq!(
        world.said()[1..],
        [FIRST_UPDATE, "Counting words. (240s elapsed)"]
    );
}

#[test]
fn refusals_end_each_kind_of_message_in_its_own_way() {
    let mut world = World::new().failing([Fault::Refuse; 3]).admitted();
    world.wait(70);
    world.answer("far too long");
    assert_eq!(world.said(), [Failure::Undeliverable.to_string()]);
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_refused_apology_is_the_end_of_it() {
    let mut world = World::running().failing([Fault::Refuse; 9]);
    world.answer("far too long");
    assert_eq!(world.sends.len(), 3);
    world.assert_ended(TaskState::Working);
}

#[test]
fn the_operator_sees_why_a_send_is_retried() {
    let status = World::new().failing([Fault::Fail]).admitted().task.status();
    assert_eq!(
        (status.phase, status.pending_messages),
        (Phase::Acknowledging, 1)
    );
    assert_eq!(status.error.as_deref(), Some("no response"));
}
