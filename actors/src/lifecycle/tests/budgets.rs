//! What a task does when its caller's budget is spent, or its settings change.

use super::*;

fn used_up(limit: Limit) -> Exhausted {
    let until = Timestamp::UNIX_EPOCH + Duration::from_hours(24);
    Exhausted { limit, until }
}

#[test]
fn a_follow_up_does_not_get_a_refused_task_past_the_budget_before_the_next_day() {
    let mut world = World::queued();
    world.caller_says("m2");
    world.apply(Input::OverBudget(Charge::Task, used_up(Limit::Tasks)));
    world.free_slot(true);
    world.assert_ended(TaskState::Failed);

    world.restart();
    world.follow_up("m3");
    world.assert_ended(TaskState::Failed);
    assert_eq!(
        world.last_said(),
        "The task was not started: the caller's budget tasks_per_day is used up until 00:00 UTC."
    );
    assert!(world.turns.is_empty());

    world.wait(24 * 3600);
    world.follow_up("m4");
    assert_eq!(world.prompts(), ["m4"]);
}

#[test]
fn new_settings_wait_for_the_attempt_to_end() {
    let mut world = World::running();
    let quiet = Policy {
        interval_seconds: 0,
        ..policy()
    };
    assert!(!world.task.adopt(quiet, TurnPolicy::default()));
    world.wait(60);
    assert_eq!(world.last_said(), FIRST_UPDATE);

    world.name_outcome(AskCaller, "Which?").unwrap();
    world.answer("");
    assert!(world.task.adopt(quiet, TurnPolicy::default()));
    world.follow_up("m2");
    world.wait(600);
    assert_eq!(world.last_said(), FOLLOW_UP_STARTING);
}
