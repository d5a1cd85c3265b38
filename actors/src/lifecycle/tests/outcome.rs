//! How generations end, and what a follow-up does to the one before.

use super::*;

#[test]
fn the_outcome_waits_for_the_update_in_flight() {
    let mut world = World::running().failing([Fault::Hold]);
    world.wait(60);
    world.name_outcome(Fail, "No access.").unwrap();
    world.wait(600);
    world.release_send();
    assert_eq!(world.said(), [RECEIPT, FIRST_UPDATE, "No access."]);
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_fenced_worker_keeps_its_context_for_five_seconds() {
    let mut world = World::running();
    world.name_outcome(AskCaller, "Which?").unwrap();
    world.wait(4);
    assert!(world.run.is_some() && world.has_slot);
    world.wait(1);
    world.assert_ended(TaskState::InputRequired);
}

#[test]
fn an_undelivered_outcome_is_sent_again_and_never_run_again() {
    let mut world = World::running().failing([Fault::Hold]);
    world.name_outcome(Complete, "3 words").unwrap();
    world.restart();
    assert_eq!((world.last_said(), world.turns.len()), ("3 words", 1));
    world.assert_ended(TaskState::Completed);
}

#[test]
fn the_first_outcome_wins() {
    let mut world = World::running();
    world.name_outcome(Complete, "first").unwrap();
    assert_eq!(
        world.name_outcome(Fail, "second"),
        Err(Rejection::AlreadyDecided)
    );
    world.answer("third");
    assert_eq!(world.said(), [RECEIPT, "first"]);
}

#[test]
fn an_attempt_that_is_over_changes_nothing() {
    let mut world = World::running();
    let old = world.run.unwrap();
    world.name_outcome(AskCaller, "Which?").unwrap();
    world.answer("");
    world.follow_up("m2");
    assert_eq!(
        world.name_outcome_from(old, Outcome::new(Fail, "late")),
        Err(Rejection::AttemptOver)
    );
    world.tell(Event::Report(old, None, Report::Tool("late".into())));
    world.tell(Event::TurnEnded(old, TurnEnd::Answered("late".into())));
    assert!(world.task.status().tools.is_empty());
    assert_eq!(world.task.status().phase, Phase::Running);
    assert_eq!(world.prompts(), ["m1", "m2"]);
}

#[test]
fn a_broken_turn_fails_the_task_with_a_short_cause() {
    let check = |failure: Failure, mishap: fn(&mut World)| {
        let mut world = World::running();
        mishap(&mut world);
        world.wait(5);
        assert_eq!(world.last_said(), failure.to_string());
        world.assert_ended(TaskState::Failed);
    };
    check(Failure::Exited(3), |world| world.fail(Failure::Exited(3)));
    check(Failure::Killed, |world| world.fail(Failure::Killed));
    check(Failure::NoAnswer, |world| world.answer(" \n"));
    check(Failure::NoAnswer, |world| {
        world.name_outcome(Complete, "").unwrap()
    });
    check(Failure::TimedOut, |world| world.wait(7200));
}

#[test]
fn a_limit_can_be_too_high_to_reach() {
    let never = Policy {
        interval_seconds: u64::MAX,
        turn_timeout: Duration::MAX,
        ..policy()
    };
    let mut world = World::with(never).admitted();
    world.wait(1_000_000);
    assert!(world.run.is_some());
}

fn rate_limited() -> TurnEnd {
    TurnEnd::unavailable(Outage::RateLimited, "")
}

#[test]
fn an_outage_spends_no_attempt_and_fails_the_task_only_in_the_end() {
    let mut world = World::running();
    for _ in 0..15 {
        world.end_turn(rate_limited());
        world.wait(60);
    }
    assert!(world.turns.iter().all(|turn| turn.attempt == 1));
    world.end_turn(rate_limited());
    assert_eq!(
        world.last_said(),
        "The agent is unavailable: it is rate limited."
    );
    world.assert_ended(TaskState::Failed);
}

#[test]
fn outages_far_apart_do_not_add_up() {
    let mut world = World::running();
    world.end_turn(rate_limited());
    world.wait(3600);
    world.end_turn(rate_limited());
    assert_eq!(world.task.status().phase, Phase::Queued);
}

#[test]
fn a_superseded_turn_finishes_without_ending_the_task() {
    let mut world = World::running();
    world.follow_up("m2");
    world.answer("one");
    world.wait(60);
    world.answer("two");
    assert_eq!(
        world.said()[1..],
        [FOLLOW_UP_QUEUED, "Earlier answer: one", FIRST_UPDATE, "two"]
    );
    assert_eq!(world.prompts(), ["m1", "m2"]);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_follow_up_is_found_without_its_webhook() {
    let mut world = World::running();
    world.caller_says("m2");
    world.answer("one");
    assert_eq!(
        world.said()[1..],
        ["Earlier answer: one", FOLLOW_UP_STARTING]
    );
    assert_eq!(world.prompts(), ["m1", "m2"]);
}

#[test]
fn a_follow_up_can_overtake_an_outcome_in_flight() {
    let mut world = World::running().failing([Fault::Hold]);
    world.answer("one");
    world.caller_says("m2");
    world.release_send();
    assert_eq!(
        world.said()[1..],
        ["Earlier answer: one", FOLLOW_UP_STARTING]
    );
}

#[test]
fn a_superseded_turn_that_has_not_started_never_does() {
    let mut world = World::queued();
    world.caller_says("m2");
    world.free_slot(true);
    assert_eq!(world.prompts(), ["m1 m2"]);
}

#[test]
fn denials_reach_the_timeline_as_plain_names_and_cannot_flood_it() {
    let mut world = World::running();
    world.notes.clear();

    for number in 1..1000 {
        world.report(number, Report::Denied("Web\nFetch".into()));
    }

    let tool = "web_fetch".to_owned();
    assert_eq!(world.notes, vec![Note::Denied { tool }; 50]);
}
