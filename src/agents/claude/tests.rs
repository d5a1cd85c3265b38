//! The translation, on streams recorded from Claude Code 2.1.358 and a scripted model.

use onit_actors::model::{Failure, ModelError, Outage, Report, TurnEnd, Usage};
use serde_json::{Value, json};

use super::{check::judge_version, events::MAX_ITEMS, stream::Stream};
use crate::{
    agents::{
        dialogue::{ANSWERED, Dialogue, Step, WORKING, conversation_lost},
        properties::check_damaged,
    },
    base::Finding,
};

fn replay(mut stream: Stream, name: &str) -> Vec<Step> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams/claude");
    let lines = std::fs::read_to_string(format!("{folder}/{name}.jsonl")).expect("a recording");
    stream.open();
    let steps = lines
        .lines()
        .flat_map(|line| stream.on_line(line.as_bytes()));
    steps
        .filter(|step| ![WORKING, ANSWERED, Step::Progress].contains(step))
        .collect()
}

fn ending(name: &str) -> TurnEnd {
    match replay(Stream::new("Hello."), name).pop() {
        Some(Step::Ended(ending)) => ending,
        other => panic!("{name} ends with {other:?}"),
    }
}

fn on_line(stream: &mut Stream, line: Value) -> Vec<Step> {
    let mut steps = stream.on_line(line.to_string().as_bytes());
    steps.retain(|step| ![WORKING, ANSWERED].contains(step));
    steps
}

#[test]
fn a_turn_gives_its_conversation_tools_denials_usage_and_answer() {
    let steps = replay(Stream::new("Hello."), "tools");

    let [
        Step::Report(Report::Conversation(conversation)),
        Step::ToolStarted { id: started, name },
        Step::ToolEnded { id: ended },
        Step::ToolStarted { .. },
        Step::Report(Report::Denied(told_at_once)),
        Step::ToolEnded { .. },
        Step::ToolStarted { .. },
        Step::ToolEnded { .. },
        Step::Report(Report::Denied(told_at_the_end)),
        Step::Report(Report::Usage(usage)),
        Step::Ended(TurnEnd::Answered(answer)),
    ] = &steps[..]
    else {
        panic!("{steps:?}");
    };
    assert_eq!(
        conversation.as_str(),
        "ce39b1ee-76fc-4c8d-a411-4e642bed7fa8"
    );
    assert_eq!(started, ended);
    assert_eq!(
        [name, told_at_once, told_at_the_end, answer],
        ["Bash", "Read", "Read", "done"]
    );
    let expected = Usage {
        input_tokens: 48,
        output_tokens: 12,
        cost_usd: None,
        conversation_cost_usd: Some(0.000432),
        ..Usage::default()
    };
    assert_eq!(*usage, expected);
}

#[test]
fn partial_messages_add_nothing_but_usage() {
    let steps = replay(Stream::new("Hello."), "partial-messages");

    let [
        Step::Report(Report::Conversation(_)),
        between @ ..,
        Step::Ended(_),
    ] = &steps[..]
    else {
        panic!("{steps:?}");
    };
    assert!(matches!(
        between,
        [
            Step::Report(Report::Usage(_)),
            Step::Report(Report::Usage(_)),
            Step::Report(Report::Usage(_))
        ]
    ));
}

#[test]
fn what_waiting_can_mend_is_an_outage() {
    for (name, expected) in [
        ("no-login", Outage::LoggedOut),
        ("status-401", Outage::LoggedOut),
        ("status-429", Outage::RateLimited),
        ("status-529", Outage::ServiceDown),
        ("connection-refused", Outage::ServiceDown),
    ] {
        let ending = ending(name);
        assert!(
            matches!(&ending, TurnEnd::Unavailable { cause: outage, .. } if *outage == expected),
            "{name}: {ending:?}"
        );
    }
}

#[test]
fn an_error_is_quoted_only_until_a_tool_has_run() {
    assert!(
        matches!(ending("no-sandbox"), TurnEnd::Failed { detail: text, .. } if text.contains("socat"))
    );
    assert_eq!(
        ending("status-400-after-a-tool"),
        TurnEnd::failed(
            Failure::Model(ModelError::Rejected),
            "the model service answered 400"
        )
    );
}

#[test]
fn an_unknown_conversation_is_lost_and_has_no_usage() {
    let mut stream = Stream::new("Hello.");
    stream.is_resuming = true;

    let steps = replay(stream, "unknown-conversation");

    assert_eq!(steps, [Step::Ended(conversation_lost())]);
}

#[test]
fn cached_input_counts_as_read() {
    let usage = json!({"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300});
    let result = json!({"type": "result", "is_error": false, "usage": usage});

    let steps = on_line(&mut Stream::new("Hello."), result);

    assert!(matches!(&steps[0], Step::Report(Report::Usage(usage)) if usage.input_tokens == 321));
}

#[test]
fn every_command_is_allowed_only_in_a_sandbox_that_confines_them_all() {
    let allows_all = |overruled: Value| {
        let mut sandbox =
            json!({"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false});
        for (key, value) in overruled.as_object().expect("an object") {
            sandbox[key] = value.clone();
        }
        let reply = json!({"response": {"effective": {"sandbox": sandbox}}});
        let reply = json!({"type": "control_response", "response": reply});
        let mut stream = Stream::new("Hello.");
        stream.wants_sandbox = true;
        stream.open();
        let steps = on_line(&mut stream, reply.clone());
        let [before @ .., Step::Say(prompt), Step::CloseInput] = &steps[..] else {
            panic!("{steps:?}");
        };
        assert_eq!(prompt["message"]["content"], "Hello.");
        assert_eq!(on_line(&mut stream, reply), []);
        !before.is_empty()
    };

    assert!(allows_all(json!({})));
    assert!(!allows_all(json!({"enabled": false})));
    assert!(!allows_all(json!({"enabled": "unreadable"})));
    assert!(!allows_all(json!({"failIfUnavailable": false})));
    assert!(!allows_all(json!({"allowUnsandboxedCommands": true})));
    assert!(!allows_all(json!({"excludedCommands": ["docker *"]})));
    assert!(!allows_all(json!({"filesystem": {"disabled": true}})));
}

#[test]
fn lines_that_make_no_sense_give_no_steps() {
    for line in [
        "",
        "Warning!",
        "[]",
        r#"{"type":"new"}"#,
        r#"{"type":"result","result":"Hi"}"#,
    ] {
        assert_eq!(Stream::new("Hello.").on_line(line.as_bytes()), [], "{line}");
    }
}

#[test]
fn a_message_of_endless_blocks_is_cut_short() {
    let blocks = vec![json!({"type": "tool_use", "id": "1", "name": "Bash"}); 3 * MAX_ITEMS];
    let line = json!({"type": "assistant", "message": {"content": blocks}});

    assert_eq!(on_line(&mut Stream::new("Hello."), line).len(), MAX_ITEMS);
}

#[test]
fn a_version_before_the_tested_one_gets_a_warning() {
    let is_good = |output| matches!(judge_version(output), Finding::Good(_));

    assert!(is_good("2.1.358 (Claude Code)\n"));
    assert!(is_good("2.10.0 (Claude Code)\n"));
    assert!(!is_good("2.1.99 (Claude Code)\n"));
    assert!(!is_good(""));
}

#[test]
fn no_damage_to_a_stream_causes_a_panic_or_lets_a_tools_text_through() {
    check_damaged("claude/tools", |lines| {
        let mut stream = Stream::new("Hello.");
        lines
            .lines()
            .flat_map(|line| stream.on_line(line.as_bytes()))
            .collect()
    });
}
