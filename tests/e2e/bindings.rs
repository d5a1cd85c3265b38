//! HTTP+JSON, A2A 0.3, the card, listing, versions and limits.

use crate::support::*;

fn rest(onit: &Onit, path: &str) -> String {
    format!("{}/a2a/rest{path}", onit.url)
}

fn legacy(onit: &Onit, method: &str, params: Value) -> Value {
    let call = json!({ "jsonrpc": "2.0", "id": "x", "method": method, "params": params });
    post(&format!("{}/a2a/", onit.url), call).send().json()
}

fn refusal(response: Response) -> (u16, String) {
    let body: Value = serde_json::from_str(&response.body).expect("JSON");
    let reason = body["error"]["details"][0]["reason"].as_str();
    (response.status, reason.expect("a reason").to_owned())
}

#[test]
fn both_bindings_show_the_same_task_and_the_same_errors() {
    let onit = Setup::embedded().start();

    let sent = post(&rest(&onit, "/message:send"), user_message("echo done"));
    let task = sent.send().json()["task"].take();

    let path = rest(
        &onit,
        &format!("/tasks/{}", task["id"].as_str().expect("an id")),
    );
    assert_eq!(
        onit.call("GetTask", json!({ "id": task["id"] }))["result"],
        task
    );
    let brief = get(&format!("{path}?historyLength=1")).send().json();
    assert_eq!(brief["history"], json!([task["history"][2]]));
    for (request, status, reason) in [
        (get(&rest(&onit, "/tasks/none")), 404, "TASK_NOT_FOUND"),
        (
            post(&format!("{path}:cancel"), ""),
            409,
            "TASK_NOT_CANCELABLE",
        ),
        (
            post(&format!("{path}:cancel"), "").header("Accept", "application/a2a+json"),
            400,
            "TASK_NOT_CANCELABLE",
        ),
        (
            get(&format!("{path}:subscribe")),
            400,
            "UNSUPPORTED_OPERATION",
        ),
        (
            get(&rest(&onit, "/extendedAgentCard")),
            400,
            "UNSUPPORTED_OPERATION",
        ),
        (
            get(&rest(&onit, "/tasks?pageSize=101")),
            400,
            "INVALID_PARAMS",
        ),
        (
            get(&path).header("A2A-Version", "2.0"),
            400,
            "VERSION_NOT_SUPPORTED",
        ),
        (post(&rest(&onit, "/message:send"), "{"), 400, "PARSE_ERROR"),
    ] {
        assert_eq!(refusal(request.send()), (status, reason.into()));
    }
}

#[test]
fn lists_are_paged_newest_first_and_filtered() {
    let onit = Setup::embedded().start();
    let tasks = ["echo 1", "exit 1", "echo 3"]
        .map(|text| onit.call("SendMessage", user_message(text))["result"]["task"].take());
    let list = |params| onit.call("ListTasks", params)["result"].take();
    let numbers = |page: &Value| -> Vec<usize> {
        let number = |it: &Value| tasks.iter().position(|task| task["id"] == it["id"]);
        page["tasks"]
            .as_array()
            .expect("tasks")
            .iter()
            .filter_map(number)
            .collect()
    };

    let first = list(json!({ "pageSize": 2 }));
    let second = list(json!({ "pageSize": 2, "pageToken": first["nextPageToken"] }));

    assert_eq!((numbers(&first), numbers(&second)), (vec![2, 1], vec![0]));
    assert_eq!(
        (&second["totalSize"], &second["nextPageToken"]),
        (&json!(3), &json!(""))
    );
    assert!(first["tasks"][0].get("artifacts").is_none());
    for (filter, expected) in [
        (json!({ "status": "TASK_STATE_FAILED" }), 1),
        (json!({ "contextId": tasks[0]["contextId"] }), 0),
        (
            json!({ "statusTimestampAfter": tasks[2]["status"]["timestamp"] }),
            2,
        ),
    ] {
        assert_eq!(numbers(&list(filter)), [expected]);
    }
}

#[test]
fn a_client_of_0_3_sends_a_file_and_reads_its_own_shapes() {
    let onit = Setup::embedded().start();
    let file = json!({ "kind": "file", "file": { "bytes": "aGk=", "name": "a.txt" } });
    let parts = json!([file, { "kind": "text", "text": "echo done" }]);
    let message = json!({ "kind": "message", "messageId": "m1", "role": "user", "parts": parts });

    let task = legacy(&onit, "message/send", json!({ "message": message }))["result"].take();

    assert_eq!(
        (&task["kind"], &task["status"]["state"]),
        (&json!("task"), &json!("completed"))
    );
    assert_eq!(task["history"][0]["parts"], parts);
    assert_eq!(
        task["artifacts"][0]["parts"],
        json!([{ "kind": "text", "text": "done" }])
    );
    let again = legacy(&onit, "tasks/cancel", json!({ "id": task["id"] }));
    assert_eq!(again["error"]["code"], -32002);
}

#[test]
fn the_card_comes_from_the_config_and_can_be_cached() {
    let onit = Setup::embedded()
        .with("card.name", "Coder")
        .with("server.public_url", "https://agents.invalid/coder")
        .start();
    let url = format!("{}/.well-known/agent-card.json", onit.url);

    let response = get(&url).send();

    let card = response.json();
    assert_eq!(card["name"], "Coder");
    assert_eq!(card["url"], "https://agents.invalid/coder/a2a");
    let tag = response.headers["etag"].to_str().expect("a tag");
    assert_eq!(get(&url).header("If-None-Match", tag).send().status, 304);
}

#[test]
fn what_is_past_a_limit_is_refused_by_name() {
    let onit = Setup::embedded().start();
    let with_parts = |parts: Value| {
        let mut params = user_message("");
        params["message"]["parts"] = parts;
        onit.rpc("SendMessage", params).send()
    };
    let deep = (0..41).fold(json!(0), |inner, _| json!([inner]));

    for (parts, cause) in [
        (json!(vec![json!({ "text": "a" }); 1001]), "at most 1000"),
        (json!([{ "data": deep }]), "40 levels"),
        (json!([{ "text": "a".repeat(16 << 20) }]), "16 MiB"),
    ] {
        let refused = with_parts(parts);
        assert!(refused.body.contains(cause), "{refused:?}");
    }
    assert_eq!(onit.call("ListTasks", json!({}))["result"]["totalSize"], 0);
}
