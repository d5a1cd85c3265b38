//! Delegating, waiting and waking.

use super::{peer::Mood, *};
use crate::model::{
    DelegationId, DelegationRequest,
    TaskState::{Canceled, Completed, Failed, InputRequired, Working},
};

#[test]
fn a_parked_task_holds_nothing_sends_updates_and_is_woken_once() {
    let mut world = World::parked_on(1);

    world.wait(60);
    assert!(!world.has_slot && world.entry.is_none() && world.summary_requests.is_empty());
    assert_eq!(
        world.last_said(),
        "The task is waiting on delegated work. (60s elapsed)"
    );
    world.peer.stop(0, Completed, "fine");
    world.wait(100);

    assert_eq!(world.wake_ups(), ["", "fine"]);
    assert_eq!((world.turns[1].number, world.turns[1].attempt), (2, 1));
    world.answer("It is fine.");
    world.assert_ended(Completed);
}

#[test]
fn a_webhook_is_verified_by_a_read_and_wakes_once() {
    let mut world = World::parked_on(1);
    assert_eq!(world.peer_webhook("p0"), Some(Ok(Disposition::Stale)));
    world.peer.stop(0, Completed, "fine");
    world.peer.mood = Mood::Down;
    assert_eq!(world.peer_webhook("p0"), Some(Err(Unavailable::Peer)));
    world.peer.mood = Mood::Well;

    assert_eq!(world.peer_webhook("p0"), Some(Ok(Disposition::Admitted)));
    assert_eq!(world.peer_webhook("p0"), Some(Ok(Disposition::Duplicate)));

    assert_eq!(world.wake_ups(), ["", "fine"]);
}

#[test]
fn results_that_arrive_together_share_a_turn() {
    let mut world = World::parked_on(3);
    world.peer.stop(0, Completed, "a");
    world.peer.stop(2, Failed, "c");

    world.peer_webhook("p0");

    assert_eq!(world.wake_ups(), ["", "a c"]);
    world.fail(Failure::NoAnswer);
    assert_eq!(world.task.status().phase, Phase::Parked);
}

#[test]
fn a_result_that_comes_during_the_turn_gets_the_next_one() {
    let mut world = World::running();
    world.delegate("job").unwrap();
    world.peer.stop(0, Completed, "quick");
    world.wait(5);

    let checked = world.ask_about_peers(DelegationRequest::Check).unwrap();
    world.answer("I'll wait.");

    assert_eq!(checked[0].text.as_deref(), Some("quick"));
    assert_eq!(world.wake_ups(), ["", "quick"]);
}

#[test]
fn a_question_wakes_once_though_the_peer_goes_on_showing_it() {
    let mut world = World::parked_on(1);
    world.peer.stop(0, InputRequired, "Which?");
    world.wait(10);
    world.peer.mood = Mood::Lagging;

    world.send_to_peer(Some("p0"), "This one.").unwrap();
    assert_eq!(
        world.send_to_peer(Some("p0"), "Or that."),
        Err(Rejection::NothingAsked)
    );
    assert_eq!(
        world.send_to_peer(Some("p9"), "Hello."),
        Err(Rejection::NoSuchDelegation)
    );
    world.answer("");
    world.wait(100);
    assert_eq!(world.turns.len(), 2);

    world.peer.stop(0, InputRequired, "Which?");
    world.wait(10);
    assert_eq!(world.wake_ups(), ["", "Which?", "Which?"]);
}

#[test]
fn a_peers_question_can_be_passed_to_the_caller_and_answered_later() {
    let mut world = World::parked_on(2);
    world.peer.stop(0, InputRequired, "Which?");
    world.wait(10);
    world.name_outcome(AskCaller, "Which?").unwrap();
    world.answer("");
    world.peer.stop(1, Completed, "meanwhile");
    world.peer_webhook("p1");
    world.assert_ended(InputRequired);
    assert_eq!(world.turns.len(), 2);

    world.restart();
    world.follow_up("m2");
    world.send_to_peer(Some("p0"), "This one.").unwrap();
    world.answer("");

    assert_eq!(world.wake_ups(), ["", "Which?", "meanwhile", "meanwhile"]);
    assert_eq!(world.peer.states(), [Working, Completed]);
}

