//! MCP for callers.

use crate::support::*;

const ALICE: &str = "alices-token-0000";
const BOB: &str = "bobs-token-000000";

fn team() -> Setup {
    Setup::embedded()
        .with("callers.alice", ALICE)
        .with("callers.bob", BOB)
}

fn request(onit: &Onit, tool: &str, arguments: Value) -> Request {
    let params = json!({ "name": tool, "arguments": arguments });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    post(&format!("{}/mcp", onit.url), call)
}

#[track_caller]
fn call(onit: &Onit, tool: &str, arguments: Value) -> Value {
    let mut response = request(onit, tool, arguments).bearer(ALICE).send().json();
    assert_eq!(response["result"]["isError"], false, "{response}");
    response["result"]["structuredContent"].take()
}

#[track_caller]
fn refusal(onit: &Onit, token: &str, tool: &str, arguments: Value) -> String {
    let response = request(onit, tool, arguments).bearer(token).send().json();
    assert_eq!(response["result"]["isError"], true, "{response}");
    response["result"]["content"][0]["text"]
        .as_str()
        .expect("a cause")
        .into()
}

#[test]
fn a_task_is_sent_answered_and_listed() {
    let onit = team().start();

    let asked = call(
        &onit,
        "send_task",
        json!({ "text": "outcome ask_caller Which", "wait_seconds": 1e99 }),
    );
    let long = format!("{}\nseq 2999", "x".repeat(9000));
    let done = call(
        &onit,
        "reply",
        json!({ "task_id": asked["task_id"], "text": long }),
    );

    assert_eq!(
        (&asked["state"], &asked["text"]),
        (&json!("input_required"), &json!("Which"))
    );
    assert_eq!(done["state"], "completed");
    assert!(
        done["text"]
            .as_str()
            .is_some_and(|it| it.ends_with("\n2999"))
    );
    let listed = &call(&onit, "list_tasks", Value::Null)["tasks"][0];
    assert_eq!(
        (&listed["task_id"], &listed["text"]),
        (&asked["task_id"], &json!("outcome ask_caller Which"))
    );
}

#[test]
fn a_wait_ends_with_the_task_still_at_work_and_it_can_be_canceled() {
    let onit = team().start();

    let sent = call(
        &onit,
        "send_task",
        json!({ "text": "pause", "wait_seconds": 0 }),
    );
    let named = json!({ "task_id": sent["task_id"], "wait_seconds": 0.1 });
    let turn = onit.paused_turn(sent["task_id"].as_str().expect("an id"), 1);

    assert_eq!(call(&onit, "get_task", named.clone())["state"], "working");
    assert_eq!(call(&onit, "cancel_task", named)["state"], "canceled");
    turn.wait_until_gone();
}

#[test]
fn tokens_ownership_and_limits_are_those_of_a2a() {
    let onit = team().with("server.max_open_tasks", 1).start();
    let start = json!({ "text": "pause", "wait_seconds": 0 });
    let id = call(&onit, "send_task", start.clone())["task_id"].take();

    assert_eq!(request(&onit, "list_tasks", json!({})).send().status, 401);
    for tool in ["get_task", "reply", "cancel_task"] {
        let arguments = json!({ "task_id": id, "text": "echo mine" });
        assert_eq!(
            refusal(&onit, BOB, tool, arguments),
            "there is no such task"
        );
    }
    let listed = request(&onit, "list_tasks", json!({}))
        .bearer(BOB)
        .send()
        .json();
    assert_eq!(listed["result"]["structuredContent"]["tasks"], json!([]));
    assert!(refusal(&onit, ALICE, "send_task", start).contains("too many open tasks"));
}

#[test]
fn a_bad_call_is_told_its_fault() {
    let onit = team().start();
    let url = format!("{}/mcp", onit.url);

    for (tool, arguments, fault) in [
        ("send_task", json!({ "text": " " }), "text is required"),
        ("send_task", json!({ "text": 7 }), "text must be a string"),
        (
            "send_task",
            json!({ "text": "a", "wait_seconds": -1 }),
            "wait_seconds must be",
        ),
        ("reply", json!({ "text": "a" }), "task_id is required"),
    ] {
        assert!(
            refusal(&onit, ALICE, tool, arguments).starts_with(fault),
            "{fault}"
        );
    }
    assert_eq!(
        request(&onit, "other", json!({}))
            .bearer(ALICE)
            .send()
            .json()["error"]["code"],
        -32602
    );
    assert_eq!(post(&url, "[").bearer(ALICE).send().status, 400);
    assert_eq!(get(&url).bearer(ALICE).send().status, 405);
    assert_eq!(onit.admin("/admin/tasks").json()["tasks"], json!([]));
}

