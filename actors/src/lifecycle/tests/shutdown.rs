//! What still happens while onit drains, and what waits for the next start.

use super::*;

#[test]
fn no_turn_starts() {
    let mut world = World::queued();
    world.hold_reads = true;
    world.free_slot(true);
    world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
    world.assert_ended(TaskState::Working);
    world.release_read();
    assert!(world.turns.is_empty());
}

#[test]
fn an_admission_under_way_finishes() {
    let mut world = World::new();
    world.hold_reads = true;
    world.webhook("m1");
    world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
    world.release_read();
    assert_eq!(world.last_disposition(), Some(Ok(Disposition::Admitted)));
    assert!(world.turns.is_empty() && world.task.is_at_rest());
}

#[test]
fn a_running_turn_gets_no_updates_and_its_outcome_is_sent_even_past_the_grace() {
    let mut world = World::running().failing([Fault::Hold]);
    world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
    world.wait(90);
    world.answer("3 words");
    world.tell(Event::Shutdown(Shutdown::GraceOver(ShutdownMode::Stop)));
    assert!(!world.task.is_at_rest());
    world.release_send();
    assert_eq!(world.said(), [RECEIPT, "3 words"]);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn retries_wait_for_the_next_start() {
    let mut world = World::running().failing([Fault::Fail]);
    world.answer("3 words");
    world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
    world.wait(600);
    world.assert_ended(TaskState::Working);
    world.restart();
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_turn_that_is_cut_short_resumes_with_no_attempt_spent() {
    let endings: [fn(&mut World); 3] = [
        |world| world.tell(Event::Shutdown(Shutdown::GraceOver(ShutdownMode::Stop))),
        |world| world.fail(Failure::Killed),
        |world| {
            world.ignores_stop = true;
            world.tell(Event::Shutdown(Shutdown::GraceOver(ShutdownMode::Stop)));
            world.fail(Failure::Exited(143));
        },
    ];
    for ending in endings {
        let mut world = World::with(Policy {
            max_attempts: 1,
            ..policy()
        })
        .admitted();
        world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
        ending(&mut world);
        world.assert_ended(TaskState::Working);
        world.restart();
        assert_eq!(
            (world.turns[1].attempt, world.turns[1].interrupted),
            (1, true)
        );
    }
}
