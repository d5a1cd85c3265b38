//! Two agents' queues, and holds for a budget.

use super::*;

/// Each of the agents `one` and `two` has a slot, and Ada has 100 tokens.
pub fn dispatcher() -> Dispatcher<()> {
    let mut dispatcher = Dispatcher::new(Ledger::default(), Pauses::default());
    for agent in ["one", "two"] {
        set_slots(&mut dispatcher, agent, 1);
    }
    dispatcher.set_budgets(for_ada(|it| it.tokens = Some(100)), NOON);
    dispatcher
}

fn set_slots(dispatcher: &mut Dispatcher<()>, agent: &str, slots: usize) {
    let mut settings = Settings {
        max_concurrent: slots,
        max_queued: 10,
        ..Settings::default()
    };
    (settings.policy.retry, settings.policy.outage_limit) = (Duration::from_secs(5), Duration::MAX);
    dispatcher.configure(&agent.into(), settings, || ());
}

/// A task's first letter is its caller's id.
fn join(dispatcher: &mut Dispatcher<()>, agent: &str, task: &str, handle: &str) -> Vec<String> {
    let entry = Some(QueueEntry {
        handle: handle.into(),
        caller: task[..1].into(),
        context: task.into(),
        since: NOON,
        ready: true,
    });
    let claim = Claim {
        release: false,
        entry,
    };
    told(dispatcher.claim(&agent.into(), &task.into(), claim, NOON))
}

fn leave(dispatcher: &mut Dispatcher<()>, agent: &str, task: &str) -> Vec<String> {
    told(dispatcher.claim(&agent.into(), &task.into(), Claim::default(), NOON))
}

fn spend(dispatcher: &mut Dispatcher<()>, tokens: i64, now: Timestamp) -> Vec<String> {
    told(
        dispatcher
            .charge(&"a0".into(), "ada", usage(tokens, 0.0), now)
            .0,
    )
}

fn told(messages: Messages) -> Vec<String> {
    let words = messages.into_iter().map(|(task, input)| match input {
        Event::Granted { .. } => format!("{task} starts"),
        Event::Held(Some(_)) => format!("{task} is held"),
        Event::Held(None) => format!("{task} goes on"),
        Event::OverBudget(..) => format!("{task} stops"),
        other => format!("{task} {other:?}"),
    });
    words.collect()
}

#[test]
fn an_agent_without_slots_keeps_its_queue_and_delays_no_other() {
    let mut dispatcher = dispatcher();
    set_slots(&mut dispatcher, "one", 0);
    join(&mut dispatcher, "one", "a1", "ada");
    join(&mut dispatcher, "two", "a2", "ada");
    assert_eq!(told(dispatcher.grant(NOON)), ["a2 starts"]);
    set_slots(&mut dispatcher, "one", 1);
    assert_eq!(told(dispatcher.grant(NOON)), ["a1 starts"]);
}

#[test]
fn a_spent_budget_holds_its_callers_tasks_at_every_agent_until_midnight() {
    let mut dispatcher = dispatcher();
    join(&mut dispatcher, "one", "a1", "ada");
    join(&mut dispatcher, "two", "a2", "ada");
    join(&mut dispatcher, "two", "b3", "bob");

    assert_eq!(
        spend(&mut dispatcher, 101, NOON),
        ["a0 stops", "a1 is held", "a2 is held"]
    );
    assert_eq!(told(dispatcher.grant(NOON)), ["b3 starts"]);
    assert_eq!(dispatcher.next_deadline(NOON), Some(MIDNIGHT));

    assert_eq!(
        told(dispatcher.grant(MIDNIGHT)),
        ["a1 goes on", "a2 goes on", "a1 starts"]
    );
    assert_eq!(dispatcher.next_deadline(MIDNIGHT), None);
}

#[test]
fn a_correction_or_a_larger_budget_lets_held_tasks_go_on() {
    let mut dispatcher = dispatcher();
    spend(&mut dispatcher, 100, NOON);
    assert_eq!(join(&mut dispatcher, "one", "a1", "ada"), ["a1 is held"]);
    assert_eq!(spend(&mut dispatcher, -1, NOON), ["a1 goes on"]);
    assert_eq!(spend(&mut dispatcher, 1, NOON), ["a1 is held"]);
    let larger = for_ada(|it| it.tokens = Some(101));
    assert_eq!(told(dispatcher.set_budgets(larger, NOON)), ["a1 goes on"]);
}

#[test]
fn a_clock_that_is_set_back_past_midnight_brings_back_that_days_holds() {
    let mut dispatcher = dispatcher();
    set_slots(&mut dispatcher, "one", 0);
    join(&mut dispatcher, "one", "a1", "ada");
    spend(&mut dispatcher, 100, NOON);
    assert_eq!(told(dispatcher.grant(MIDNIGHT)), ["a1 goes on"]);

    set_slots(&mut dispatcher, "one", 1);
    let before = MIDNIGHT - Duration::from_secs(1);
    assert_eq!(told(dispatcher.grant(before)), ["a1 is held"]);
}

#[test]
fn a_caller_whose_handle_has_changed_is_held_by_the_new_one() {
    let mut dispatcher = dispatcher();
    join(&mut dispatcher, "one", "a1", "augusta");
    assert_eq!(told(dispatcher.grant(NOON)), ["a1 starts"]);
    spend(&mut dispatcher, 100, NOON);
    assert_eq!(join(&mut dispatcher, "two", "a2", "ada"), ["a2 is held"]);
}

#[test]
fn a_task_that_leaves_the_queue_has_its_hold_taken_back() {
    let mut dispatcher = dispatcher();
    spend(&mut dispatcher, 100, NOON);
    assert_eq!(join(&mut dispatcher, "one", "a1", "ada"), ["a1 is held"]);
    assert_eq!(leave(&mut dispatcher, "one", "a1"), ["a1 goes on"]);
}

#[test]
fn a_task_that_leaves_the_queue_has_its_outage_taken_back() {
    let mut dispatcher = dispatcher();
    join(&mut dispatcher, "one", "a1", "ada");
    assert!(leave(&mut dispatcher, "one", "a1").is_empty());

    join(&mut dispatcher, "one", "b2", "bob");
    dispatcher.grant(NOON);
    let reason = OutageReason {
        cause: Outage::ServiceDown,
        resets_at: None,
    };
    let refused = Availability::Refused {
        reason,
        worked_for: Duration::ZERO,
    };
    dispatcher.report(&"one".into(), &"b2".into(), refused, NOON);
    let joined = join(&mut dispatcher, "one", "a1", "ada");
    assert!(joined[0].starts_with("a1 Outage(Some("), "{joined:?}");
    assert_eq!(leave(&mut dispatcher, "one", "a1"), ["a1 Outage(None)"]);
}
