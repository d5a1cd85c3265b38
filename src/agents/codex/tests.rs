//! The translation, on what Codex 0.177.3 wrote while it talked to a scripted model.

use onit_actors::model::{MAX_ANSWER_BYTES, Outage, Report, TurnEnd, Usage};
use serde_json::{Value, json};

use super::{approvals::Approvals, turn::Turn};
use crate::agents::{
    dialogue::{Dialogue, Step, conversation_lost},
    properties::check_damaged,
};

macro_rules! stream {
    ($name:literal) => {
        include_str!(concat!("../../../tests/streams/codex/", $name, ".jsonl"))
    };
}

fn play(stream: &str) -> Vec<Step> {
    let mut turn = Turn::new(json!({}), "Use $deploy.", Approvals::default());
    let mut steps = turn.open();
    steps.extend(
        stream
            .lines()
            .flat_map(|line| turn.on_line(line.as_bytes())),
    );
    steps
}

/// What these messages lead to, in a turn whose thread is `t`.
fn in_a_turn(messages: impl IntoIterator<Item = Value>) -> Vec<Step> {
    let mut turn = Turn::new(json!({}), "", Approvals::default());
    turn.on_line(br#"{"id":"thread/start","result":{"thread":{"id":"t"}}}"#);
    let on_line = |message: Value| turn.on_line(message.to_string().as_bytes());
    messages.into_iter().flat_map(on_line).collect()
}

fn turn_completed(status: &str, error: Value) -> Value {
    let turn = json!({"id": "1", "status": status, "error": error});
    json!({"method": "turn/completed", "params": {"threadId": "t", "turn": turn}})
}

fn endings(steps: Vec<Step>) -> Vec<TurnEnd> {
    let ending = |step| match step {
        Step::Ended(ending) => Some(ending),
        _ => None,
    };
    steps.into_iter().filter_map(ending).collect()
}

fn usage(steps: &[Step]) -> Option<(u64, u64)> {
    steps.iter().rev().find_map(|step| match step {
        Step::Report(Report::Usage(Usage {
            input_tokens,
            output_tokens,
            ..
        })) => Some((*input_tokens, *output_tokens)),
        _ => None,
    })
}

#[test]
fn a_turn_gives_tools_by_name_a_denial_its_usage_and_all_that_was_meant_for_the_caller() {
    let steps = play(stream!("tools"));

    let told = steps.iter().filter_map(|step| match step {
        Step::Say(message) => message["method"].as_str().or(Some("reply")),
        Step::Report(Report::Conversation(_)) => Some("conversation"),
        Step::ToolStarted { name, .. } => Some(name),
        Step::ToolEnded { .. } => Some("ended"),
        Step::Report(Report::Denied(_)) => Some("denied"),
        _ => None,
    });
    assert_eq!(
        told.collect::<Vec<_>>().join(" "),
        "initialize initialized account/read thread/start conversation thread/inject_items turn/start \
         shell ended mcp__db__wipe reply denied ended"
    );
    assert!(stream!("tools").contains("TOOL-ARGUMENT"));
    assert!(!format!("{steps:?}").contains("TOOL-ARGUMENT"));
    assert_eq!(usage(&steps), Some((48, 12)));
    let answer = TurnEnd::Answered("Which year?\n\nAll done.".into());
    assert_eq!(endings(steps), [answer]);
}

#[test]
fn usage_leaves_out_earlier_turns_and_repeated_counts() {
    let twice = stream!("resumed")
        .lines()
        .flat_map(|line| [line, "\n", line, "\n"]);

    assert_eq!(usage(&play(stream!("resumed"))), Some((12, 3)));
    assert_eq!(usage(&play(&twice.collect::<String>())), Some((12, 3)));
}

#[test]
fn a_sub_agent_neither_answers_nor_ends_the_turn() {
    let answer = TurnEnd::Answered("Second.".into());

    assert_eq!(endings(play(stream!("sub-agent"))), [answer]);
}

#[test]
fn a_thread_that_is_gone_is_lost_but_one_that_is_in_use_is_not() {
    let busy = "thread t already has an active writer";
    let busy = json!({"id": "thread/resume", "error": {"code": -32600, "message": busy}});

    assert_eq!(endings(play(stream!("archived"))), [conversation_lost()]);
    assert!(matches!(
        endings(play(&busy.to_string()))[..],
        [TurnEnd::Failed { .. }]
    ));
}

#[test]
fn a_refused_or_interrupted_turn_fails() {
    let interrupted = in_a_turn([turn_completed("interrupted", Value::Null)]);

    assert!(matches!(endings(interrupted)[..], [TurnEnd::Failed { .. }]));
    assert!(matches!(
        endings(play(stream!("refused")))[..],
        [TurnEnd::Failed { .. }]
    ));
}

#[test]
fn errors_that_waiting_can_mend_are_outages() {
    let http = |status: Option<u16>| json!({"httpConnectionFailed": {"httpStatusCode": status}});
    for (info, outage) in [
        (http(Some(401)), Some(Outage::LoggedOut)),
        (http(Some(529)), Some(Outage::ServiceDown)),
        (http(None), Some(Outage::ServiceDown)),
        (http(Some(404)), None),
        (json!("unauthorized"), Some(Outage::LoggedOut)),
        (json!("usageLimitExceeded"), Some(Outage::RateLimited)),
        (json!("contextWindowExceeded"), None),
        (Value::Null, None),
    ] {
        let error = json!({"message": "No.", "codexErrorInfo": info});
        let [end] = &endings(in_a_turn([turn_completed("failed", error)]))[..] else {
            panic!("{info}")
        };
        match outage {
            Some(outage) => assert_eq!(*end, TurnEnd::unavailable(outage, "No.")),
            None => assert!(end.failure().is_some(), "{info}"),
        }
    }
}

#[test]
fn only_the_turns_own_rate_limit_cuts_retries_short() {
    let retry = |thread: &str, status: u16| {
        let info = json!({"responseStreamDisconnected": {"httpStatusCode": status}});
        let error = json!({"message": "Reconnecting... 1/5", "codexErrorInfo": info});
        json!({"method": "error", "params": {"threadId": thread, "willRetry": true, "error": error}})
    };

    assert_eq!(
        in_a_turn([retry("t", 503), retry("sub-agent", 429)]),
        [Step::Progress, Step::Progress]
    );
    let ended = endings(in_a_turn([retry("t", 429)]));
    assert!(matches!(
        ended[..],
        [TurnEnd::Unavailable {
            cause: Outage::RateLimited,
            ..
        }]
    ));
}

#[test]
fn every_request_is_answered_whatever_its_parameters() {
    for (method, result) in [
        (
            "item/commandExecution/requestApproval",
            json!({"decision": "decline"}),
        ),
        (
            "item/fileChange/requestApproval",
            json!({"decision": "decline"}),
        ),
        (
            "item/permissions/requestApproval",
            json!({"permissions": {}}),
        ),
        (
            "mcpServer/elicitation/request",
            json!({"action": "decline"}),
        ),
        ("not/invented/yet", Value::Null),
    ] {
        let steps = in_a_turn([json!({"id": 7, "method": method, "params": [1]})]);

        let Some(Step::Say(reply)) = steps.first() else {
            panic!("{method} got no answer");
        };
        assert_eq!((&reply["id"], &reply["result"]), (&json!(7), &result));
        assert_eq!(reply["error"].is_object(), result.is_null());
    }
}

#[test]
fn messages_in_passing_stop_piling_up_once_the_answer_is_too_long() {
    let text = "x".repeat(MAX_ANSWER_BYTES / 2);
    let item = json!({"id": "m", "type": "agentMessage", "delivery": "async", "text": text});
    let aside = json!({"method": "item/completed", "params": {"threadId": "t", "item": item}});
    let mut messages = vec![aside; 3];
    messages.push(turn_completed("completed", Value::Null));

    let [TurnEnd::Answered(answer)] = &endings(in_a_turn(messages))[..] else {
        panic!("the turn has no answer");
    };
    assert_eq!(answer.len(), 2 * (text.len() + 2));
}

#[test]
fn lines_that_mean_nothing_are_passed_over() {
    let noise = "not JSON\n[]\n{}\n{\"id\":9}\n{\"method\":\"turn/completed\",\"params\":1}\n";

    let noisy = stream!("tools").replace('\n', &format!("\n{noise}"));

    assert_eq!(play(&noisy), play(stream!("tools")));
}

#[test]
fn no_damage_to_a_stream_causes_a_panic_or_lets_a_tools_text_through() {
    check_damaged("codex/tools", play);
}