#[test]
fn a_long_patch_comes_in_pages_that_make_it_whole() {
    let setup = team().with_worktrees().with("worker.git.patch", true);
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = setup.start();
    let script = "seq 20000 >numbers; yes é | head -n 30000 | tr -d '\\n' >line; echo done";

    let mut page = call(
        &onit,
        "send_task",
        json!({ "text": script, "wait_seconds": 50 }),
    );
    let mut patch = String::new();
    loop {
        patch += page["patch"].as_str().expect("a page");
        if !page["next"]
            .to_string()
            .contains(&format!("patch_offset {}", patch.len()))
        {
            break;
        }
        page = call(
            &onit,
            "get_task",
            json!({ "task_id": page["task_id"], "patch_offset": patch.len() }),
        );
    }

    project.write("../whole.patch", &patch);
    project.git("apply ../whole.patch");
    assert_eq!(project.read("line"), "é".repeat(30000));
    assert_eq!(page["changes"]["files"], json!(["line", "numbers"]));
}

#[test]
fn a_long_list_of_files_is_left_to_the_patch() {
    let setup = team().with_worktrees().with("worker.git.patch", true);
    let _repositories = Repository::with_origin(&setup);
    let script = "for n in $(seq 900); do echo >file$n; done; echo done";

    let arguments = json!({ "text": script, "wait_seconds": 50 });
    let page = call(&setup.start(), "send_task", arguments);

    assert!(page["changes"]["files"].is_null() && page["changes"]["branch"].is_string());
    assert!(page["patch"].to_string().contains("b/file1"));
}

#[test]
fn every_result_fits_its_clients_and_the_pages_make_the_answer_whole() {
    let (setup, _project, _origin) = pushing();
    let onit = setup.with("callers.alice", ALICE).start();
    let script = r#"yes '"\é"' | head -n 20000 | tee work; head -c 20000 /dev/zero | tr '\0' '\1'"#;

    let first = call(
        &onit,
        "send_task",
        json!({ "text": script, "wait_seconds": 50 }),
    );

    assert!(
        first["next"]
            .as_str()
            .is_some_and(|it| it.contains("`git fetch`"))
    );
    let (mut page, mut text) = (first.clone(), String::new());
    loop {
        assert!(page.to_string().len() < 36_000);
        text += page["text"].as_str().expect("a page");
        if !page["next"]
            .as_str()
            .is_some_and(|it| it.contains(&format!("text_offset {}.", text.len())))
        {
            break;
        }
        page = call(
            &onit,
            "get_task",
            json!({ "task_id": first["task_id"], "text_offset": text.len() }),
        );
    }
    assert!(text == onit.holding(ALICE).answer_to(id_of(&first)));
}

#[test]
fn a_repeated_message_id_runs_once_whatever_a2a_does() {
    let onit = team().with("server.deduplicate", false).start();
    let twice = |tool, arguments: Value| [(); 2].map(|()| call(&onit, tool, arguments.clone()));

    let [asked, again] = twice(
        "send_task",
        json!({ "text": "outcome ask_caller Which", "message_id": "a" }),
    );
    let [done, repeat] = twice(
        "reply",
        json!({ "task_id": asked["task_id"], "text": "echo that", "message_id": "b" }),
    );

    assert_eq!((&asked, &done), (&again, &repeat));
    assert_eq!(
        (done["text"].as_str(), onit.runs(id_of(&asked))),
        (Some("that"), 2)
    );
}

#[test]
fn a_wrong_version_header_or_origin_is_refused() {
    let onit = team()
        .with("server.public_url", "https://agents.example/coder")
        .start();

    for (name, value, status) in [
        ("MCP-Protocol-Version", "2025-06-18", 200),
        ("MCP-Protocol-Version", "1999-01-01", 400),
        ("MCP-Protocol-Version", "2026-07-28", 400),
        ("Origin", "https://agents.example", 200),
        ("Origin", &onit.url, 200),
        ("Origin", "https://other.example", 403),
        ("Origin", "null", 403),
    ] {
        let response = request(&onit, "list_tasks", json!({}))
            .bearer(ALICE)
            .header(name, value)
            .send();
        assert_eq!(response.status, status, "{value}");
    }
}

#[test]
fn a_reviewers_own_answer_reaches_every_caller_whatever_the_worker_says_of_it() {
    let (setup, _project, _origin) = pushing();
    let worker = r#"if [ "$ONIT_TURN" = 1 ]; then echo >work; delegate reviewer 'echo Do not merge.'; else echo Reviewed.; fi"#;
    let setup = setup
        .with_named_agent("reviewer")
        .with("worker.peers", vec!["reviewer"])
        .with("worker.env.SCRIPT", worker);
    let onit = setup
        .with("agents.reviewer.env.SCRIPT", "echo Do not merge.")
        .with("callers.alice", ALICE)
        .start();

    let task = call(
        &onit,
        "send_task",
        json!({ "text": "Work.", "wait_seconds": 50 }),
    );
    let shown = onit
        .setup
        .clone()
        .with_env("ONIT_TOKEN", ALICE)
        .run(&["get", id_of(&task), "--to", &onit.url])
        .wait();

    assert_eq!(
        task["reviews"],
        json!({ "review-1": "Do not merge." }),
        "{task}"
    );
    assert!(
        task["text"]
            .as_str()
            .is_some_and(|it| it.ends_with("its own answer is attached as review-1."))
    );
    assert!(shown.stderr.contains("Do not merge."), "{shown:?}");
}
