//! Who gets in, and what they may see.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::stand_in::{API_KEY, SIGNING_KEY};
use crate::support::*;

#[test]
fn open_mode_refuses_what_a_browser_or_a_proxy_could_have_sent() {
    let onit = Setup::embedded().start();
    let event = embedded_event("created", "m1", "echo done");
    let actors = format!("{}/admin/actors", onit.admin_url);

    for (name, value) in [
        ("Host", "elsewhere.invalid"),
        ("Host", "localhost.elsewhere.invalid"),
        ("Origin", "https://elsewhere.invalid"),
        ("Origin", "null"),
        ("X-Forwarded-For", "192.0.2.1"),
        ("Forwarded", "for=192.0.2.1"),
    ] {
        let call = onit.rpc("SendMessage", user_message("echo no"));
        for request in [onit.webhook(&event), call, get(&actors)] {
            let status = request.header(name, value).send().status;
            assert!(
                status == 401 || status == 403,
                "{name}: {value} got {status}"
            );
        }
    }

    let localhost = onit.url.replace("http://127.0.0.1", "localhost");
    let local = onit.webhook(&event).header("Host", &localhost).send();
    assert_eq!(local.result(), "admitted");
}

#[test]
fn a_caller_is_known_by_its_token_and_not_by_the_body() {
    let onit = Setup::embedded().with("callers.ci", "ci-token").start();
    let mut event = embedded_event("created", "m1", "echo done");
    event["data"]["caller"] = json!({ "handle": "the-boss" });

    assert_eq!(onit.webhook(&event).send().status, 401);
    assert_eq!(onit.webhook(&event).bearer("ci-toke").send().status, 401);
    let call = onit.rpc("GetTask", json!({ "id": "t1" })).send();
    assert_eq!(call.status, 401);
    assert!(call.headers.contains_key("WWW-Authenticate"));

    assert_eq!(
        onit.webhook(&event).bearer("ci-token").send().result(),
        "admitted"
    );
    let by_key = onit.webhook(&event).header("X-API-Key", "ci-token").send();
    assert_eq!(by_key.result(), "duplicate");
    assert_eq!(onit.turn("t1", 1).env("ONIT_CALLER").as_deref(), Some("ci"));
}

#[test]
fn another_callers_task_looks_missing_and_cannot_be_touched() {
    let onit = Setup::embedded()
        .with("callers.ada", "ada-token")
        .with("callers.bob", "bob-token")
        .start();
    let created = embedded_event("created", "m1", "pause; echo for ada");
    onit.webhook(created).bearer("ada-token").send().result();
    let turn = onit.paused_turn("t1", 1);
    let mut follow_up = user_message("echo intruder");
    follow_up["message"]["taskId"] = json!("t1");

    for (method, params) in [
        ("GetTask", json!({ "id": "t1" })),
        ("CancelTask", json!({ "id": "t1" })),
        ("SendMessage", follow_up),
    ] {
        let response = onit.rpc(method, params).bearer("bob-token").send();
        assert_eq!(response.json()["error"]["code"], -32001, "{method}");
    }
    for (event, message_id) in [("message", "m2"), ("canceled", "m1")] {
        let event = embedded_event(event, message_id, "echo intruder");
        onit.webhook(event).bearer("bob-token").send();
    }

    turn.resume();
    onit.wait_until_idle();
    let record = onit.inspect("t1");
    assert_eq!(record["state"], "completed");
    assert!(!record.to_string().contains("intruder"));
}

#[test]
fn a_signing_key_is_a_way_into_the_embedded_inbox_and_ends_open_mode() {
    let onit = Setup::embedded()
        .with("authority.signing_key", SIGNING_KEY)
        .start();
    let event = embedded_event("created", "m1", "echo done");

    assert_eq!(onit.webhook(&event).send().status, 401);
    assert_eq!(
        onit.rpc("GetTask", json!({ "id": "t1" })).send().status,
        401
    );
    assert_eq!(onit.deliver(&event).result(), "admitted");
}

