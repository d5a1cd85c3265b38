//! Totals against budgets.

use super::*;

fn ledger(set: impl FnOnce(&mut Budget)) -> Ledger {
    let mut ledger = Ledger::default();
    ledger.set_budgets(for_ada(set));
    ledger
}

/// The limit that the charge reaches, and the one that refuses it.
fn charge(ledger: &mut Ledger, task: &str, charge: &Charge) -> [Option<Limit>; 2] {
    let charged = ledger.charge(&task.into(), "ada", charge, NOON);
    [charged.reached, charged.refusal].map(|it| it.map(|cause| cause.limit))
}

#[test]
fn ten_dimes_use_up_a_dollar_and_only_the_next_passes_it() {
    let mut ledger = ledger(|it| it.dollars = Some(Dollars(1.0)));
    let dime = |ledger: &mut _| charge(ledger, "t", &usage(0, 0.1));
    for _ in 0..9 {
        assert_eq!(dime(&mut ledger), [None, None]);
    }
    assert_eq!(dime(&mut ledger), [Some(Limit::Dollars), None]);
    assert!(ledger.check("ada", NOON).is_err());
    assert_eq!(dime(&mut ledger), [None, Some(Limit::Dollars)]);
}

#[test]
fn a_restored_total_holds_its_own_caller_until_midnight() {
    let mut ledger = ledger(|it| it.tokens = Some(100));
    for caller in ["ada", "bob"] {
        ledger.restore(
            caller,
            &Totals {
                input_tokens: 60,
                output_tokens: 40,
                ..Totals::default()
            },
            NOON,
        );
    }
    assert_eq!(ledger.check("ada", NOON).unwrap_err().until, MIDNIGHT);
    assert_eq!(ledger.check("bob", NOON), Ok(()));
    assert_eq!(ledger.check("ada", MIDNIGHT), Ok(()));
}

#[test]
fn a_task_past_the_days_limit_is_refused_and_the_others_may_still_run() {
    let mut ledger = ledger(|it| it.tasks = Some(1));
    assert_eq!(
        charge(&mut ledger, "t1", &Charge::Task),
        [Some(Limit::Tasks), None]
    );
    assert_eq!(
        charge(&mut ledger, "t2", &Charge::Task),
        [None, Some(Limit::Tasks)]
    );
    assert_eq!(ledger.check("ada", NOON), Ok(()));
}
