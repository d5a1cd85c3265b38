//! The streams are Hermes 0.19.0's.

use onit_actors::model::{Outage, Report, TurnEnd};

use super::quirks::HermesQuirks;
use crate::agents::{
    acp::replay::{Replay, Steps, after_greeting, session_in},
    dialogue::{Step, conversation_lost},
    properties::check_damaged,
};

const FIRST_TURN: &str = include_str!("../../../tests/streams/hermes/first_turn.jsonl");
const FOLLOW_UP: &str = include_str!("../../../tests/streams/hermes/follow_up.jsonl");
const LOGGED_OUT: &str = include_str!("../../../tests/streams/hermes/logged_out.jsonl");

fn first_turn(stream: &str) -> Steps {
    Replay::default().of(HermesQuirks::default(), stream)
}

fn follow_up(stream: &str) -> Steps {
    let resume = Some(session_in(FOLLOW_UP));
    Replay {
        resume,
        ..Replay::default()
    }
    .of(HermesQuirks::default(), stream)
}

#[test]
fn tools_are_named_without_the_rest_of_their_titles() {
    let steps = first_turn(FIRST_TURN);

    assert_eq!(steps.tools(), ["terminal", "mcp__onit__ask_caller"]);
    assert!(matches!(steps.ending(), Some(TurnEnd::Answered(text)) if text.trim() == "Asked."));
    assert!(!format!("{steps:?}").contains("TOOL-"));

    let unknown = first_turn(&FIRST_TURN.replace("terminal: ", "novelty "));
    assert_eq!(unknown.tools()[0], "execute");
}

#[test]
fn a_follow_up_denies_a_risky_command_and_ends_the_tool_that_hermes_does_not() {
    let steps = follow_up(FOLLOW_UP);

    assert_eq!(steps.tools(), ["write_file", "terminal"]);
    assert_eq!(steps.choices(), ["deny"]);
    assert!(
        steps
            .0
            .contains(&Step::Report(Report::Denied("execute".into())))
    );
    assert!(steps.0.contains(&Step::AllToolsEnded));
}

#[test]
fn an_empty_answer_to_load_is_a_lost_conversation() {
    let steps = follow_up(&after_greeting(FOLLOW_UP, r#""result":{}"#));

    assert_eq!(steps.ending(), Some(&conversation_lost()));
}

#[test]
fn a_turn_without_usage_is_an_error() {
    let outage = TurnEnd::unavailable(Outage::LoggedOut, "HTTP 401: Refused.");

    assert_eq!(first_turn(LOGGED_OUT).ending(), Some(&outage));
}

#[test]
fn a_turn_with_usage_may_speak_of_an_error() {
    let steps = first_turn(&FIRST_TURN.replace("Asked.", "HTTP 401 means a bad key."));

    assert!(matches!(steps.ending(), Some(TurnEnd::Answered(_))));
}

#[test]
fn an_unexplained_failure_is_prompted_once_more_and_no_further() {
    let unexplained = LOGGED_OUT.replace("HTTP 401: Refused.", "Let me look.");
    let second_end = r#"{"id":5,"result":{"stopReason":"end_turn"}}"#;

    let steps = first_turn(&format!("{unexplained}{second_end}"));

    assert!(
        steps
            .methods()
            .ends_with(&["session/prompt", "session/prompt"])
    );
    assert!(matches!(steps.ending(), Some(TurnEnd::Failed { .. })));
}

#[test]
fn a_missing_provider_is_a_missing_login() {
    let error = r#""error":{"code":-32603,"message":"Internal error","data":{"details":"No LLM provider configured."}}"#;

    let steps = first_turn(&after_greeting(FIRST_TURN, error));

    let ending = steps.ending();
    assert!(matches!(
        ending,
        Some(TurnEnd::Unavailable {
            cause: Outage::LoggedOut,
            ..
        })
    ));
}

#[test]
fn no_damage_to_a_stream_causes_a_panic_or_lets_a_tools_text_through() {
    check_damaged("hermes/follow_up", |lines| follow_up(lines).0);
}
