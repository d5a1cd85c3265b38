//! The MCP server of a turn, and the files that a caller sends it.

use std::fs;
use std::path::Path;

use crate::support::*;

fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params })
}

fn tool_call(name: &str, text: &str) -> Value {
    let params = json!({ "name": name, "arguments": { "text": text } });
    request("tools/call", params)
}

#[test]
fn the_handshake_offers_the_outcome_tools() {
    let (_inkbox, onit) = against_inkbox();
    let turn = onit.paused_turn(&onit.submit("pause").id, 1);
    let ask = |method, params| turn.call("mcp", request(method, params)).json();

    assert_eq!(ask("server/discover", json!({}))["error"]["code"], -32601);
    let hello = ask("initialize", json!({ "protocolVersion": "2025-06-18" }));
    assert_eq!(hello["result"]["protocolVersion"], "2025-06-18");
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    assert_eq!(turn.call("mcp", notification).status, 202);
    let tools = &ask("tools/list", Value::Null)["result"]["tools"];
    let names = [0, 1, 2].map(|index| tools[index]["name"].clone());
    assert_eq!(names, ["complete", "ask_caller", "fail"]);
}

#[test]
fn a_model_can_mend_a_bad_call_and_cannot_change_its_outcome() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    let turn = onit.paused_turn(&task.id, 1);
    let is_error =
        |name, text| turn.call("mcp", tool_call(name, text)).json()["result"]["isError"].clone();

    assert_eq!(is_error("complete", " "), true);
    assert_eq!(is_error("ask_caller", "Which branch?"), false);
    assert_eq!(is_error("fail", "Too late."), true);

    assert_eq!(task.ends_as("input_required"), "Which branch?");
    turn.wait_until_gone();
    onit.wait_until_idle();
    assert_eq!(turn.call("mcp", tool_call("fail", "No.")).status, 401);
}

#[test]
fn a_file_is_there_for_the_turn_and_gone_after_it_even_if_onit_is_killed() {
    let (inkbox, onit) = against_inkbox();
    let task = inkbox.create("See the file.");
    task.follow_up_with(json!([
        { "raw": "aGVsbG8=", "filename": "../../a b.txt" },
        { "url": "https://files.invalid/b", "path": "/etc/passwd" },
        { "text": "pause; echo read" },
    ]));
    onit.admit(&task);
    let path_in_run = |onit: &Onit, number| {
        let input = onit.paused_turn(&task.id, number).input();
        assert!(input.contains(r#"{"url":"https://files.invalid/b"}"#));
        let line = input.lines().find(|line| line.contains("filename"));
        let part: Value = serde_json::from_str(line.expect("a file")).expect("JSON");
        part["path"].as_str().expect("a path").to_owned()
    };

    let first = path_in_run(&onit, 1);
    assert!(first.ends_with("/a_b.txt"));
    let onit = onit.kill().start();
    let second = path_in_run(&onit, 2);
    assert_eq!(fs::read_to_string(&second).expect("the file"), "hello");
    onit.turn(&task.id, 2).resume();

    task.assert_completes_with("read");
    assert!(!Path::new(&first).exists() && !Path::new(&second).exists());
}

#[test]
fn a_tool_call_attaches_text_data_and_a_file() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("printf 1,2 >sums.csv; pause");
    let turn = onit.paused_turn(&id, 1);
    let complete = |path| {
        let parts = json!([{ "text": "Sums" }, { "data": { "rows": 1 } }, { "path": path }]);
        let mut call = tool_call("complete", "Attached.");
        call["params"]["arguments"]["artifacts"] = json!([{ "name": "report", "parts": parts }]);
        turn.call("mcp", call).json()["result"]["isError"].take()
    };

    assert_eq!(complete("../sums.csv"), true);
    assert_eq!(complete("sums.csv"), false);

    let artifacts = &onit.wait_for_state(&id, "COMPLETED")["artifacts"];
    let file = json!({ "raw": "MSwy", "filename": "sums.csv", "mediaType": "text/csv" });
    assert_eq!(
        artifacts[0]["parts"],
        json!([{ "text": "Sums" }, { "data": { "rows": 1 } }, file])
    );
    assert_eq!(artifacts[1]["parts"][0]["text"], "Attached.");
}

#[test]
fn with_inkbox_artifacts_follow_the_text_as_parts_of_the_reply() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("printf hi >a.txt; pause");
    let artifacts = json!([{ "parts": [{ "data": [1] }] }, { "parts": [{ "path": "a.txt" }] }]);

    let outcome = json!({ "intent": "complete", "text": "Two.", "artifacts": artifacts });
    onit.paused_turn(&task.id, 1).call("outcome", outcome);

    task.assert_completes_with("Two.");
    let file = json!({ "raw": "aGk=", "filename": "a.txt", "mediaType": "text/plain" });
    let parts = [json!({ "text": "Two." }), json!({ "data": [1] }), file];
    assert_eq!(task.replies()[1].parts, parts);
}
