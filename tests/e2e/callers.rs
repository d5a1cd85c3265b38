//! Several callers on one inbox.

use crate::support::*;

fn two_callers() -> Setup {
    Setup::embedded()
        .with("callers.ci", "ci-token")
        .with("callers.nightly", "nightly-token")
}

fn call(onit: &Onit, caller: &str, method: &str, params: Value) -> Value {
    let request = onit.rpc(method, params);
    let token = format!("{caller}-token");
    request.header("X-API-Key", &token).send().json()
}

fn start(onit: &Onit, caller: &str, params: Value) -> String {
    let sent = call(onit, caller, "SendMessage", without_waiting(params));
    let id = sent["result"]["task"]["id"].as_str();
    id.expect("a task").to_owned()
}

#[test]
fn another_callers_task_looks_missing_to_every_operation() {
    let onit = two_callers().with("push.allow_private", true).start();
    let receiver = Receiver::answering("200 OK");
    let id = start(&onit, "ci", user_message("pause; echo done"));
    let turn = onit.paused_turn(&id, 1);
    let params_for = |task: &str| {
        let (named, config) = (json!({ "id": task }), json!({ "taskId": task, "id": "p" }));
        [
            ("GetTask", named.clone()),
            ("CancelTask", named.clone()),
            ("SubscribeToTask", named),
            ("SendMessage", follow_up(task, "echo hijacked")),
            ("SendStreamingMessage", follow_up(task, "echo hijacked")),
            (
                "CreateTaskPushNotificationConfig",
                json!({ "taskId": task, "url": receiver.url }),
            ),
            ("GetTaskPushNotificationConfig", config.clone()),
            ("ListTaskPushNotificationConfigs", config.clone()),
            ("DeleteTaskPushNotificationConfig", config),
        ]
    };

    for ((method, theirs), (_, missing)) in params_for(&id).into_iter().zip(params_for("none")) {
        let answer = call(&onit, "nightly", method, theirs);
        assert_eq!(answer["error"]["code"], -32001, "{method}");
        assert_eq!(answer, call(&onit, "nightly", method, missing));
    }
    let listed = |caller| call(&onit, caller, "ListTasks", json!({}))["result"]["totalSize"].take();
    assert_eq!([listed("ci"), listed("nightly")], [1, 0]);

    turn.resume();
    onit.wait_until_idle();
    assert_eq!(onit.inspect(&id)["state"], "completed");
    assert!(!onit.folder().has_kept("hijacked") && receiver.posts().is_empty());
}

#[test]
fn the_same_context_and_message_ids_mean_different_things_to_each_caller() {
    let onit = two_callers().start();
    let mut request = user_message("pause");
    request["message"]["contextId"] = "shared".into();

    let ids = ["ci", "nightly"].map(|caller| start(&onit, caller, request.clone()));

    // In one context, the second turn would wait for the first.
    let callers = ids.map(|id| onit.paused_turn(&id, 1).env("ONIT_CALLER"));
    assert_eq!(callers, [Some("ci".into()), Some("nightly".into())]);
}

#[test]
fn a_retry_gives_the_first_task_after_a_crash_and_after_its_end() {
    let onit = two_callers().start();
    let request = user_message("echo once");
    let first = call(&onit, "ci", "SendMessage", request.clone());

    let onit = onit.kill().start();

    assert_eq!(call(&onit, "ci", "SendMessage", request), first);
}

#[test]
fn a_caller_at_its_limit_is_told_to_wait_and_crowds_out_no_one() {
    let onit = two_callers().with("server.max_open_tasks", 1).start();
    let request = user_message("pause");
    let id = start(&onit, "ci", request.clone());

    let surplus = onit.rpc("SendMessage", user_message("echo surplus"));
    let refused = surplus.bearer("ci-token").send();

    assert_eq!(refused.status, 429);
    assert!(refused.headers.contains_key("retry-after"));
    assert_eq!(start(&onit, "ci", request), id);
    start(&onit, "nightly", user_message("echo welcome"));
    call(&onit, "ci", "CancelTask", json!({ "id": id }));
    start(&onit, "ci", user_message("echo room again"));
}

#[test]
fn a_backlog_does_not_hold_up_another_caller() {
    let onit = two_callers().with("worker.max_concurrent", 1).start();
    let backlog = [(); 4].map(|()| start(&onit, "nightly", user_message("pause; echo done")));
    let running = onit.paused_turn(&backlog[0], 1);
    let urgent = start(&onit, "ci", user_message("pause"));
    onit.wait_for_phase(&urgent, "queued");

    running.resume();

    onit.paused_turn(&urgent, 1);
    assert_eq!(onit.runs(&backlog[1]), 0);
}

#[test]
fn a_webhook_for_another_callers_task_id_is_refused() {
    let onit = two_callers().start();
    let hook = |caller: &str, event, message, text| {
        let request = onit.webhook(embedded_event(event, message, text));
        request.bearer(&format!("{caller}-token")).send()
    };
    hook("ci", "created", "m1", "pause; echo done").json();
    let turn = onit.paused_turn("t1", 1);

    for (event, message) in [("created", "m1"), ("message", "m2"), ("canceled", "m1")] {
        assert_eq!(hook("nightly", event, message, "echo hijacked").status, 409);
    }

    turn.resume();
    onit.wait_until_idle();
    assert_eq!(onit.inspect("t1")["state"], "completed");
    assert_eq!(
        hook("nightly", "created", "m3", "echo hijacked").status,
        409
    );
    assert!(!onit.folder().has_kept("hijacked"));
}
