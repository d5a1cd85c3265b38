//! A long outage of the authority, under many tasks.

use std::time::Duration;

use crate::{Judged, world::World};

const TASKS: usize = 120;

#[test]
fn a_ten_minute_outage_causes_no_storm_during_it_or_after() -> Judged {
    let mut world = World::new(0);
    (world.policy.interval_seconds, world.slots, world.is_calm) = (10, [TASKS; 2], true);
    world.apply_settings();
    for context in 0..TASKS {
        world.authority.create(0, 0, context, world.now);
    }
    world.sweep();
    while world.advance()? {}

    // Every turn ends in the outage's first second, which is the worst case.
    world.authority.is_down = true;
    let during = calls_each_second(&mut world, 600)?;
    world.authority.is_down = false;
    let after = calls_each_second(&mut world, 61)?;

    assert!(during.iter().sum::<usize>() <= 18 * TASKS, "{during:?}");
    // Each task needs a read and a send, so all at once would be twice as many as there are tasks.
    assert!(after.iter().all(|calls| *calls <= TASKS / 4), "{after:?}");
    assert!(world.onit.actors.is_empty());
    world.settle()
}

fn calls_each_second(world: &mut World, seconds: usize) -> Result<Vec<usize>, String> {
    let second = |_| {
        world.calls_to_authority = 0;
        world.finish_all_work()?;
        world.pass(Duration::from_secs(1))?;
        Ok(world.calls_to_authority)
    };
    (0..seconds).map(second).collect()
}
