//! What holds for any agent's stream, however it is damaged.

use std::fs;

use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::Value;

use super::dialogue::Step;
use crate::arbitrary::damaged_stream;

const IN_A_TOOL: &str = "said-to-a-tool";
/// Where the four agents put what a tool is given and gives back.
const TOOL_FIELDS: [&str; 9] = [
    "input",
    "tool_input",
    "tool_use_result",
    "rawInput",
    "rawOutput",
    "arguments",
    "command",
    "aggregatedOutput",
    "diff",
];

/// `play` must not panic, and no step may hold a tool's arguments or results.
pub fn check_damaged(recording: &str, play: impl Fn(&str) -> Vec<Step>) {
    let path = format!(
        "{}/tests/streams/{recording}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    let recorded = fs::read_to_string(path).expect("a recording");
    let mark = |line| {
        let mut value = serde_json::from_str(line).expect("a line of JSON");
        mark_tools(&mut value, false);
        value.to_string()
    };
    let stream = recorded.lines().map(mark).collect::<Vec<_>>().join("\n");
    assert!(stream.contains(IN_A_TOOL));
    assert!(
        play(&stream)
            .iter()
            .any(|step| matches!(step, Step::ToolStarted { .. }))
    );

    let checked = TestRunner::default().run(&damaged_stream(&stream), |stream| {
        // What is said back to the agent may repeat its own words.
        for step in play(&stream)
            .iter()
            .filter(|it| !matches!(it, Step::Say(_)))
        {
            prop_assert!(!format!("{step:?}").contains(IN_A_TOOL), "{step:?}");
        }
        Ok(())
    });

    checked.expect("no damage to matter");
}

fn mark_tools(value: &mut Value, is_in_a_tool: bool) {
    match value {
        Value::String(text) if is_in_a_tool => text.push_str(IN_A_TOOL),
        Value::Array(items) => items.iter_mut().for_each(|it| mark_tools(it, is_in_a_tool)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                mark_tools(inner, is_in_a_tool || TOOL_FIELDS.contains(&name.as_str()));
            }
        }
        _ => {}
    }
}
