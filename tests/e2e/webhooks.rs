//! What `POST /webhook` refuses or ignores when Inkbox is the authority.

use crate::stand_in::SIGNING_KEY;
use crate::stand_in::webhook::signature_headers;
use crate::support::*;

#[test]
fn only_a_fresh_signature_with_the_right_key_gets_in() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo signed");
    let body = task.message_event().to_string();
    let mut altered = onit.webhook(format!("{body} "));
    for (name, value) in signature_headers(SIGNING_KEY, jiff::Timestamp::now().as_second(), &body) {
        altered = altered.header(name, &value);
    }

    assert_eq!(onit.webhook(&body).send().status, 401);
    assert_eq!(altered.send().status, 401);
    assert_eq!(onit.deliver_signed(&body, "whsec_guess", 0).status, 401);
    assert_eq!(onit.deliver_signed(&body, SIGNING_KEY, -330).status, 401);
    assert_eq!(onit.deliver_signed(&body, SIGNING_KEY, 330).status, 401);
    assert!(!inkbox.calls().iter().any(reads_of(&task)));

    let a_little_late = onit.deliver_signed(&body, SIGNING_KEY, -270);
    assert_eq!(a_little_late.result(), "admitted");
}

#[test]
fn a_timestamp_that_is_no_time_is_refused() {
    let (inkbox, onit) = against_inkbox();
    let body = inkbox.create("echo no").message_event().to_string();

    for absurd in [i64::MIN, i64::MAX] {
        let mut request = onit.webhook(&body);
        for (name, value) in signature_headers(SIGNING_KEY, absurd, &body) {
            request = request.header(name, &value);
        }
        assert_eq!(request.send().status, 401);
    }
}

#[test]
fn without_a_signing_key_webhooks_are_refused_and_sweeps_do_the_work() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .without("authority.signing_key")
        .with_frequent_sweeps()
        .start();
    let task = inkbox.create("echo swept");
    let body = task.message_event().to_string();

    assert_eq!(onit.webhook(&body).send().status, 401);
    assert_eq!(onit.deliver_signed(&body, "", 0).status, 401);

    task.assert_completes_with("swept");
}

#[test]
fn a_malformed_webhook_is_a_bad_request() {
    let (_inkbox, onit) = against_inkbox();

    for body in [
        "",
        "not json",
        "[]",
        r#"{"data": {}}"#,
        r#"{"event_type": "a2a.task.created", "data": {}}"#,
        r#"{"event_type": "a2a.task.created", "data": {"task_id": 7}}"#,
    ] {
        let response = onit.deliver_signed(body, SIGNING_KEY, 0);
        assert_eq!(response.status, 400, "{body}: {}", response.body);
    }
}

#[test]
fn a_webhook_may_be_four_mebibytes_and_no_more() {
    let (inkbox, onit) = against_inkbox();
    let event = inkbox.create("echo big").message_event().to_string();
    let padded = |size: usize| event.clone() + &" ".repeat(size - event.len());

    let too_big = onit.webhook(padded((4 << 20) + 1)).send();
    let just_fits = onit.deliver_signed(&padded(4 << 20), SIGNING_KEY, 0);

    assert_eq!(too_big.status, 413);
    assert_eq!(just_fits.result(), "admitted");
}

#[test]
fn a_task_id_is_text_and_cannot_steer_the_read() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo no");
    let id = &task.id;

    for odd in [format!("x/../{id}"), format!("{id}?x"), format!("{id}#x")] {
        let mut event = task.message_event();
        event["data"]["task_id"] = json!(odd);
        let result = onit.deliver(&event).result();
        assert!(result == "stale" || result == "stopped", "{odd}: {result}");
    }

    assert!(!inkbox.calls().iter().any(reads_of(&task)));
}

#[test]
fn events_for_other_channels_and_for_delegated_tasks_wake_nothing() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("echo no");

    for (event_type, state) in [
        ("message.received", "submitted"),
        ("a2a.sent_task.updated", "working"),
        ("a2a.sent_task.updated", "completed"),
    ] {
        let mut event = task.message_event();
        event["event_type"] = json!(event_type);
        event["data"]["state"] = json!(state);
        assert_eq!(onit.deliver(&event).result(), "ignored");
    }

    onit.wait_until_idle();
    assert!(!onit.knows(&task.id));
    assert!(task.sends().is_empty());
}
