//! The supervisor's pure parts. The simulator runs them together with the tasks.

mod dispatcher;
mod gate;
mod ledger;
mod pauses;

use std::time::Duration;

use super::*;
use crate::{journal::Totals, lifecycle::*, model::*, ports::Settings};

const NOON: Timestamp = Timestamp::constant(36 * 3600, 0);
const MIDNIGHT: Timestamp = Timestamp::constant(48 * 3600, 0);

/// Ada has this budget, and no one else has any.
fn for_ada(set: impl FnOnce(&mut Budget)) -> Budgets {
    let mut budgets = Budgets::default();
    set(budgets.0.entry("ada".into()).or_default());
    budgets
}

fn usage(tokens: i64, dollars: f64) -> Charge {
    Charge::Usage {
        attempt: "attempt".into(),
        tokens,
        dollars,
    }
}
