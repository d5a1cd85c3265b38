//! Large text, files and data: they come out as they went in, are stored once, and are freed.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::{Engine, engine::general_purpose::STANDARD};
use rusqlite::Connection;

use crate::support::*;

/// Each spans several pieces, and has something to escape at the cuts.
fn large_parts(last_line: &str) -> Value {
    let rows = vec![json!({ "a": "\"é\n" }); 40_000];
    json!([
        { "text": "é\"\n\u{1}".repeat(100_000), "metadata": { "rows": rows } },
        { "raw": STANDARD.encode(file()), "filename": "a.bin" },
        { "data": rows },
        { "url": format!("data:,{}", "x".repeat(300_000)) },
        { "text": last_line },
    ])
}

fn file() -> Vec<u8> {
    (0..500_000).map(|n| (n % 251) as u8).collect()
}

fn send(onit: &Onit, parts: Value) -> String {
    let mut request = without_waiting(user_message(""));
    request["message"]["parts"] = parts;
    let answer = onit.call("SendMessage", request);
    let id = answer["result"]["task"]["id"].as_str();
    id.unwrap_or_else(|| panic!("{answer}")).into()
}

fn number(onit: &Onit, query: &str) -> i64 {
    let journal = Connection::open(onit.folder().join("journal.db")).expect("a journal");
    let found = journal.query_row(query, [], |row| row.get(0));
    found.expect("a number")
}

fn assert_worker_got(input: &str, parts: &Value) {
    let lines: Vec<_> = input.rsplitn(5, '\n').collect();
    let line = |index: usize| serde_json::from_str::<Value>(lines[index]).expect("JSON");
    assert!(lines[4] == parts[0]["text"] && line(2) == parts[2]["data"] && line(1) == parts[3]);
    let path = line(3)["path"].take();
    assert!(std::fs::read(path.as_str().expect("a path")).expect("a file") == file());
}

#[test]
fn it_reaches_the_worker_and_comes_back_whole_by_every_route() {
    let onit = Setup::embedded().with("push.allow_private", true).start();
    let (receiver, parts) = (Receiver::answering("200 OK"), large_parts("pause"));
    let id = send(&onit, parts.clone());
    let turn = onit.paused_turn(&id, 1);

    assert_worker_got(&turn.input(), &parts);
    let first_parts = |task: &Value| task["history"][0]["parts"].clone();
    let mut stream = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();
    assert!(first_parts(&stream.next().expect("a snapshot")["task"]) == parts);
    assert!(first_parts(&onit.call("ListTasks", json!({}))["result"]["tasks"][0]) == parts);
    assert!(
        first_parts(
            &get(&format!("{}/a2a/rest/tasks/{id}", onit.url))
                .send()
                .json()
        ) == parts
    );
    assert!(onit.inspect(&id)["messages"][0]["parts"] == parts);
    let old = json!({ "jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": { "id": id } });
    let old = first_parts(&post(&format!("{}/a2a", onit.url), old).send().json()["result"]);
    assert!(old[0]["text"] == parts[0]["text"] && old[1]["file"]["bytes"] == parts[1]["raw"]);
    assert!(old[2]["data"]["value"] == parts[2]["data"]);

    let config = json!({ "taskId": id, "url": receiver.url });
    onit.call("CreateTaskPushNotificationConfig", config);
    let answer = "ü\\".repeat(200_000);
    let outcome =
        json!({ "intent": "complete", "text": answer, "artifacts": [{ "parts": parts }] });
    turn.call("outcome", outcome).json();

    assert!(stream.next().expect("an event")["artifactUpdate"]["artifact"]["parts"] == parts);
    receiver.accepted_through("COMPLETED");
    assert!(first_parts(&receiver.posts()[0].body["task"]) == parts);
    assert!(onit.wait_for_state(&id, "COMPLETED")["artifacts"][1]["parts"][0]["text"] == answer);
    assert!(onit.inspect(&id)["messages"][2]["text"] == answer);
}

