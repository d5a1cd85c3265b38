//! Starting where one of Inkbox's plugins was: its variables, its subscription, its signing key.

use std::fs;

use crate::stand_in::{API_KEY, CALLER, IDENTITY};
use crate::support::*;

const ALL_EVENTS: [&str; 4] = [
    "a2a.task.created",
    "a2a.task.message",
    "a2a.task.canceled",
    "a2a.sent_task.updated",
];

fn public(inkbox: &StandIn) -> Setup {
    Setup::inkbox(inkbox).with("server.public_url", "https://onit.invalid/coder/")
}

fn subscriptions(inkbox: &StandIn) -> Vec<Value> {
    inkbox.with_account(|account| account.subscriptions.clone())
}

fn changes(inkbox: &StandIn) -> Vec<String> {
    let change = |call| match call {
        Call::Account(line) if !line.starts_with("GET") => Some(line),
        _ => None,
    };
    inkbox.calls().into_iter().filter_map(change).collect()
}

#[track_caller]
fn wait_for_log(onit: &Onit, words: &str) {
    wait_until(words, || onit.folder().log().contains(words));
}

#[test]
fn a_plugins_environment_alone_serves_its_identity_from_its_project_with_its_model() {
    let inkbox = StandIn::start();
    let setup = Setup::embedded().with_agent("answer \"$(pwd)\"");
    let folder = setup.folder.clone();
    fs::create_dir(folder.join("project")).expect("a project");
    let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/agent.sh");
    let setup = setup
        .with_env("INKBOX_BASE_URL", inkbox.url())
        .with_env("INKBOX_API_KEY", API_KEY)
        .with_env("INKBOX_IDENTITY", IDENTITY)
        .with_env("INKBOX_BRIDGE_PORT", "0")
        .with_env("CLAUDE_PROJECT_DIR", "project")
        .with_env("CLAUDE_MODEL", "a-chosen-model")
        .with_env("ONIT_WORKER__SANDBOX__ENABLED", "false")
        .with_env("ONIT_ADMIN__LISTEN", "127.0.0.1:0");
    let task = inkbox.create("Where are you?");

    let recorded_in = folder.path().to_str().expect("a UTF-8 path");
    let _onit = setup.run(&[
        "serve",
        "--worker",
        "claude",
        "--",
        "sh",
        agent,
        recorded_in,
    ]);

    assert!(task.ends_as("completed").ends_with("/project"));
    assert!(
        folder
            .read("run.agent.1/arguments")
            .contains("a-chosen-model")
    );
}

#[test]
fn onit_subscribes_once_and_moves_only_its_own_subscription() {
    let inkbox = StandIn::start();
    let plugins =
        json!({ "id": "s1", "url": "https://plugin.invalid/webhook", "event_types": ALL_EVENTS });
    inkbox.with_account(|account| account.subscriptions.push(plugins.clone()));
    let outage = inkbox.once(|call| matches!(call, Call::Account(_)), Fault::Refuse(503));

    let onit = public(&inkbox).start();
    wait_until("its id to be kept", || {
        onit.folder().has_kept("subscription of")
    });
    let own = subscriptions(&inkbox).remove(1);
    let onit = onit
        .terminate()
        .with("server.public_url", "https://moved.invalid")
        .start();
    wait_for_log(&onit, "events to https://moved.invalid/webhook");

    assert_eq!(own["url"], "https://onit.invalid/coder/webhook");
    assert_eq!(own["event_types"], json!(ALL_EVENTS));
    let now = subscriptions(&inkbox);
    assert_eq!(
        (now.len(), &now[0], &now[1]["id"]),
        (2, &plugins, &own["id"])
    );
    assert_eq!((outage.hits(), changes(&inkbox).len()), (1, 2));
}

#[test]
fn a_subscription_at_onits_url_gains_what_it_lacks_and_loses_nothing() {
    let inkbox = StandIn::start();
    let events = json!(["message.received", "a2a.task.created"]);
    let row =
        json!({ "id": "s1", "url": "https://onit.invalid/coder/webhook", "event_types": events });
    inkbox.with_account(|account| account.subscriptions.push(row));

    wait_for_log(&public(&inkbox).start(), "now sends");

    let expected = [&["message.received"], &ALL_EVENTS[..]].concat();
    assert_eq!(subscriptions(&inkbox)[0]["event_types"], json!(expected));
    assert_eq!(
        changes(&inkbox),
        ["PATCH /api/v1/webhooks/subscriptions/s1"]
    );
}

#[test]
fn an_identitys_first_signing_key_is_kept_and_used() {
    let inkbox = StandIn::start();
    inkbox.with_account(|account| account.lacks_signing_key = true);

    let onit = public(&inkbox).without("authority.signing_key").start();
    wait_for_log(&onit, "first signing key");

    onit.run_another_task();
    let onit = onit.kill().start();
    onit.run_another_task();
    assert!(!onit.folder().log().contains("whsec_"));
}

#[test]
fn a_signing_key_that_onit_was_not_given_is_not_replaced() {
    let inkbox = StandIn::start();
    let setup = public(&inkbox).without("authority.signing_key");

    let onit = setup.with_frequent_sweeps().start();

    wait_for_log(&onit, "set INKBOX_SIGNING_KEY");
    inkbox.create("echo polled").assert_completes_with("polled");
    assert_eq!(changes(&inkbox), [""; 0]);
}

#[test]
fn reconciling_can_be_skipped() {
    let inkbox = StandIn::start();
    let setup = public(&inkbox).with_env("INKBOX_SKIP_WEBHOOK_RECONCILE", "1");

    setup.start().run_another_task();

    assert!(
        !inkbox
            .calls()
            .iter()
            .any(|it| matches!(it, Call::Account(_)))
    );
}

#[test]
fn only_listed_callers_are_served_and_others_are_told_so() {
    let inkbox = StandIn::start();
    let allowing = |handle: &str| {
        Setup::inkbox(&inkbox)
            .with("authority.allowed_callers", vec![handle])
            .start()
    };
    allowing(&format!("@{}", CALLER.to_uppercase())).run_another_task();
    let onit = allowing("someone-else");
    let task = inkbox.create("echo no");

    assert_eq!(onit.deliver(&task.message_event()).result(), "ignored");

    assert!(task.ends_as("failed").contains("does not take tasks"));
    assert_eq!((task.story(), onit.runs(&task.id)), (vec![Outcome], 0));
}
