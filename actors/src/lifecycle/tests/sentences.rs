//! The check on a summarizer's sentence, and the form of tool names.

use super::*;

fn check(raw: &str) -> Option<String> {
    sentence::check(raw, &["web_search".into(), "read".into()])
}

#[test]
fn ordinary_sentences_pass_unchanged() {
    for text in [
        "I'm reading the configuration and comparing it with the docs.",
        "Running the test suite to see what breaks.",
        "Checking how src/main.rs handles user input.",
        "Updating parse_args in cli.py for version 2.1.",
        "Looking into the token refresh logic (part 2 of 3).",
        "Waiting for the build, then reviewing its output.",
        "Tracing a risk-scoring bug in the C# service.",
        "Je vérifie les résultats.",
        "正在检查测试结果。",
    ] {
        assert_eq!(check(text).as_deref(), Some(text));
    }
}

#[test]
fn claims_of_an_end_fall_back() {
    for text in [
        "The task is complete.",
        "Done!",
        "I have FINISHED the report.",
        "The build failed.",
        "I'm blocked on access.",
        "I need your input.",
        "I need more information.",
        "Waiting for the caller.",
        "I can’t continue.",
        "The fix is ready.",
    ] {
        assert_eq!(check(text), None, "{text}");
    }
}

#[test]
fn unsafe_or_empty_text_falls_back() {
    for text in [
        "",
        " … ",
        "See https://docs.test/a for more.",
        "Visit example.com today.",
        "Mailing ada@host now.",
        "Editing <b>this</b>.",
        "Editing **this**.",
        "# Editing",
        "A [link](x).",
        "Red \u{1b}[31m text.",
        "Turned \u{202e} around.",
        "Using sk-abcd1234 now.",
        "Setting password=hunter2 now.",
        "Trying 9f8e7d6c5b4a39281706f5e4 next.",
        "Calling web_search now.",
        "Doing a Web Search.",
        "About to read the file.",
    ] {
        assert_eq!(check(text), None, "{text}");
    }
}

#[test]
fn the_whole_text_is_checked_before_it_is_cut() {
    assert_eq!(
        check(&format!("{}\nand it failed", "word ".repeat(30))),
        None
    );
}

#[test]
fn a_sentence_is_unwrapped_and_cut_to_size() {
    assert_eq!(
        check("Status: \"Sorting\n the list.\"\n").unwrap(),
        "Sorting the list."
    );
    assert_eq!(check(&"word ".repeat(30)).unwrap().split(' ').count(), 16);
    assert_eq!(check(&"語".repeat(500)).unwrap().chars().count(), 180);
}

#[test]
fn tool_names_have_one_plain_form() {
    assert_eq!(sentence::tool_name(" -Run  Shell!").unwrap(), "run_shell");
    assert_eq!(
        sentence::tool_name("mcp__db:Query.v2").unwrap(),
        "mcp__db:query.v2"
    );
    assert_eq!(sentence::tool_name(&"x".repeat(200)).unwrap().len(), 80);
    assert_eq!(sentence::tool_name("_語."), None);
}