#[test]
fn a_crash_at_any_point_neither_doubles_the_work_nor_loses_the_result() {
    let mut world = World::running();
    world.peer.mood = Mood::LosingResponses;
    world.delegate("job").unwrap();
    world.peer.mood = Mood::Well;

    world.restart();
    world.delegate("job").unwrap();
    world.answer("");
    world.peer.stop(0, Completed, "fine");
    world.restart();
    world.restart();

    assert_eq!(world.peer.tasks.len(), 1);
    assert!(matches!(
        world.peer.calls[1],
        PeerCall::Send { is_retry: true, .. }
    ));
    assert_eq!(world.wake_ups(), ["", "", "fine", "fine"]);
    assert!(world.turns[3].interrupted && !world.turns[2].interrupted);
}

#[test]
fn each_wake_up_has_attempts_of_its_own() {
    let one_try = Policy {
        max_attempts: 1,
        ..policy()
    };
    let mut world = World::with(one_try).admitted();
    world.delegate("job").unwrap();
    world.answer("");

    world.restart();
    world.peer.stop(0, Completed, "fine");
    world.wait(10);

    assert_eq!(world.wake_ups(), ["", "fine"]);
}

#[test]
fn a_cancellation_reaches_the_peer_through_an_outage_and_a_crash() {
    let mut world = World::running();
    world.delegate("known").unwrap();
    world.peer.mood = Mood::LosingResponses;
    world.delegate("unconfirmed").unwrap();
    world.answer("");
    world.peer.mood = Mood::Down;
    world.view.state = Canceled;

    assert_eq!(world.cancel(), Some(Ok(Disposition::Canceled)));
    world.restart_after(1000);
    world.peer.mood = Mood::Well;
    world.wait(60);

    assert_eq!(world.peer.states(), [Canceled, Canceled]);
    world.assert_ended(Canceled);
}

#[test]
fn failing_cancels_everything_and_completing_only_what_waits_for_an_answer() {
    for (intent, left) in [(Fail, Canceled), (Complete, Working)] {
        let mut world = World::parked_on(2);
        world.peer.stop(0, InputRequired, "Which?");
        world.wait(10);

        world.name_outcome(intent, "Over.").unwrap();

        assert_eq!(world.delegate("more"), Err(Rejection::AlreadyDecided));
        assert_eq!(world.peer.states(), [Canceled, left]);
    }
}

#[test]
fn a_peer_that_hangs_delays_neither_an_outcome_nor_a_shutdown() {
    let mut world = World::parked_on(2);
    world.peer.stop(0, Completed, "fine");
    world.free_slot(false);
    world.peer_webhook("p0");
    world.peer.mood = Mood::Hanging;
    world.wait(10);
    world.free_slot(true);
    world.name_outcome(Complete, "Enough.").unwrap();
    world.answer("");
    world.assert_ended(Completed);

    let mut world = World::parked_on(1);
    world.peer.mood = Mood::Hanging;
    world.wait(10);
    world.tell(Event::Shutdown(Shutdown::Draining(ShutdownMode::Stop)));
    assert!(world.task.is_at_rest());
}

#[test]
fn the_deadline_fails_the_task_unless_a_last_look_finds_the_result() {
    let mut world = World::parked_on(1);
    world.wait(3600);
    world.assert_ended(Failed);
    assert_eq!(world.last_said(), Failure::DelegationTimedOut.to_string());
    assert_eq!(world.peer.states(), [Canceled]);

    let mut world = World::parked_on(1);
    world.peer.stop(0, Completed, "long ago");
    world.restart_after(9000);
    assert_eq!(world.wake_ups(), ["", "long ago"]);
}

#[test]
fn a_peer_that_refuses_or_stays_away_wakes_the_worker_with_the_cause() {
    for (mood, seconds) in [(Mood::Refusing, 0), (Mood::Down, 1000)] {
        let mut world = World::running();
        world.peer.mood = mood;
        world.delegate("job").unwrap();
        world.answer("");

        world.wait(seconds);

        let result = &world.turns[1].results[0];
        assert_eq!((result.state, &result.task_id), (Failed, &None));
    }
}

#[test]
fn a_delegation_that_the_worker_cancels_is_not_waited_for() {
    let mut world = World::running();
    world.delegate("job").unwrap();

    world
        .ask_about_peers(DelegationRequest::Cancel(DelegationId(1)))
        .unwrap();
    world.answer("I did it myself.");

    world.assert_ended(Completed);
    assert_eq!(world.peer.states(), [Canceled]);
}

