//! The example worker in `scripts/`, which is the first thing that a new user runs.

use crate::support::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/example-worker.sh");

#[test]
fn it_asks_for_more_text_and_then_analyzes_it() {
    let onit = example().with_env("EXAMPLE_STEP_SECONDS", "0").start();
    let task = onit.submit("Hello!");
    assert!(task.ends_as("input_required").contains("at least 3 words"));

    onit.follow_up(&task, "The cat saw the other cat. THE END");

    task.assert_completes_with(
        "Words: 8 (5 distinct)\nMost frequent: the (3), cat (2), end (1)\nLongest: other",
    );
}

#[test]
fn it_treats_the_callers_text_as_text() {
    let onit = example().with_env("EXAMPLE_STEP_SECONDS", "0").start();

    let task = onit.submit(r#"a$(touch${IFS}$HOME/ran)z "}, `touch ran` %s \n * -n"#);

    assert!(
        task.ends_as("completed")
            .contains("Longest: a$(touch${ifs}$home/ran)z")
    );
    assert!(!onit.folder().join("ran").exists());
}

#[test]
fn it_reports_its_tools() {
    let onit = example().start();

    let task = onit.submit("count these words");

    wait_until("a tool name", || {
        onit.wait_for_phase(&task.id, "running")["tools"][0] == "count_words"
    });
}

fn example() -> Setup {
    Setup::inkbox(&StandIn::start()).with("worker.command", vec![EXAMPLE])
}
