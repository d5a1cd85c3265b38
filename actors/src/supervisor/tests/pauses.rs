//! Pausing one agent, or all.

use super::*;

fn paused(pauses: &Pauses) -> [bool; 2] {
    ["one", "two"].map(|name| pauses.holds(&name.into()))
}

#[test]
fn an_agent_is_paused_and_resumed_alone() {
    let mut pauses = Pauses::default();
    pauses.set(Some("one".into()), true);
    assert_eq!(paused(&pauses), [true, false]);
    pauses.set(Some("one".into()), false);
    assert_eq!(pauses, Pauses::default());
}

#[test]
fn a_pause_of_all_replaces_earlier_choices_and_allows_exceptions() {
    let mut pauses = Pauses::default();
    pauses.set(Some("one".into()), true);
    pauses.set(None, true);
    assert_eq!(paused(&pauses), [true, true]);

    pauses.set(Some("two".into()), false);
    assert_eq!(paused(&pauses), [true, false]);
    let stored = r#"{"all":true,"exceptions":["two"]}"#;
    assert_eq!(serde_json::to_string(&pauses).unwrap(), stored);

    pauses.set(None, false);
    assert_eq!(paused(&pauses), [false, false]);
}
