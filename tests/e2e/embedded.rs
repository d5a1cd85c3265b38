//! The embedded inbox, by webhook and by A2A.

use crate::support::*;

#[test]
fn a_webhook_starts_a_task_whose_history_the_operator_can_read() {
    let onit = Setup::embedded().start();

    assert_eq!(post_event(&onit, "created", "m1", "echo done"), "admitted");

    onit.wait_for_state("t1", "COMPLETED");
    let record = onit.inspect("t1");
    assert_eq!(record["context_id"], "c1");
    assert_eq!(record["state"], "completed");
    let messages = record["messages"].as_array().expect("messages");
    let roles: Vec<_> = messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["caller", "worker", "worker"]);
    assert_eq!(messages[0]["text"], "echo done");
    assert_eq!(messages[2]["text"], "done");
    assert!(record["timeline"][0]["at"].is_string() && record["timeline"][0]["event"].is_string());
    assert!(!onit.knows("t2"));
}

#[test]
fn a_repeat_with_other_text_is_a_duplicate_and_the_first_text_stands() {
    let onit = Setup::embedded().start();
    post_event(&onit, "created", "m1", "pause; echo original");

    assert_eq!(
        post_event(&onit, "created", "m1", "echo altered"),
        "duplicate"
    );

    onit.paused_turn("t1", 1).resume();
    assert_eq!(answer(&onit.wait_for_state("t1", "COMPLETED")), "original");
    assert_eq!(
        post_event(&onit, "created", "m1", "echo altered"),
        "duplicate"
    );
    assert!(!onit.folder().has_kept("altered"));
}

#[test]
fn webhooks_continue_and_cancel_a_task() {
    let onit = Setup::embedded().start();
    post_event(&onit, "created", "m1", "outcome ask_caller 'Which branch?'");
    onit.wait_for_state("t1", "INPUT_REQUIRED");

    assert_eq!(post_event(&onit, "message", "m2", "pause"), "admitted");
    let turn = onit.paused_turn("t1", 2);
    let cancellation = json!({
        "event_type": "a2a.task.canceled",
        "data": { "task_id": "t1", "context_id": "c1" },
    });
    assert_eq!(onit.webhook(cancellation).send().result(), "canceled");

    turn.wait_until_gone();
    onit.wait_for_state("t1", "CANCELED");
    assert_eq!(post_event(&onit, "message", "m3", "echo no"), "stopped");
    wait_until("a warning", || {
        onit.folder().log().contains("a message was not taken")
    });
}

#[test]
fn the_card_names_the_json_rpc_endpoint() {
    let onit = Setup::embedded().start();

    let card = get(&format!("{}/.well-known/agent-card.json", onit.url))
        .send()
        .json();

    let interface = &card["supportedInterfaces"][0];
    assert_eq!(interface["protocolBinding"], "JSONRPC");
    assert_eq!(interface["protocolVersion"], "1.0");
    assert_eq!(interface["url"], format!("{}/a2a", onit.url));
    for required in ["name", "description", "version", "capabilities", "skills"] {
        assert!(!card[required].is_null(), "{required}");
    }
}

#[test]
fn send_message_blocks_until_the_task_has_its_answer() {
    let onit = Setup::embedded().start();

    let task = onit.call("SendMessage", user_message("echo done"))["result"]["task"].take();

    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    assert_eq!(answer(&task), "done");
    let history = task["history"].as_array().expect("a history");
    let roles: Vec<_> = history.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["ROLE_USER", "ROLE_AGENT", "ROLE_AGENT"]);
}

#[test]
fn a_question_is_answered_by_a_message_to_the_same_task() {
    let onit = Setup::embedded().start();
    let request = user_message("outcome ask_caller 'Which branch?'");
    let asked = onit.call("SendMessage", request)["result"]["task"].take();
    assert_eq!(asked["status"]["state"], "TASK_STATE_INPUT_REQUIRED");
    assert_eq!(
        asked["status"]["message"]["parts"][0]["text"],
        "Which branch?"
    );

    let mut reply = user_message("echo main");
    reply["message"]["taskId"] = asked["id"].clone();
    let done = onit.call("SendMessage", reply)["result"]["task"].take();

    assert_eq!(
        (&done["id"], &done["contextId"]),
        (&asked["id"], &asked["contextId"])
    );
    assert_eq!(answer(&done), "main");
}

