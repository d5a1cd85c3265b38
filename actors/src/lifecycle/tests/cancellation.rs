//! Tombstones, and what can bring a task back.

use super::*;

#[test]
fn a_cancellation_stops_the_turn_without_a_read() {
    let mut world = World::running();
    world.hold_reads = true;
    assert_eq!(world.cancel(), Some(Ok(Disposition::Canceled)));
    world.restart();
    world.wait(600);
    assert_eq!((world.said(), world.turns.len()), (vec![RECEIPT], 1));
    world.assert_ended(TaskState::Working);
}

#[test]
fn a_cancellation_waits_for_the_receipt_in_flight_and_no_turn_follows() {
    let mut world = World::new().failing([Fault::Hold]).admitted();
    assert_eq!(world.cancel(), None);
    world.release_send();
    assert_eq!(world.last_disposition(), Some(Ok(Disposition::Canceled)));
    assert!(world.turns.is_empty() && world.task.is_at_rest());
}

#[test]
fn a_cancellation_can_arrive_before_its_task() {
    let mut world = World::new();
    world.cancel();
    world.restart();
    assert_eq!(world.webhook("m1"), Some(Ok(Disposition::Canceled)));
    assert!(world.sends.is_empty() && world.turns.is_empty());
}

#[test]
fn a_cancellation_covers_a_follow_up_that_onit_has_not_heard_of() {
    let mut world = World::running();
    world.caller_says("m2");
    let named = Cancellation {
        discards: false,
        context: "c".into(),
        message: Some("m2".into()),
        at: Timestamp::UNIX_EPOCH,
    };
    world.ask(|ticket| Event::Request(ticket, Request::Cancel(named)));
    assert_eq!(world.webhook("m2"), Some(Ok(Disposition::Canceled)));
    world.assert_ended(TaskState::Working);
}

#[test]
fn a_cancellation_from_another_context_does_nothing() {
    let mut world = World::running();
    let foreign = Cancellation {
        discards: false,
        context: "other".into(),
        message: None,
        at: Timestamp::UNIX_EPOCH,
    };
    assert_eq!(
        world.ask(|ticket| Event::Request(ticket, Request::Cancel(foreign))),
        Some(Ok(Disposition::Stale))
    );
    assert!(world.run.is_some());
}

#[test]
fn a_canceled_worker_holds_its_slot_until_it_is_gone_and_is_not_heard() {
    let mut world = World::running();
    world.ignores_stop = true;
    world.cancel();
    assert_eq!(
        world.name_outcome(Complete, "late"),
        Err(Rejection::AttemptOver)
    );
    assert!(world.has_slot);
    world.answer("late");
    assert_eq!(world.said(), [RECEIPT]);
}

#[test]
fn a_new_message_revives_the_task_and_a_late_cancellation_leaves_it_alone() {
    let mut world = World::running();
    world.cancel();
    world.wait(10);
    world.follow_up("m2");
    world.cancel_as_of(5);
    world.answer("two");
    assert_eq!(world.prompts(), ["m1", "m2"]);
    world.assert_ended(TaskState::Completed);
}

#[test]
fn a_cancellation_from_the_far_future_does_not_cover_later_messages() {
    let mut world = World::running();
    world.cancel_as_of(1_000_000);
    world.wait(1);
    world.follow_up("m2");
}

#[test]
fn a_lost_cancellation_costs_one_tick() {
    let mut world = World::running();
    world.view.state = TaskState::Canceled;
    world.wait(60);
    assert_eq!(world.sends, [0]);
    world.assert_ended(TaskState::Canceled);
}

#[test]
fn a_task_that_is_gone_costs_one_sweep() {
    let mut world = World::running();
    world.reads_give = Some(Ok(None));
    world.hint(Hint::Unlisted);
    assert!(world.run.is_none() && world.task.is_at_rest());

    world.reads_give = None;
    world.hint(Hint::Listed);
    assert!(!world.last_said().contains("cancel"));
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_repeated_cancellation_is_answered_with_no_write_and_no_read() {
    let mut world = World::running();
    world.view.state = TaskState::Canceled;
    let cancel = |second| {
        let cancellation = Cancellation {
            discards: false,
            context: "c".into(),
            message: Some("m1".into()),
            at: Timestamp::from_second(second).unwrap(),
        };
        Event::Request(Ticket(100 + second as u64), Request::Cancel(cancellation))
    };
    world.tell(cancel(0));

    let step = world.task.apply(cancel(1), Timestamp::UNIX_EPOCH);

    assert!(step.durability.is_none());
    assert!(
        matches!(step.effects[..], [Effect::Answer(_, Ok(it))] if it.disposition == Disposition::Canceled)
    );
}

#[test]
fn the_operators_cancel_also_fails_the_task() {
    let mut world = World::running();
    assert_eq!(
        world.ask(|ticket| Event::Request(ticket, Request::OperatorCancel { discards: false })),
        Some(Ok(Disposition::Canceled))
    );
    assert_eq!(world.last_said(), Failure::CanceledByOperator.to_string());
    assert_eq!(
        world.ask(|ticket| Event::Request(ticket, Request::OperatorCancel { discards: false })),
        Some(Ok(Disposition::Stopped))
    );
    world.assert_ended(TaskState::Failed);
}

#[test]
fn a_canceled_receipt_that_lands_unseen_is_not_followed_by_a_second_full_one() {
    let mut world = World::new().failing([Fault::Hold]).admitted();
    world.cancel();
    world.wait(1);
    world.follow_up("m2");

    world.append(Role::Worker, &RECEIPT.replace("starting", "queued"));
    world.restart();

    assert_eq!(world.said()[1..], [FOLLOW_UP_STARTING]);
}

#[test]
fn a_task_that_completed_after_a_follow_up_is_not_counted_or_shown_as_canceled() {
    let late_news: [fn(&mut World); 2] = [
        |world| assert!(world.webhook("m2").is_some()),
        |world| assert!(world.cancel().is_some()),
    ];
    for tell in late_news {
        let mut world = World::queued();
        world.follow_up("m2");
        world.free_slot(true);
        world.answer("done");

        tell(&mut world);

        let ends = world
            .measures
            .iter()
            .filter(|it| matches!(it, Measure::Ended(_)));
        assert!(ends.eq([&Measure::Ended(TaskState::Completed)]));
        let words: Vec<_> = world
            .notes
            .iter()
            .map(|it| it.describe(&AgentName::default()).sentence)
            .collect();
        assert!(
            words.contains(&"Closed message m1, since the task has stopped".into()),
            "{words:?}"
        );
        assert!(
            !words.iter().any(|it| it.starts_with("Canceled")),
            "{words:?}"
        );
    }
}
