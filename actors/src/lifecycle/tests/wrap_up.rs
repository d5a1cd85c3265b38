//! Saving and delivering. The simulator plays these against everything else.

use super::*;

fn saved(conflicts: &[&str]) -> Result<Done, WorkError> {
    let change = Change {
        branch: Some("work".into()),
        patch: Some(Patch::default()),
        ..Change::default()
    };
    Ok(Done::Saved {
        change: change.into(),
        conflicts: conflicts.iter().map(|it| it.to_string()).collect(),
        protected: Vec::new(),
        pushes: true,
    })
}

fn pushed() -> Result<Done, WorkError> {
    Ok(Done::Pushed {
        head: "head".into(),
        publishes: false,
    })
}

fn remote_down() -> Result<Done, WorkError> {
    Err(WorkError::Passing(Outage::RemoteDown, "no route".into()))
}

/// Its worker has answered, and the work is being saved.
fn saving(policy: Policy) -> World {
    let mut world = World::with(policy).admitted();
    world.check_out();
    world.answer("Fixed.");
    world
}

#[test]
fn a_task_completes_only_once_its_branch_is_pushed_and_updates_go_on_until_then() {
    let mut world = saving(policy());
    world.finish_step(saved(&[]));
    world.wait(180);
    assert_eq!(
        world.last_said(),
        "The work is being pushed. (180s elapsed)"
    );
    assert_eq!(world.task.status().phase, Phase::Delivering);

    world.finish_step(pushed());

    assert_eq!(
        world.last_said(),
        "Fixed.\n\nBranch: work\nThe branch is pushed."
    );
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_restart_repeats_the_step_and_not_the_turn() {
    let mut world = saving(policy());
    world.finish_step(saved(&[]));

    world.restart();

    assert_eq!(
        (world.step.clone(), world.turns.len()),
        (Some(Action::Push), 1)
    );
}

#[test]
fn no_step_starts_while_the_journal_cannot_be_written() {
    let mut world = saving(policy());
    world.tell(Event::JournalDown);
    world.finish_step(saved(&[]));
    assert_eq!(world.step, None);

    world.tell(Event::JournalUp);

    assert_eq!(world.step, Some(Action::Push));
}

#[test]
fn a_remote_that_stays_down_fails_the_task_with_the_workers_answer() {
    let mut world = saving(Policy {
        outage_limit: Duration::from_secs(100),
        ..policy()
    });
    world.finish_step(saved(&[]));

    for _ in 0..2 {
        world.finish_step(remote_down());
        assert!(world.view.state.is_active() && world.has_slot);
        world.wait(60);
    }
    world.finish_step(remote_down());

    assert!(
        world
            .last_said()
            .starts_with("The work could not be pushed, since")
    );
    assert!(
        world
            .last_said()
            .ends_with("The worker's answer: Fixed.\n\nBranch: work")
    );
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_step_that_hangs_is_stopped_and_tried_again() {
    let mut world = saving(policy());
    world.finish_step(saved(&[]));

    world.wait(10 * 60 + 30);

    assert!(
        world
            .notes
            .iter()
            .any(|it| matches!(it, Note::WrapUpDelayed { .. }))
    );
    assert_eq!(world.step, Some(Action::Push));
}

#[test]
fn a_conflict_goes_back_to_the_worker_for_as_many_rounds_as_it_is_due() {
    let mut world = saving(Policy {
        rounds: 1,
        ..policy()
    });
    world.finish_step(saved(&["a.txt"]));
    let cause = "A merge is unfinished: there are conflicts in a.txt.";
    assert_eq!(
        (world.turns[1].feedback.as_deref(), world.turns[1].attempt),
        (Some(cause), 1)
    );

    world.check_out();
    world.answer("Fixed, really.");
    world.finish_step(saved(&["a.txt"]));

    assert!(world.last_said().starts_with(cause));
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_cancellation_lets_the_saving_finish_and_stops_a_push() {
    let mut world = saving(policy());
    world.cancel();
    assert_eq!(world.step, Some(Action::Save { completes: true }));
    world.finish_step(saved(&[]));
    assert_eq!(world.step, None);

    let mut world = saving(policy());
    world.finish_step(saved(&[]));
    world.cancel();

    assert!(world.step.is_none() && world.task.is_at_rest());
}