#[test]
fn a_follow_up_gets_its_turn_and_takes_over_the_waiting() {
    let mut world = World::parked_on(1);

    world.follow_up("m2");
    assert_eq!(world.turns[1].delegations.len(), 1);
    world.answer("");
    world.peer.stop(0, Completed, "fine");
    world.wait(10);

    assert_eq!(world.prompts(), ["m1", "m1 m2", "m1 m2"]);
    assert_eq!(world.wake_ups(), ["", "", "fine"]);
}

#[test]
fn hops_are_counted_on_and_end_a_cycle() {
    let after_hops = |hops| {
        let mut world = World::new();
        world.view.hops = hops;
        let mut world = world.admitted();
        world.delegate("job").map(|_| world.peer.calls.remove(0))
    };

    assert!(matches!(after_hops(1), Ok(PeerCall::Send { hops: 2, .. })));
    assert_eq!(after_hops(2), Err(Rejection::TooManyHops));
}

#[test]
fn a_cancellation_starts_no_work_that_the_peer_never_had() {
    let mut world = World::running();
    world.peer.mood = Mood::Down;
    world.delegate("deploy").unwrap();
    world.answer("");
    world.restart_after(100);

    world.view.state = Canceled;
    world.cancel();

    world.assert_ended(Canceled);
    assert!(world.peer.tasks.is_empty());
}

#[test]
fn an_answer_that_cannot_be_given_ends_the_delegation_instead_of_repeating_the_question() {
    for mood in [Mood::Refusing, Mood::Down] {
        let mut world = World::parked_on(1);
        world.peer.stop(0, InputRequired, "Which?");
        world.wait(10);
        world.peer.mood = mood;

        world.send_to_peer(Some("p0"), "This one.").unwrap();
        world.answer("");
        world.wait(1000);
        world.peer.mood = Mood::Well;
        world.wait(60);

        assert_eq!(world.turns[2].results[0].state, Failed);
        assert_eq!(world.peer.states(), [Canceled]);
    }
}

#[test]
fn any_later_turn_can_check_for_an_earlier_result() {
    let mut world = World::parked_on(2);
    for (task, text) in [(0, "a"), (1, "b")] {
        if world.run.is_some() {
            world.answer("");
        }
        world.peer.stop(task, Completed, text);
        world.wait(10);
    }

    let checked = world.ask_about_peers(DelegationRequest::Check).unwrap();

    let texts: Vec<_> = checked.into_iter().filter_map(|it| it.text).collect();
    assert_eq!(texts, ["a".into(), "b".into()]);
}

#[test]
fn a_follow_ups_turn_is_shown_a_result_that_no_turn_has_had() {
    let mut world = World::running();
    world.delegate("job").unwrap();
    world.peer.stop(0, Completed, "fine");
    world.wait(10);
    world.name_outcome(AskCaller, "Go on?").unwrap();
    world.answer("");

    world.follow_up("m2");

    assert_eq!(world.wake_ups(), ["", "fine"]);
}

#[test]
fn a_long_text_to_or_from_a_peer_keeps_every_later_commit_off_the_writers_thread() {
    let is_large = |world: &World| {
        let (id, record) = (world.task.id().clone(), world.task.record().clone());
        crate::journal::Commit {
            id,
            record,
            entries: Vec::new(),
            program: "",
        }
        .is_large()
    };
    let (long, mut world) = ("x".repeat(1 << 20), World::running());
    let message = PeerMessage {
        text: long.as_str().into(),
        ..PeerMessage::default()
    };
    let delegations = &mut world.task.record.delegations;
    let delegation = delegations.add("peer".into());
    delegations.update(delegation, |it| it.send(message, 0, Timestamp::UNIX_EPOCH));
    assert!(is_large(&world));

    let delegations = &mut world.task.record.delegations;
    delegations.update(delegation, |it| it.end(TaskState::Completed));
    assert!(!is_large(&world));

    let (peer, state, text) = ("peer".into(), TaskState::Completed, long.into());
    let delegations = &mut world.task.record.delegations;
    delegations.add_result(PeerResult {
        delegation,
        peer,
        task_id: None,
        state,
        text,
    });
    delegations.forget_results(1);
    assert!(is_large(&world));
}
