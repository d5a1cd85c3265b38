//! Push notifications, to receivers that the tests start on loopback.

use std::net::TcpListener;

use crate::support::*;

const WHOLE_TASK: [&str; 4] = ["task SUBMITTED", "WORKING", "artifact", "COMPLETED"];

fn allowing_loopback() -> Setup {
    Setup::embedded()
        .with("push.allow_hosts", vec!["127.0.0.1"])
        .with("push.retry_seconds", 0.02)
}

fn send(onit: &Onit, text: &str, config: Value) -> Value {
    let mut request = without_waiting(user_message(text));
    request["configuration"]["taskPushNotificationConfig"] = config;
    onit.call("SendMessage", request)
}

fn start(onit: &Onit, text: &str, config: Value) -> String {
    let id = send(onit, text, config)["result"]["task"]["id"].take();
    id.as_str().expect("a task").to_owned()
}

#[test]
fn every_event_is_posted_in_order_with_credentials_that_are_never_shown_again() {
    let onit = allowing_loopback().start();
    let receiver = Receiver::answering("204 No Content");
    let authentication = json!({ "scheme": "Bearer", "credentials": "push-secret" });
    let config = json!({ "url": receiver.url, "token": "mine", "authentication": authentication });

    let id = start(&onit, "echo done", config);

    assert_eq!(receiver.accepted_through("COMPLETED"), WHOLE_TASK);
    let headers = &receiver.posts()[0].headers;
    assert_eq!(headers["authorization"], "Bearer push-secret");
    assert_eq!(headers["x-a2a-notification-token"], "mine");
    let listed = onit.call("ListTaskPushNotificationConfigs", json!({ "taskId": id }));
    assert_eq!(listed["result"]["configs"][0]["url"], receiver.url);
    let shown = format!("{listed}{}{}", onit.inspect(&id), onit.folder().log());
    assert!(!shown.contains("push-secret"));
}

#[test]
fn refused_notifications_are_retried_in_order_across_a_crash() {
    let onit = allowing_loopback().start();
    let receiver = Receiver::answering("503 Busy");
    let id = start(&onit, "echo done", json!({ "url": receiver.url }));
    onit.wait_for_state(&id, "COMPLETED");
    wait_until("two retries", || receiver.posts().len() > 2);

    let stopped = onit.kill();
    receiver.answer("200 OK");
    let _onit = stopped.start();

    // The post that the crash interrupted may have been accepted too.
    let mut accepted = receiver.accepted_through("COMPLETED");
    accepted.dedup();
    assert_eq!(accepted, WHOLE_TASK);
}

#[test]
fn a_url_that_hangs_holds_up_neither_the_outcome_nor_another_url() {
    let onit = allowing_loopback().start();
    let silent = TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("http://{}", silent.local_addr().expect("an address"));
    let receiver = Receiver::answering("200 OK");
    let id = start(&onit, "pause; echo done", json!({ "url": url }));
    let turn = onit.paused_turn(&id, 1);

    let second = json!({ "taskId": id, "url": receiver.url });
    onit.call("CreateTaskPushNotificationConfig", second);
    turn.resume();

    assert_eq!(
        receiver.accepted_through("COMPLETED"),
        ["task WORKING", "artifact", "COMPLETED"]
    );
}

#[test]
fn a_deleted_config_gets_nothing_more() {
    let onit = allowing_loopback().start();
    let [deleted, kept] = ["200 OK"; 2].map(Receiver::answering);
    let id = start(
        &onit,
        "pause; echo done",
        json!({ "id": "a", "url": deleted.url }),
    );
    let turn = onit.paused_turn(&id, 1);
    let configs = format!("{}/a2a/rest/tasks/{id}/pushNotificationConfigs", onit.url);
    post(&configs, json!({ "url": kept.url })).send().json();
    deleted.accepted_through("WORKING");

    for _idempotent in 0..2 {
        delete(&format!("{configs}/a")).send().json();
    }
    turn.resume();

    kept.accepted_through("COMPLETED");
    assert_eq!(deleted.posts().len(), 2);
    assert_eq!(get(&format!("{configs}/a")).send().status, 404);
}

#[test]
fn a_private_target_is_refused_by_its_address_or_its_name_and_starts_no_task() {
    let onit = Setup::embedded().start();
    let receiver = Receiver::answering("200 OK");

    for url in [
        receiver.url.clone(),
        receiver.url.replace("127.0.0.1", "localhost"),
    ] {
        let refused = send(&onit, "echo no", json!({ "url": url }));
        assert_eq!(refused["error"]["code"], -32602, "{url}");
    }

    assert_eq!(onit.call("ListTasks", json!({}))["result"]["totalSize"], 0);
}

#[test]
fn the_address_is_judged_again_at_each_delivery() {
    let onit = allowing_loopback().with("push.allow_private", true).start();
    let receiver = Receiver::answering("200 OK");
    let by_name = receiver.url.replace("127.0.0.1", "localhost");
    let id = start(&onit, "pause; echo done", json!({ "url": by_name }));
    receiver.accepted_through("WORKING");
    onit.turn(&id, 1);

    let onit = onit.kill().without("push.allow_private").start();
    onit.paused_turn(&id, 2).resume();

    onit.wait_for_state(&id, "COMPLETED");
    wait_until("a refusal", || {
        onit.folder().log().contains("private or loopback")
    });
    assert_eq!(receiver.posts().len(), 2);
}

#[test]
fn a_redirect_is_not_followed() {
    let onit = allowing_loopback().start();
    let elsewhere = Receiver::answering("200 OK");
    let receiver = Receiver::answering(&format!("307 Moved\r\nlocation: {}", elsewhere.url));

    start(&onit, "echo done", json!({ "url": receiver.url }));

    wait_until("a retry", || receiver.posts().len() > 1);
    assert!(elsewhere.posts().is_empty());
}

#[test]
fn pushes_end_with_their_callers_access() {
    for is_removed in [true, false] {
        let mut onit = allowing_loopback().start();
        let alice = onit.holding(&onit.operate("callers add alice"));
        let receiver = Receiver::answering("204 No Content");
        let mut request = without_waiting(user_message("pause; echo private"));
        request["configuration"]["taskPushNotificationConfig"] = json!({ "url": receiver.url });
        let id = id_of(&alice.call("SendMessage", request)["result"]["task"]).to_owned();
        receiver.accepted_through("WORKING");

        if is_removed {
            onit.operate("callers remove alice");
        } else {
            onit.edit(|it| it.with("worker.callers", vec!["bob"]));
            onit.operate("reload");
        }
        onit.paused_turn(&id, 1).resume();

        wait_until("the pushes to end", || {
            onit.folder().log().contains("has lost access")
        });
        assert_eq!(receiver.posts().len(), 2);
    }
}