#[test]
fn it_passes_through_inkbox_both_ways_and_a_long_answer_survives_a_crash() {
    let (inkbox, onit) = against_inkbox();
    let (task, parts) = (
        inkbox.create("outcome ask_caller what"),
        large_parts("pause"),
    );
    onit.admit(&task);
    task.ends_as("input_required");
    task.follow_up_with(parts.clone());
    onit.admit(&task);
    let turn = onit.paused_turn(&task.id, 2);
    assert_worker_got(&turn.input(), &parts);

    let (outage, answer) = (inkbox.go_down(), "ü\\".repeat(200_000));
    let outcome =
        json!({ "intent": "complete", "text": answer, "artifacts": [{ "parts": parts }] });
    turn.call("outcome", outcome).json();
    let stopped = onit.kill();
    outage.lift();
    let _onit = stopped.start();

    task.ends_as("completed");
    let sent = task.replies().pop().expect("a reply").parts;
    assert!(sent[0]["text"] == answer && sent[1..] == parts.as_array().expect("parts")[..]);
}

#[test]
fn it_is_stored_once_and_freed_with_the_last_task_that_uses_it() {
    let onit = Setup::embedded().start();
    let file = json!({ "raw": STANDARD.encode(file()) });
    let ended = send(
        &onit,
        json!([file, { "text": "x".repeat(9000) }, { "text": "echo done" }]),
    );
    let asking = send(&onit, json!([file, { "text": "outcome ask_caller what" }]));
    onit.wait_for_state(&ended, "COMPLETED");
    onit.wait_for_state(&asking, "INPUT_REQUIRED");
    let stored = |onit: &Onit| {
        number(
            onit,
            "SELECT coalesce(sum(length(piece)), 0) FROM content_pieces",
        )
    };
    assert_eq!(stored(&onit), 509_000);
    assert!(number(&onit, "SELECT max(length(note)) FROM timeline") < 5000);

    let onit = onit
        .terminate()
        .with("journal.retention_days", 1e-7)
        .start();

    wait_until("the text to go", || stored(&onit) == 500_000);
    assert!(onit.wait_for_state(&asking, "INPUT_REQUIRED")["history"][0]["parts"][0] == file);
    onit.call("CancelTask", json!({ "id": asking }));
    wait_until("the file to go", || stored(&onit) == 0);
}

#[test]
fn a_caller_cannot_read_stored_content_by_writing_a_reference() {
    let onit = Setup::embedded().start();
    send(
        &onit,
        json!([{ "text": "private ".repeat(9000) }, { "text": "echo done" }]),
    );
    let journal = Connection::open(onit.folder().join("journal.db")).expect("a journal");
    let select = "SELECT message -> '$.parts[0].text' FROM inbox_events LIMIT 1";
    let reference: Value = journal
        .query_row(select, [], |row| row.get(0))
        .expect("a reference");
    assert!(reference.is_object());

    let parts = json!([{ "data": reference, "metadata": reference }, { "text": "echo done" }]);
    let id = send(&onit, parts.clone());

    assert_eq!(
        onit.wait_for_state(&id, "COMPLETED")["history"][0]["parts"],
        parts
    );
    let mut as_text = user_message("");
    as_text["message"]["parts"] = json!([{ "text": reference }]);
    assert_eq!(onit.call("SendMessage", as_text)["error"]["code"], -32602);
}