#[test]
fn a_repeated_message_id_gives_the_same_task() {
    let onit = Setup::embedded().start();
    let request = user_message("echo once");

    let [first, second] =
        [(); 2].map(|()| onit.call("SendMessage", request.clone())["result"]["task"].take());

    assert_eq!(first["id"], second["id"]);
    assert_eq!(onit.runs(first["id"].as_str().expect("an id")), 1);
}

#[test]
fn a_follow_up_to_a_running_task_gets_both_answers() {
    let onit = Setup::embedded().start();
    post_event(&onit, "created", "m1", "pause; echo first");
    let first = onit.paused_turn("t1", 1);

    post_event(&onit, "message", "m2", "echo second");
    first.resume();

    let task = onit.wait_for_state("t1", "COMPLETED");
    assert_eq!(answer(&task), "second");
    assert_eq!(
        task["history"]
            .to_string()
            .matches("Earlier answer:")
            .count(),
        1
    );
}

#[test]
fn cancel_task_stops_the_turn_and_cannot_be_repeated() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let turn = onit.paused_turn(&id, 1);

    let canceled = onit.call("CancelTask", json!({ "id": id }));

    assert_eq!(canceled["result"]["status"]["state"], "TASK_STATE_CANCELED");
    turn.wait_until_gone();
    assert_eq!(
        onit.call("CancelTask", json!({ "id": id }))["error"]["code"],
        -32002
    );
}

#[test]
fn the_operators_cancel_reaches_the_caller_as_a_cancellation() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let turn = onit.paused_turn(&id, 1);

    onit.cancel_as_operator(&id);

    turn.wait_until_gone();
    onit.wait_for_state(&id, "CANCELED");
}

#[test]
fn bad_calls_get_the_protocols_error_codes() {
    let onit = Setup::embedded().start();
    let finished = onit.start_task("echo done");
    onit.wait_for_state(&finished, "COMPLETED");
    let message_with = |field: &str, value: Value| {
        let mut params = user_message("echo no");
        params["message"][field] = value;
        params
    };

    for (method, params, code) in [
        ("GetTask", json!({ "id": "missing" }), -32001),
        ("CancelTask", json!({ "id": "missing" }), -32001),
        (
            "SendMessage",
            message_with("taskId", json!("missing")),
            -32001,
        ),
        ("CancelTask", json!({ "id": finished }), -32002),
        (
            "SendMessage",
            message_with("taskId", json!(finished)),
            -32004,
        ),
        ("SendMessage", message_with("parts", json!([])), -32602),
        (
            "SendMessage",
            message_with("role", json!("ROLE_AGENT")),
            -32602,
        ),
        ("GetTask", json!({}), -32602),
        ("Frobnicate", json!({}), -32601),
    ] {
        let response = onit.call(method, params.clone());
        assert_eq!(response["error"]["code"], code, "{method} {params}");
    }
    let garbled = post(&format!("{}/a2a", onit.url), "{").send();
    assert_eq!(garbled.json()["error"]["code"], -32700);
}

#[test]
fn a_task_survives_a_crash_and_finishes_once() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause; echo done");
    onit.turn(&id, 1);

    let onit = onit.kill().start();

    onit.paused_turn(&id, 2).resume();
    let task = onit.wait_for_state(&id, "COMPLETED");
    assert_eq!(answer(&task), "done");
    assert_eq!(task["history"].as_array().map(Vec::len), Some(3));
    let timeline = onit.inspect(&id)["timeline"].to_string();
    assert_eq!(timeline.matches("Attempt 1 was cut off").count(), 1);
}

#[test]
fn a_message_that_is_refused_is_not_recorded() {
    let onit = Setup::embedded()
        .with("worker.max_concurrent", 1)
        .with("worker.max_queued", 1)
        .start();
    let busy = onit.paused_turn(&onit.start_task("pause; echo done"), 1);
    let waiting = onit.start_task("echo waited");
    onit.wait_for_phase(&waiting, "queued");
    let surplus = embedded_event("created", "m1", "echo turned-away");

    onit.webhook(&surplus).send().assert_try_later();
    onit.call("CancelTask", json!({ "id": waiting }));
    onit.begin_shutdown();
    onit.webhook(&surplus).send().assert_try_later();

    busy.resume();
    assert!(!onit.wait_for_clean_exit().folder.has_kept("turned-away"));
}

#[track_caller]
fn post_event(onit: &Onit, event: &str, message_id: &str, text: &str) -> String {
    onit.webhook(embedded_event(event, message_id, text))
        .send()
        .result()
}

fn answer(task: &Value) -> &Value {
    &task["artifacts"][0]["parts"][0]["text"]
}
