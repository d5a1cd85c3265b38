//! The streams are OpenCode 1.19.5's, set to ask before every edit, command and MCP tool.

use onit_actors::model::{Failure, MAX_ANSWER_BYTES, ModelError, Outage, Report, TurnEnd};
use serde_json::{Value, json};

use super::{
    failure,
    quirks::Standard,
    replay::{Replay, Steps, after_greeting, session_in},
};
use crate::agents::{
    Permissions,
    dialogue::{Step, conversation_lost},
    properties::check_damaged,
};

const FIRST_TURN: &str = include_str!("../../../tests/streams/acp/first_turn.jsonl");
const FOLLOW_UP: &str = include_str!("../../../tests/streams/acp/follow_up.jsonl");
const LOGGED_OUT: &str = include_str!("../../../tests/streams/acp/logged_out.jsonl");

fn first_turn() -> Replay<'static> {
    Replay {
        model: Some("mock/big"),
        ..Replay::default()
    }
}

fn follow_up() -> Replay<'static> {
    Replay {
        resume: Some(session_in(FOLLOW_UP)),
        ..first_turn()
    }
}

#[test]
fn a_turn_gives_its_session_the_kinds_of_its_tools_and_its_last_text() {
    let steps = first_turn().of(Standard, &format!("not JSON\n[]\n{FIRST_TURN}"));

    let (new, choose_model) = ("session/new", "session/set_config_option");
    assert_eq!(
        steps.methods(),
        ["initialize", new, choose_model, "session/prompt"]
    );
    assert!(steps.0.contains(&Step::Report(Report::Conversation(
        session_in(FIRST_TURN).into()
    ))));
    assert_eq!(steps.tools(), ["execute", "other"]);
    assert_eq!(steps.ending(), Some(&TurnEnd::Answered("Asked.".into())));
    assert!(!format!("{steps:?}").contains("TOOL-"));
}

#[test]
fn a_loaded_sessions_history_is_dropped() {
    let steps = follow_up().of(Standard, FOLLOW_UP);

    assert_eq!(steps.tools(), ["edit"]);
    assert_eq!(
        steps.ending(),
        Some(&TurnEnd::Answered("They come to 12.".into()))
    );
}

#[test]
fn a_request_that_onit_does_not_offer_is_refused() {
    let steps = follow_up().of(Standard, FOLLOW_UP);

    assert!(
        steps
            .said()
            .any(|it| it["id"] == 1 && it["error"]["code"] == -32601)
    );
}

#[test]
fn read_only_grants_onits_tools_and_those_listed() {
    let replay = |allow_tools| {
        let level = Permissions::ReadOnly;
        Replay {
            level,
            allow_tools,
            ..first_turn()
        }
        .of(Standard, FIRST_TURN)
    };

    assert_eq!(replay(&[]).choices(), ["reject", "once"]);
    assert!(
        replay(&[])
            .0
            .contains(&Step::Report(Report::Denied("execute".into())))
    );
    assert_eq!(replay(&["execute"]).choices(), ["once", "once"]);
}

#[test]
fn only_full_grants_an_edit_outside_the_project() {
    for (level, path, choice) in [
        (Permissions::ReadOnly, "/project/sum.txt", "reject"),
        (Permissions::Edit, "/project/sum.txt", "once"),
        (Permissions::Edit, "/project/../sum.txt", "reject"),
        (Permissions::Edit, "/projects/sum.txt", "reject"),
        (Permissions::Full, "/projects/sum.txt", "once"),
    ] {
        let stream = FOLLOW_UP.replace("/project/sum.txt", path);

        let steps = Replay {
            level,
            ..follow_up()
        }
        .of(Standard, &stream);

        assert_eq!(steps.choices(), [choice], "{level:?} {path}");
    }
}

#[test]
fn a_request_for_permission_that_cannot_be_read_is_still_answered() {
    let request = r#"{"id":"a","method":"session/request_permission","params":{}}"#;

    let steps = first_turn().of(Standard, request);

    let answer = steps.said().find(|it| it["id"] == "a").unwrap();
    assert_eq!(answer["result"]["outcome"]["outcome"], "cancelled");
}

