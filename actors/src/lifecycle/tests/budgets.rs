//! What a task does when its caller's budget is spent, or its settings change.

use super::*;

fn used_up(limit: Limit) -> Exhausted {
    let until = Timestamp::UNIX_EPOCH + Duration::from_hours(24);
    Exhausted { limit, until }
}

fn usage(input_tokens: u64) -> Report {
    Report::Usage(Usage {
        input_tokens,
        ..Usage::default()
    })
}

fn charge(world: &World, tokens: i64) -> Charge {
    Charge::Usage {
        attempt: world.task.record().attempt_id().unwrap().clone(),
        tokens,
        dollars: 0.0,
    }
}

#[test]
fn a_follow_up_does_not_get_a_refused_task_past_the_budget_before_the_next_day() {
    let mut world = World::queued();
    world.caller_says("m2");
    world.tell(Event::OverBudget(Charge::Task, used_up(Limit::Tasks)));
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
fn an_attempt_is_charged_the_change_since_its_last_report_and_fails_if_that_is_refused() {
    let mut world = World::running();
    for (number, tokens) in [(1, 100), (1, 100), (2, 300), (3, 250)] {
        world.report(number, usage(tokens));
    }
    assert_eq!(
        world.charges[1..],
        [100, 200, -50].map(|tokens| charge(&world, tokens))
    );

    world.tell(Event::OverBudget(
        charge(&world, 200),
        used_up(Limit::Tokens),
    ));
    world.wait(2);

    world.assert_ended(TaskState::Failed);
    assert_eq!(
        world.last_said(),
        "The work was stopped: the caller's budget tokens_per_day is used up until 00:00 UTC."
    );
}

#[test]
fn an_attempt_that_is_attached_again_is_checked_against_the_budget_and_not_charged_twice() {
    let mut world = World::running();
    world.report(1, usage(100));
    let policy = Policy {
        reattach: true,
        ..policy()
    };
    let mut task = Task::new("t".into(), world.task.record().clone(), policy);

    let first = task.apply(Event::Wake, Timestamp::UNIX_EPOCH);

    assert!(first.effects.contains(&Effect::Charge(charge(&world, 0))));
}

#[test]
fn a_hold_makes_a_suspended_task_forget_an_outage_whose_end_it_would_miss() {
    let mut world = World::queued();
    world.tell(Event::Outage(Some(Notice {
        reason: OutageReason {
            cause: Outage::RateLimited,
            resets_at: None,
        },
        since: Timestamp::UNIX_EPOCH,
        advice: Advice::Wait,
    })));
    assert_ne!(world.task.status().wait, Wait::Slot);
    let mut suspension = world.task.suspension().unwrap();

    suspension.blocker.set_budget(Some(used_up(Limit::Tokens)));
    suspension.blocker.set_budget(None);

    world.task = Task::resume(
        "t".into(),
        world.task.record().clone(),
        policy(),
        suspension,
    );
    assert_eq!(world.task.status().wait, Wait::Slot);
}

#[test]
fn new_settings_wait_for_the_attempt_to_end() {
    let mut world = World::running();
    let quiet = Policy {
        interval_seconds: 0,
        ..policy()
    };
    assert!(!world.task.adopt(quiet));
    world.wait(60);
    assert_eq!(world.last_said(), FIRST_UPDATE);

    world.name_outcome(AskCaller, "Which?").unwrap();
    world.answer("");
    assert!(world.task.adopt(quiet));
    world.follow_up("m2");
    world.wait(600);
    assert_eq!(world.last_said(), FOLLOW_UP_STARTING);
}

fn overdrawn() -> World {
    let mut world = World::running();
    world.report(1, usage(100));
    world.tell(Event::OverBudget(
        charge(&world, 100),
        used_up(Limit::Tokens),
    ));
    world
}

#[test]
fn a_turn_past_the_budget_delivers_the_answer_that_it_has_and_does_no_further_work() {
    let mut world = overdrawn();
    world.report(2, Report::Answered);
    world.report(3, usage(200));
    world.wait(30);
    world.answer("Paid for.");
    world.assert_ended(TaskState::Completed);

    for further_work in [usage(200), Report::Tool("Bash".into())] {
        let mut world = overdrawn();
        world.report(2, further_work);
        world.assert_ended(TaskState::Failed);
    }
}

#[test]
fn a_refused_task_counts_only_on_the_day_that_lets_it_in() {
    let mut world = World::queued();
    world.tell(Event::OverBudget(Charge::Task, used_up(Limit::Tasks)));
    world.follow_up("m2");
    assert_eq!(world.charges, [Charge::Task, Charge::Refund]);

    world.wait(24 * 3600);
    world.follow_up("m3");
    assert_eq!(world.charges[2..], [Charge::Task]);
}

#[test]
fn a_task_that_has_not_heard_whether_there_was_room_asks_again_after_a_crash() {
    let asks_again = |record| {
        Task::new("t".into(), record, policy())
            .apply(Event::Wake, Timestamp::UNIX_EPOCH)
            .effects
            .contains(&Effect::Charge(Charge::Recheck))
    };
    let record = World::queued().task.record().clone();

    assert!(asks_again(Record {
        awaits_budget: true,
        ..record.clone()
    }));
    assert!(!asks_again(record));
}

#[test]
fn a_correction_after_midnight_takes_from_today_only_what_was_used_today() {
    let mut world = World::with(Policy {
        turn_timeout: Duration::from_hours(48),
        interval_seconds: 0,
        ..policy()
    })
    .admitted();
    world.report(1, usage(100));
    world.wait(24 * 3600);

    world.report(2, usage(130));
    world.report(3, usage(40));

    assert_eq!(
        world.charges[2..],
        [30, -30].map(|tokens| charge(&world, tokens))
    );
}

#[test]
fn a_slot_that_no_turn_has_used_goes_back_at_a_pause() {
    let mut world = World::queued();
    world.hold_reads = true;
    world.free_slot(true);
    world.free_slot(false);

    world.tell(Event::Paused);
    world.hold_reads = false;
    world.release_read();

    assert!(world.turns.is_empty() && !world.has_slot);
}
