//! Requests that are put to the caller, at an authority that takes no reply until it has answered.

use super::*;

fn asking() -> World {
    let mut world = World::running().asking_the_caller();
    world.ask_for_approval(1, "git push");
    assert_eq!(world.view.state, TaskState::InputRequired);
    world
}

fn decided(world: &World) -> Option<(u64, bool)> {
    let (number, decision) = world.task.record.attempt.as_ref()?.decided.as_ref()?;
    Some((*number, decision.approved))
}

#[test]
fn the_wait_does_not_count_against_the_turns_time() {
    let turn_timeout = Duration::from_secs(10);
    let world = World::with(Policy {
        turn_timeout,
        ..policy()
    });
    let mut world = world.admitted().asking_the_caller();
    world.wait(4);
    world.ask_for_approval(1, "git push");
    world.wait(15);
    world.follow_up("yes");
    world.wait(5);
    assert_eq!(decided(&world), Some((1, true)));
    world.wait(1);
    assert_eq!(world.last_said(), "The work timed out.");
}

#[test]
fn a_turn_that_is_lost_runs_again_only_once_the_caller_has_answered() {
    let mut world = asking();
    world.restart();
    assert!(world.turns.len() == 1 && !world.has_slot && world.entry.is_none());
    world.follow_up("go on");
    assert_eq!(world.prompts(), ["m1", "m1 go on"]);
}

#[test]
fn a_second_request_behind_a_lapsed_one_does_not_end_the_turn() {
    let mut world = asking();
    world.wait(20);
    world.ask_for_approval(2, "npm install");
    world.hint(Hint::Unlisted);
    assert!(world.run.is_some());
    world.follow_up("yes");
    assert_eq!(decided(&world), Some((1, false)));
    assert!(world.last_said().ends_with("npm install"));
    world.follow_up("approve");
    assert_eq!(decided(&world), Some((2, true)));
}

#[test]
fn an_outcome_behind_a_lapsed_request_is_kept_for_the_callers_next_message() {
    let mut world = asking();
    world.wait(20);
    world.answer("Not pushed.");
    world.wait(3600);
    world.follow_up("yes");
    assert!(world.said().contains(&"Earlier answer: Not pushed."));
}

#[test]
fn a_turn_that_parks_after_a_decision_is_not_woken_before_that_receipt() {
    let mut world = asking().failing([Fault::Hold]);
    world.delegate("Review it.").unwrap();
    world.follow_up("yes");
    world.answer("");
    assert_eq!(world.task.status().phase, Phase::Acknowledging);
    world.release_send();
    assert_eq!(world.task.status().phase, Phase::Parked);
}

#[test]
fn a_follow_up_that_is_confirmed_after_a_decision_gets_no_second_turn() {
    let mut world = World::running().asking_the_caller();
    world.task.policy.follow_ups = FollowUps::Steer;
    world.follow_up("m2");
    world.ask_for_approval(1, "git push");
    world.follow_up("yes");

    world.hold_reads = true;
    world.report(2, Report::Steered("m2".into()));
    world.answer("Done.");
    world.hold_reads = false;
    world.release_read();

    assert_eq!((world.turns.len(), world.last_said()), (1, "Done."));
}

#[test]
fn a_late_cancellation_stops_a_turn_that_took_the_next_message_for_a_decision() {
    let mut world = asking();
    let canceled_at = world.view.messages[0].created_at.as_second() + 1;
    world.wait(5);
    world.follow_up("other work");

    world.cancel_as_of(canceled_at);

    assert_eq!(world.prompts(), ["m1", "other work"]);
}

#[test]
fn a_failure_that_is_refused_while_the_task_shows_a_question_is_tried_again() {
    let mut world = World::with(Policy {
        can_resume: true,
        ..policy()
    })
    .admitted()
    .asking_the_caller();
    world.ask_for_approval(1, "git push");
    world.faults.extend([Fault::Refuse; 2]);
    world.fail(Failure::Exited(1));

    let refusals = world
        .notes
        .iter()
        .filter(|note| matches!(note, Note::Refused { .. }));
    assert_eq!(refusals.count(), 2);
    assert!(matches!(world.notes.last(), Some(Note::SendFailed { .. })));
}