#[test]
fn the_admin_listener_takes_its_own_token_only() {
    let onit = Setup::embedded()
        .with("admin.token", "admin-token")
        .with("callers.ci", "ci-token")
        .start();
    let actors = || get(&format!("{}/admin/actors", onit.admin_url));
    let cancel = post(&format!("{}/admin/tasks/t1/cancel", onit.admin_url), "{}");

    assert_eq!(actors().send().status, 401);
    assert_eq!(actors().bearer("ci-token").send().status, 401);
    assert_eq!(onit.admin("/admin/tasks/t1").status, 401);
    assert_eq!(cancel.send().status, 401);
    assert_eq!(actors().bearer("admin-token").send().status, 200);

    let on_the_public_port = get(&format!("{}/admin/actors", onit.url));
    assert_eq!(on_the_public_port.bearer("admin-token").send().status, 404);
}

#[test]
fn a_public_url_ends_open_mode_and_onit_makes_lasting_private_tokens() {
    let onit = Setup::embedded()
        .with("server.public_url", "https://agents.invalid/coder")
        .start();
    let [caller, admin] = ["journal.db.caller-token", "journal.db.admin-token"].map(|file| {
        assert_private(&onit, file);
        onit.folder().read(file).trim().to_owned()
    });
    assert_ne!(caller, admin);
    let event = embedded_event("created", "m1", "echo done");
    assert_eq!(onit.webhook(&event).send().status, 401);
    assert_eq!(onit.admin("/admin/actors").status, 401);

    let onit = onit.kill().start();

    assert_eq!(
        onit.webhook(&event).bearer(&caller).send().result(),
        "admitted"
    );
    let actors = get(&format!("{}/admin/actors", onit.admin_url));
    assert_eq!(actors.bearer(&admin).send().status, 200);
    let card = get(&format!("{}/.well-known/agent-card.json", onit.url))
        .send()
        .json();
    assert_eq!(
        card["supportedInterfaces"][0]["url"],
        "https://agents.invalid/coder/a2a"
    );
}

#[test]
fn the_journal_is_private_to_its_user() {
    let onit = Setup::embedded().start();
    onit.wait_for_state(&onit.start_task("echo done"), "COMPLETED");

    for file in ["journal.db", "journal.db-wal", "journal.db-shm"] {
        assert_private(&onit, file);
    }
}

#[test]
fn the_operator_sees_live_state_but_no_secret() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let token = onit
        .turn(&task.id, 1)
        .env("ONIT_TURN_TOKEN")
        .expect("a token");

    let actor = onit.wait_for_phase(&task.id, "running");

    assert_eq!(actor["context_id"], task.context_id);
    assert_eq!(actor["message_id"], task.snapshot().latest_from_caller().id);
    assert_eq!(
        (&actor["attempt"], &actor["pending_messages"]),
        (&json!(1), &json!(0))
    );
    let actors = onit.actors();
    let supervisor = &actors["supervisor"];
    assert_eq!(supervisor["gate"], "open");
    assert_eq!(
        (&supervisor["running"], &supervisor["queued"]),
        (&json!(1), &json!(0))
    );
    assert!(actors["journal"]["commits"].as_u64() > Some(0));
    let shown = format!("{actors}{}{}", onit.inspect(&task.id), onit.folder().log());
    for secret in [API_KEY, SIGNING_KEY, &token] {
        assert!(!shown.contains(secret), "{secret}");
    }
}

#[test]
fn the_log_names_a_task_and_never_quotes_it() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_env("RUST_LOG", "debug").start();

    let task = onit.submit("echo confidential");

    task.assert_completes_with("confidential");
    let log = onit.terminate().folder.log();
    assert!(log.contains(&task.id) && !log.contains("confidential"));
}

#[track_caller]
fn assert_private(onit: &Onit, file: &str) {
    let metadata = fs::metadata(onit.folder().join(file)).expect(file);
    assert_eq!(metadata.permissions().mode() & 0o077, 0, "{file}");
}
