//! Starting again from the journal, and what a sweep sets right.

use super::*;

#[test]
fn nothing_is_sent_or_run_before_the_authority_is_read() {
    let mut world = World::running();
    world.authority_is_down(true);
    world.restart();
    world.wait(600);
    assert_eq!((world.sends.len(), world.turns.len()), (1, 1));
    world.authority_is_down(false);
    world.wait(60);
    assert_eq!(
        (world.turns[1].attempt, world.turns[1].interrupted),
        (2, true)
    );
}

#[test]
fn a_stale_generation_gives_way_to_the_current_one() {
    let mut world = World::running();
    world.caller_says("m2");
    world.restart();
    assert_eq!(world.prompts(), ["m1", "m1 m2"]);
    assert_eq!(
        (world.turns[1].attempt, world.turns[1].interrupted),
        (1, false)
    );
}

#[test]
fn a_stale_outcome_becomes_an_earlier_answer() {
    let mut world = World::running().failing([Fault::Fail]);
    world.answer("one");
    world.caller_says("m2");
    world.restart();
    assert_eq!(
        world.said()[1..],
        ["Earlier answer: one", FOLLOW_UP_STARTING]
    );
}

#[test]
fn a_sweep_admits_a_task_and_keeps_a_receipt_that_it_has() {
    let mut world = World::new();
    world.append(Role::Worker, RECEIPT);
    assert_eq!(world.hint(Hint::Listed), Some(Ok(Disposition::Admitted)));
    assert_eq!((world.sends.len(), world.turns.len()), (0, 1));
}

#[test]
fn a_finished_task_that_is_listed_gets_its_outcome_again() {
    let mut world = World::running();
    world.answer("3 words");
    world.view.state = TaskState::Working;
    world.restart();
    world.hint(Hint::Listed);
    assert_eq!(world.said(), [RECEIPT, "3 words", "3 words"]);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_tombstoned_task_that_is_listed_is_failed() {
    let mut world = World::running();
    world.cancel();
    world.hint(Hint::Listed);
    world.assert_ended(TaskState::Failed);
}

#[test]
fn attempts_are_bounded() {
    for max_attempts in [1, 3] {
        let mut world = World::with(Policy {
            max_attempts,
            ..policy()
        })
        .admitted();
        (0..max_attempts).for_each(|_| world.restart());
        assert_eq!(world.turns.len(), max_attempts as usize);
        assert_eq!(world.last_said(), Failure::TooManyAttempts.to_string());
        world.assert_ended(TaskState::Failed);
    }
}

#[test]
fn nothing_is_sent_or_run_while_the_journal_is_down() {
    let mut world = World::queued();
    world.tell(Event::JournalDown);
    world.free_slot(true);
    world.wait(60);
    assert_eq!((world.sends.len(), world.turns.len()), (1, 0));
    world.tell(Event::JournalUp);
    assert_eq!((world.sends.len(), world.turns.len()), (2, 1));
}

#[test]
fn a_pending_update_is_not_sent_by_the_start_that_fails_its_task() {
    let one_try = Policy {
        max_attempts: 1,
        ..policy()
    };
    let mut world = World::with(one_try).admitted().failing([Fault::Fail]);
    world.wait(60);

    world.restart();

    assert_eq!(
        world.said(),
        [RECEIPT, &Failure::TooManyAttempts.to_string()]
    );
}

#[test]
fn a_steered_message_stays_marked_however_many_follow_it() {
    let policy = Policy {
        follow_ups: FollowUps::Steer,
        ..policy()
    };
    // A receipt that was delivered would keep its generation.
    let mut world = World::with(policy).admitted().failing([Fault::Refuse]);
    world.follow_up("m2");
    world.report(1, Report::Steered("m2".into()));
    world.free_slot(false);
    world.restart();

    for number in 3..10 {
        world.follow_up(&format!("m{number}"));
    }

    world.free_slot(true);

    assert_eq!(world.turns.len(), 2);
    assert!(world.turns[1].may_repeat);
}
