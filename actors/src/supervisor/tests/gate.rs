//! Passes, and their shares of a budget.

use super::{dispatcher::dispatcher, *};
use crate::supervisor::gate::Holding;

/// Ada has one task a day.
fn gate() -> Dispatcher<()> {
    let mut dispatcher = dispatcher();
    dispatcher.set_budgets(for_ada(|it| it.tasks = Some(1)), NOON);
    dispatcher
}

/// The pass, and whether it allows a new task. `None` if it must wait.
fn enter(gate: &mut Dispatcher<()>, task: &str, share: Share) -> Option<(Holding, bool)> {
    let (route, purpose) = (
        Route::to(&"one".into(), &task.into()),
        Purpose::Post("ada".into(), share),
    );
    let (holding, allowance) = gate.enter(&route, &purpose, false, NOON).unwrap()?;
    Some((holding, allowance.task.is_ok()))
}

fn is_refused(gate: &mut Dispatcher<()>, task: &str) -> bool {
    !gate
        .charge(&task.into(), "ada", Charge::Task, NOON)
        .0
        .is_empty()
}

#[test]
fn a_pass_that_may_be_a_repeat_delays_the_last_task_of_the_day_and_does_not_refuse_it() {
    let mut gate = gate();
    let (repeat, _) = enter(&mut gate, "old", Share::IfLeft).unwrap();
    assert!(enter(&mut gate, "new", Share::IfLeft).is_none());

    gate.leave(repeat);

    assert!(enter(&mut gate, "new", Share::IfLeft).unwrap().1);
    assert!(!is_refused(&mut gate, "new"));
    assert!(!enter(&mut gate, "another", Share::IfLeft).unwrap().1);
}

#[test]
fn copies_of_a_webhook_share_one_reservation_until_the_last_has_left() {
    let mut gate = gate();
    let [(first, _), (_second, is_allowed)] =
        [(); 2].map(|()| enter(&mut gate, "t", Share::IfLeft).unwrap());
    assert!(is_allowed);

    gate.leave(first);

    assert!(is_refused(&mut gate, "from Inkbox"));
    assert!(!is_refused(&mut gate, "t"));
}

#[test]
fn a_delegation_is_never_refused_and_a_follow_up_reserves_nothing() {
    let mut gate = gate();
    enter(&mut gate, "old", Share::None).unwrap();
    assert!(!is_refused(&mut gate, "t"));

    assert!(enter(&mut gate, "delegated", Share::Always).unwrap().1);
    assert!(!is_refused(&mut gate, "delegated"));
}