#[test]
fn a_session_that_cannot_be_loaded_is_lost_unless_the_login_is() {
    let load = |error| follow_up().of(Standard, &after_greeting(FOLLOW_UP, error));
    let unable = FOLLOW_UP.replace(r#""loadSession":true"#, r#""loadSession":false"#);

    let lost = Some(&conversation_lost());
    assert_eq!(load(r#""error":{"code":-32603}"#).ending(), lost);
    assert_eq!(follow_up().of(Standard, &unable).ending(), lost);
    assert!(is_logged_out(&load(r#""error":{"code":-32000}"#)));
}

#[test]
fn only_end_turn_is_an_answer() {
    for reason in ["refusal", "cancelled", "max_tokens", "max_turn_requests"] {
        let steps = first_turn().of(Standard, &FIRST_TURN.replace("end_turn", reason));

        assert!(
            matches!(steps.ending(), Some(TurnEnd::Failed { detail: cause, .. }) if cause.contains(reason))
        );
    }
}

#[test]
fn endless_text_is_kept_only_until_it_is_too_long() {
    let chunk = FIRST_TURN.lines().find(|it| it.contains("Asked.")).unwrap();
    let long_chunk = chunk.replace("Asked.", &"x".repeat(MAX_ANSWER_BYTES)) + "\n";

    let steps = first_turn().of(Standard, &FIRST_TURN.replace(chunk, &long_chunk.repeat(3)));

    let length = 2 * MAX_ANSWER_BYTES;
    assert!(matches!(steps.ending(), Some(TurnEnd::Answered(text)) if text.len() == length));
}

#[test]
fn an_outage_is_known_by_its_status_or_else_its_words() {
    assert!(is_logged_out(&Replay::default().of(Standard, LOGGED_OUT)));
    for (error, expected) in [
        ("HTTP 429: Slow down", Some(Outage::RateLimited)),
        ("Internal error: Overloaded", Some(Outage::ServiceDown)),
        ("HTTP 400: no field named quota", None),
        ("Internal error: Refused.", None),
    ] {
        let outage = match failure::of_text(error, false) {
            Step::Ended(TurnEnd::Unavailable { cause: outage, .. }) => Some(outage),
            _ => None,
        };
        assert_eq!(outage, expected, "{error}");
    }
}

#[test]
fn an_error_is_not_quoted_once_a_tool_has_run() {
    let shown = |after_tools| format!("{:?}", failure::of_text("HTTP 400: QUOTE", after_tools));

    assert!(shown(false).contains("QUOTE"));
    assert!(shown(true).contains("400") && !shown(true).contains("QUOTE"));
}

/// What comes of these messages, once a new session has been prompted.
fn after_the_prompt(messages: &[Value]) -> Steps {
    let opened = after_greeting(FIRST_TURN, r#""result":{"sessionId":"s"}"#);
    let lines = messages.iter().map(|message| format!("\n{message}"));
    Replay::default().of(Standard, &(opened + &lines.collect::<String>()))
}

#[test]
fn the_codes_of_the_adapters_and_of_gemini_are_known() {
    for (mut error, expected) in [
        (
            json!({"data": {"errorKind": "rate_limit"}}),
            Outage::RateLimited,
        ),
        (
            json!({"data": {"errorKind": "cloud_credential_error"}}),
            Outage::LoggedOut,
        ),
        (
            json!({"data": {"codexErrorInfo": "usageLimitExceeded"}}),
            Outage::RateLimited,
        ),
        (json!({"code": 503}), Outage::ServiceDown),
    ] {
        error["code"] = error.get("code").cloned().unwrap_or(json!(-32603));
        let steps = after_the_prompt(&[json!({"id": 3, "error": error})]);
        assert!(
            matches!(steps.ending(), Some(TurnEnd::Unavailable { cause: it, .. }) if *it == expected)
        );
    }
    let steps = after_the_prompt(&[json!({"id": 3, "result": {"stopReason": "refusal"}})]);
    assert_eq!(
        steps.ending().and_then(TurnEnd::failure),
        Some(Failure::Model(ModelError::Declined))
    );
}

#[test]
fn geminis_tools_are_named_and_only_onits_are_approved() {
    let request = |id: &str, title: &str, server: Option<&str>| {
        let option =
            |id: &str, kind, name: &str| json!({"optionId": id, "kind": kind, "name": name});
        let mut options = vec![
            option("yes", "allow_once", "Allow"),
            option("no", "reject_once", "Reject"),
        ];
        if let Some(server) = server {
            options.push(option(
                "proceed_always_server",
                "allow_always",
                &format!("Always Allow {server}"),
            ));
            options.push(option(
                "proceed_always_tool",
                "allow_always",
                "Always Allow fail",
            ));
        }
        let call = json!({"toolCallId": id, "title": title, "kind": "other"});
        json!({"id": id, "method": "session/request_permission", "params": {"toolCall": call, "options": options}})
    };

    let steps = after_the_prompt(&[
        request("1", "ask_caller (onit MCP Server)", None),
        request("2", r#"{"text":"secret"}"#, Some("onit")),
        request("3", r#"{"text":"secret"}"#, Some("mail")),
        request("4", r#"{"text":"complete (onit MCP Server)"}"#, None),
    ]);

    assert_eq!(steps.choices(), ["yes", "yes", "no", "no"]);
    let names = [
        "mcp__onit__ask_caller",
        "mcp__onit__fail",
        "mcp__mail__fail",
        "other",
    ];
    assert_eq!(steps.tools(), names);
}

fn is_logged_out(steps: &Steps) -> bool {
    matches!(
        steps.ending(),
        Some(TurnEnd::Unavailable {
            cause: Outage::LoggedOut,
            ..
        })
    )
}

#[test]
fn no_damage_to_a_stream_causes_a_panic_or_lets_a_tools_text_through() {
    check_damaged("acp/first_turn", |lines| first_turn().of(Standard, lines).0);
}
