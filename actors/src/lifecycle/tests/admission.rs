//! What becomes a generation, and what a webhook's sender is told.

use super::*;

#[test]
fn a_task_gets_a_receipt_then_updates_then_its_outcome() {
    let mut world = World::running();
    world.wait(70);
    world.answer("3 words");
    assert_eq!(world.said(), [RECEIPT, FIRST_UPDATE, "3 words"]);
    assert_eq!(world.turns[0].task.caller.handle, "ada");
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_mismatched_webhook_leaves_no_trace() {
    let mut world = World::new();
    world.caller_says("m2");
    world.append(Role::Worker, "w1");
    for message in ["m1", "w1", "made-up"] {
        assert_eq!(world.webhook(message), Some(Ok(Disposition::Stale)));
    }
    let elsewhere = Hint::Message {
        context: "other".into(),
        message: Some("m2".into()),
    };
    assert_eq!(world.hint(elsewhere), Some(Ok(Disposition::Stale)));
    world.reads_give = Some(Ok(None));
    assert_eq!(world.webhook("m2"), Some(Ok(Disposition::Stale)));
    assert!(world.task.record().is_blank() && world.task.is_at_rest());
}

#[test]
fn a_stopped_task_is_not_admitted() {
    for state in [
        TaskState::InputRequired,
        TaskState::Canceled,
        TaskState::Unknown,
    ] {
        let mut world = World::new();
        world.view.state = state;
        assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Stopped)));
        assert!(world.task.record().is_blank());
    }
}

#[test]
fn copies_of_a_webhook_admit_once_even_across_a_restart() {
    let mut world = World::running();
    assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Duplicate)));
    world.answer("3 words");
    world.restart();
    assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Duplicate)));
    assert_eq!(world.said(), [RECEIPT, "3 words"]);
    assert_eq!(world.turns.len(), 1);
}

#[test]
fn a_sender_is_told_to_retry_while_the_authority_is_down() {
    let mut world = World::new();
    world.authority_is_down(true);
    assert_eq!(world.webhook("m1"), Some(Err(Unavailable::Authority)));
    assert!(world.task.is_at_rest());
    world.authority_is_down(false);
    assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Admitted)));
}

#[test]
fn a_task_that_stopped_while_queued_gets_no_turn() {
    let mut world = World::queued();
    world.view.state = TaskState::Canceled;
    world.free_slot(true);
    assert!(world.turns.is_empty());
    world.assert_ended(TaskState::Canceled);
}

#[test]
fn a_task_that_cannot_be_read_gives_its_slot_back() {
    let mut world = World::queued();
    world.authority_is_down(true);
    world.free_slot(true);
    assert!(!world.has_slot);
    world.authority_is_down(false);
    world.wait(5);
    assert_eq!(world.turns.len(), 1);
}

#[test]
fn a_webhook_is_judged_by_a_read_that_started_after_it() {
    let mut world = World::new();
    world.hold_reads = true;
    world.webhook("m1");
    world.caller_says("m2");
    assert_eq!(world.webhook("m2"), None);
    world.release_read();
    assert_eq!(world.last_disposition(), Some(Ok(Disposition::Admitted)));
    assert_eq!(world.prompts(), ["m1 m2"]);
}

#[test]
fn a_read_that_lacks_the_generation_cannot_stop_it() {
    let mut world = World::running();
    world.name_outcome(AskCaller, "Which?").unwrap();
    world.answer("");
    let before_the_follow_up = world.view.clone();
    world.follow_up("m2");
    world.reads_give = Some(Ok(Some(before_the_follow_up)));
    world.wait(70);
    world.reads_give = None;
    world.answer("That one.");
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_barred_caller_is_told_so_and_gets_neither_receipt_nor_turn() {
    let mut world = World::new();
    world.view.is_barred = true;

    assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Ignored)));

    assert_eq!(world.said(), [Failure::CallerBarred.to_string()]);
    assert!(world.turns.is_empty());
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_follow_up_that_fails_as_it_is_admitted_gives_up_the_tasks_place() {
    let mut world = World::queued();
    world.view.is_barred = true;
    world.caller_says("m2");
    world.webhook("m2");
    world.assert_ended(TaskState::Failed);
}
