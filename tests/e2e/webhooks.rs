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

    for odd in [
        format!("{id}\n"),
        format!("x/../{id}"),
        format!("{id}?x"),
        format!("{id}#x"),
    ] {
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

#[test]
fn every_id_that_is_admitted_can_be_named_by_every_route_and_command() {
    let onit = Setup::embedded()
        .with("worker.command", vec!["sleep", "600"])
        .with("worker.max_concurrent", 1)
        .start();
    let long = "é".repeat(512);
    let ids = [
        "a\0b",
        "a\r\n\tb",
        "\x1b[2J\u{9b}\u{202e}",
        "../x",
        "a%2Fb%",
        "a?b#c",
        " a+b ",
        "a:cancel",
        "a:subscribe",
        &long,
    ];
    let run = |args: &[&str]| {
        let exit = command(&onit, args);
        let is_raw = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(
            exit.code == Some(0) && !exit.stdout.contains(is_raw),
            "{exit:?}"
        );
        exit.stdout
    };

    for id in ids {
        let mut event = embedded_event("created", id, "Go.");
        (event["data"]["task_id"], event["data"]["context_id"]) = (id.into(), id.into());
        assert_eq!(onit.webhook(event).send().result(), "admitted");
        let escaped: String = id.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let rest = format!("{}/a2a/rest/tasks/{escaped}", onit.url);

        assert_eq!(onit.inspect(&escaped)["task_id"], id);
        assert_eq!(
            onit.call("GetTask", json!({ "id": id }))["result"]["id"],
            id
        );
        assert_eq!(get(&rest).send().json()["id"], id);
        let snapshot = get(&format!("{rest}:subscribe")).stream().next();
        assert_eq!(snapshot.expect("a snapshot")["task"]["id"], id);
        let listed = onit.call("ListTasks", json!({ "contextId": id }));
        assert_eq!(listed["result"]["tasks"][0]["id"], id);
        let followed = onit.call("SendMessage", without_waiting(follow_up(id, "More.")));
        assert_eq!(followed["result"]["task"]["id"], id);

        let argument = if id.contains('\0') {
            json!(id).to_string()
        } else {
            id.into()
        };
        let shown: Value =
            serde_json::from_str(&run(&["tasks", "--json", &argument])).expect("JSON");
        assert_eq!(shown["task_id"], id);
        run(&["tasks", &argument]);
        run(&["cancel", &argument]);
        onit.wait_for_state(id, "CANCELED");
        assert_eq!(post(&format!("{rest}:cancel"), "").send().status, 409);
    }
    assert!(run(&["tasks"]).contains(r#""a\u0000b""#));
}

#[test]
fn a_task_id_that_no_url_can_name_is_refused() {
    let onit = Setup::embedded().start();

    for id in [".", ".."] {
        let mut event = embedded_event("created", "m1", "echo no");
        event["data"]["task_id"] = id.into();

        assert_eq!(onit.webhook(event).send().status, 400);
        let exit = command(&onit, &["tasks", id]);
        assert!(exit.stderr.contains("no URL can name"), "{exit:?}");
    }
}

fn command(onit: &Onit, args: &[&str]) -> Exit {
    onit.setup
        .run(&[args, &["--config", "config.toml"]].concat())
        .wait()
}
