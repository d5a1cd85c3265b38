//! A backlog through an agent's ordinary troubles, and proof that the referee sees them mishandled.

use std::time::Duration;

use onit_actors::model::*;

use crate::{Judged, supervisor::Sabotage, world::World};

const TASKS: usize = 50;

/// What happens at this second.
type Trouble = fn(&mut World, u64);

/// One slot, and tasks in this many conversations.
fn backlog(conversations: usize, sabotage: Option<Sabotage>) -> World {
    let mut world = World::new(0);
    (world.policy.outage_limit, world.policy.interval_seconds) = (Duration::from_mins(15), 0);
    (world.slots, world.is_calm, world.sabotage) = ([1; 2], true, sabotage);
    world.has_checkouts = false;
    world.apply_settings();
    for task in 0..TASKS {
        world.now += Duration::from_millis(1);
        world
            .authority
            .create(0, 0, task % conversations, world.now);
    }
    world.sweep();
    world
}

/// Each turn takes half a minute. Gives the number of tasks that failed.
fn work_off(mut world: World, trouble: Trouble) -> Result<usize, String> {
    for second in (0..3 * 3600).step_by(30) {
        while world.advance()? {}
        trouble(&mut world, second);
        if !world.at_work().is_empty() {
            world.answer(0);
        }
        while world.advance()? {}
        world.pass(Duration::from_secs(30))?;
    }
    let count = |state| {
        world
            .authority
            .tasks
            .iter()
            .filter(|it| it.state == state)
            .count()
    };
    assert_eq!(
        count(TaskState::Completed) + count(TaskState::Failed),
        TASKS
    );
    Ok(count(TaskState::Failed))
}

fn one_task_is_always_refused(world: &mut World, _second: u64) {
    world.always_refused.insert("t0".into());
}

fn brief_limits_eight_minutes_apart(world: &mut World, second: u64) {
    if second.is_multiple_of(480) && second <= 960 {
        world.refuse(0, None);
    }
}

fn an_hour_over_the_limit(world: &mut World, second: u64) {
    if second < 3600 && !world.at_work().is_empty() {
        world.refuse(0, Some(world.now + Duration::from_secs(3600 - second)));
    }
}

#[test]
fn only_the_task_that_is_refused_fails() -> Judged {
    let failures =
        |conversations, trouble: Trouble| work_off(backlog(conversations, None), trouble);

    assert_eq!(failures(TASKS, one_task_is_always_refused)?, 1);
    for conversations in [1, TASKS] {
        assert_eq!(
            failures(conversations, brief_limits_eight_minutes_apart)?,
            0
        );
        assert_eq!(failures(conversations, an_hour_over_the_limit)?, 0);
    }
    Ok(())
}

#[test]
fn the_referee_catches_a_scheduler_that_mishandles_refusals() {
    let cases: [(_, Trouble, _); 3] = [
        (Sabotage::IgnoresRefusals, one_task_is_always_refused, "U1"),
        (
            Sabotage::FailsAtOnce,
            brief_limits_eight_minutes_apart,
            "U2",
        ),
        (Sabotage::ForgetsResets, an_hour_over_the_limit, "U3"),
    ];
    for (sabotage, trouble, rule) in cases {
        let broken = work_off(backlog(TASKS, Some(sabotage)), trouble).unwrap_err();
        assert!(broken.contains(rule), "{broken}");
    }
}
