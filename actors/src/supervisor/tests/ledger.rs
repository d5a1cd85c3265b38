//! Totals against budgets.

use super::*;

fn ledger(set: impl FnOnce(&mut Budget)) -> Ledger {
    let ledger = Ledger::default();
    ledger.set_budgets(for_ada(set));
    ledger
}

/// The limit that the charge reaches, and the one that refuses it.
fn charge(ledger: &Ledger, task: &str, charge: &Charge) -> [Option<Limit>; 2] {
    let charged = ledger.charge(&task.into(), "ada", charge, NOON);
    [charged.reached, charged.refusal].map(|it| it.map(|cause| cause.limit))
}

#[test]
fn ten_dimes_use_up_a_dollar_and_only_the_next_passes_it() {
    let ledger = ledger(|it| it.dollars = Some(1.0));
    let dime = || charge(&ledger, "t", &usage(0, 0.1));
    for _ in 0..9 {
        assert_eq!(dime(), [None, None]);
    }
    assert_eq!(dime(), [Some(Limit::Dollars), None]);
    assert!(ledger.check("ada", NOON).is_err());
    assert_eq!(dime(), [None, Some(Limit::Dollars)]);
}

#[test]
fn a_restored_total_holds_its_own_caller_until_midnight() {
    let ledger = ledger(|it| it.tokens = Some(100));
    for caller in ["ada", "bob"] {
        ledger.restore(caller, (1, 100, 0.0), NOON);
    }
    assert_eq!(ledger.check("ada", NOON).unwrap_err().until, MIDNIGHT);
    assert_eq!(ledger.check("bob", NOON), Ok(()));
    assert_eq!(ledger.check("ada", MIDNIGHT), Ok(()));
}

#[test]
fn a_reservation_counts_until_it_is_dropped_or_charged_and_never_twice() {
    let ledger = ledger(|it| it.tasks = Some(2));
    let has_room = || ledger.check_room_for_task("ada", NOON).is_ok();
    let [_first, second] = ["t1", "t2"].map(|task| ledger.reserve(&task.into(), "ada"));
    assert!(!has_room());
    assert_eq!(charge(&ledger, "t1", &Charge::Task), [None, None]);
    assert!(!has_room());
    drop(second);
    assert!(has_room());

    assert_eq!(
        charge(&ledger, "t3", &Charge::Task),
        [Some(Limit::Tasks), None]
    );
    assert_eq!(
        charge(&ledger, "t4", &Charge::Task),
        [None, Some(Limit::Tasks)]
    );
    // The tasks that it has may still run.
    assert_eq!(ledger.check("ada", NOON), Ok(()));
}
