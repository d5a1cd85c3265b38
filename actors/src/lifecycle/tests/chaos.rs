//! Mishaps in any order. Once they stop, the caller must get an answer.

use super::*;

#[test]
fn every_task_comes_to_rest_with_nothing_said_twice() {
    for seed in 0..500 {
        println!("seed {seed}");
        let mut world = World::running();
        let mut state: u64 = seed;
        for step in 0..40 {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            disturb(&mut world, state >> 33, &format!("text {step}"));
        }
        calm(&mut world);

        assert!(!world.view.state.is_active() && world.all_are_answered());
        world.assert_ended(world.view.state);
        let mut said = world.said();
        said.retain(|text| {
            text.contains("text ") || text.starts_with("Task ") || text.ends_with("elapsed)")
        });
        let distinct: std::collections::HashSet<_> = said
            .iter()
            .map(|text| text.trim_start_matches("Earlier answer: "))
            .collect();
        assert_eq!(distinct.len(), said.len(), "{said:#?}");
    }
}

fn disturb(world: &mut World, roll: u64, text: &str) {
    let (kind, size) = (roll % 16, roll / 16);
    let heads = size.is_multiple_of(2);
    let faults = [
        Fault::Fail,
        Fault::LoseResponse,
        Fault::Hold,
        Fault::Refuse,
        Fault::RetryAfter(20),
    ];
    match kind {
        0 | 1 => world.faults.push_back(faults[size as usize % faults.len()]),
        2 => world.caller_says(text),
        3 => {
            let latest = world.view.latest_caller_message().unwrap().id.clone();
            world.webhook(latest.as_str());
        }
        4 if world.run.is_some() => world.answer(text),
        5 if world.run.is_some() => _ = world.name_outcome(AskCaller, text),
        6 => world.restart(),
        7 => world.release_send(),
        8 if heads => world.hold_reads = true,
        8 | 9 => world.release_read(),
        10 => world.authority_is_down(size.is_multiple_of(3)),
        11 => world.free_slot(heads),
        12 if heads => _ = world.cancel(),
        12 => world.view.state = TaskState::Canceled,
        13 => _ = world.hint(Hint::Listed),
        _ => world.wait(size % 90),
    }
}

fn calm(world: &mut World) {
    world.faults.clear();
    world.authority_is_down(false);
    world.release_read();
    world.release_send();
    world.free_slot(true);
    for _ in 0..4 {
        world.wait(60);
        if world.task.is_at_rest() {
            world.hint(Hint::Listed);
        }
        if world.run.is_some() {
            world.answer("at last");
        }
    }
}
