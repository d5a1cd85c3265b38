//! A2A 0.3, as a translation to and from 1.0. Nothing else in the server knows its shapes.

mod downgrade;
mod upgrade;

use serde_json::Value;

use super::object;

pub use self::{
    downgrade::{card_fields, downgrade_result, downgrade_task},
    upgrade::{upgrade_params, upgrade_parts},
};

/// Takes a field out of what may or may not be an object.
fn take(value: &mut Value, name: &str) -> Value {
    let fields = value.as_object_mut();
    fields
        .and_then(|fields| fields.remove(name))
        .unwrap_or_default()
}

/// Translates each item, if `list` is one.
fn each(list: Value, translate: fn(Value) -> Value) -> Value {
    match list {
        Value::Array(items) => items.into_iter().map(translate).collect(),
        other => other,
    }
}