#[test]
fn large_metadata_still_counts_hops_and_large_data_has_the_limits_of_small() {
    let onit = Setup::embedded().start();
    let padding = "x".repeat(9000);
    let mut request = user_message("echo done");
    request["message"]["metadata"] = json!({ "padding": padding, "onit.hops": 3 });
    onit.call("SendMessage", request);
    assert_eq!(number(&onit, "SELECT hops FROM inbox_tasks"), 3);

    let deep = (0..41).fold(json!(padding), |inner, _| json!([inner]));
    for (parts, fault) in [
        (json!([{ "data": deep }]), "nested more than 40"),
        (
            json!([{ "text": "hi", "metadata": [padding] }]),
            "must be an object",
        ),
        (json!([{ "raw": "!".repeat(9000) }]), "must be base64"),
        (
            json!(vec![json!({ "text": "hi" }); 50_000]),
            "at most 1000 items",
        ),
    ] {
        let mut request = user_message("");
        request["message"]["parts"] = parts;
        let error = onit.call("SendMessage", request)["error"]["message"].take();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn past_the_budget_a_large_body_gets_503_and_a_small_one_is_served() {
    const BYTES: usize = 15 << 20;
    let onit = Setup::embedded().start();
    let address = onit.url.trim_start_matches("http://");
    let unfinished = || {
        let mut connection = TcpStream::connect(address).expect("a connection");
        let head = format!(
            "POST /a2a HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
            BYTES + 1
        );
        let sent = connection.write_all((head + &" ".repeat(BYTES)).as_bytes());
        sent.expect("all but the last byte");
        connection
    };
    let large = || {
        onit.rpc(
            "GetTask",
            json!({ "id": "t", "padding": "x".repeat(8 << 20) }),
        )
        .send()
    };

    let mut held: Vec<_> = (0..4).map(|_| unfinished()).collect();
    // Until onit has read all four, a large body may fit, or may push one of them out.
    let refused = wait_for("a refusal", || {
        held.push(unfinished());
        Some(large()).filter(|it| it.status == 503)
    });

    refused.assert_try_later();
    onit.wait_for_state(&onit.start_task("echo done"), "COMPLETED");
    for mut connection in held {
        connection.write_all(b" ").expect("the last byte");
        connection.read_to_end(&mut Vec::new()).expect("an answer");
    }
    assert_eq!(large().status, 200);
}

#[test]
fn a_list_of_long_histories_ends_its_pages_early_and_leaves_out_none() {
    let onit = Setup::embedded().start();
    let mut parts = vec![json!({ "url": "u".repeat(16_000) }); 100];
    parts.push(json!({ "text": "echo done" }));
    for _ in 0..3 {
        onit.wait_for_state(&send(&onit, json!(parts)), "COMPLETED");
    }

    let page =
        |token: &Value| onit.call("ListTasks", json!({ "pageToken": token }))["result"].take();
    let first = page(&Value::Null);
    let second = page(&first["nextPageToken"]);

    let sizes = [&first, &second].map(|page| page["tasks"].as_array().map(Vec::len));
    assert_eq!(
        (sizes, &second["nextPageToken"]),
        ([Some(2), Some(1)], &json!(""))
    );
}

#[test]
fn a_message_that_is_refused_or_repeated_stores_nothing() {
    let onit = Setup::embedded().start();
    let mut request = user_message("echo done");
    let id = onit.call("SendMessage", request.clone())["result"]["task"]["id"].take();
    request["message"]["parts"] = large_parts("echo again");

    assert_eq!(
        onit.call("SendMessage", request.clone())["result"]["task"]["id"],
        id
    );
    request["message"]["messageId"] = "another".into();
    request["message"]["taskId"] = id;
    assert_eq!(onit.call("SendMessage", request)["error"]["code"], -32004);

    assert_eq!(number(&onit, "SELECT count(*) FROM contents"), 0);
}

#[test]
fn a_file_from_inkbox_is_unpacked_in_either_alphabet_and_other_bytes_are_passed_on() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("first");
    task.follow_up_with(json!([{ "raw": "-_8" }, { "raw": "not base64!" }]));
    onit.admit(&task);

    let input = onit.paused_turn(&task.id, 1).input();

    let lines: Vec<Value> = input.lines().filter_map(|it| it.parse().ok()).collect();
    let file = std::fs::read(lines[0]["path"].as_str().expect("a path"));
    assert_eq!(file.expect("a file"), [251, 255]);
    assert_eq!(lines[1]["raw"], "not base64!");
}

#[test]
fn webhooks_that_never_end_leave_room_for_a_large_call() {
    let onit = Setup::embedded().start();
    let address = onit.url.trim_start_matches("http://");
    let unfinished = || {
        let mut connection = TcpStream::connect(address).expect("a connection");
        let head =
            format!("POST /webhook HTTP/1.1\r\nhost: {address}\r\ncontent-length: 4000001\r\n\r\n");
        let sent = connection.write_all((head + &" ".repeat(4_000_000)).as_bytes());
        sent.map(|()| connection).expect("all but the last byte")
    };
    let _held: Vec<_> = (0..20).map(|_| unfinished()).collect();
    wait_until("a refusal", || {
        onit.webhook(" ".repeat(4_000_000)).send().status == 503
    });

    let call = onit.rpc(
        "GetTask",
        json!({ "id": "t", "padding": "x".repeat(8 << 20) }),
    );

    assert_eq!(call.send().status, 200);
}
