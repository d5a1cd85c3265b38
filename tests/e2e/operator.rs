//! `onit tasks`, `onit cancel`, the task list and the metrics.

use crate::support::*;

#[track_caller]
fn run(onit: &Onit, args: &[&str]) -> Exit {
    // The file names no port, so the command must find where onit listens.
    let target = ["--config", "config.toml"];
    onit.setup.run(&[args, &target].concat()).wait()
}

#[track_caller]
fn assert_waits_for(onit: &Onit, id: &str, cause: &str) {
    wait_until(cause, || {
        let shown = run(onit, &["tasks", id]).stdout;
        let mut lines = shown.lines();
        lines.any(|line| line.starts_with("Waiting for") && line.contains(cause))
    });
}

#[test]
fn a_task_says_that_inkbox_refuses_its_replies() {
    let (inkbox, onit) = against_inkbox();
    inkbox.always(sends_of(Outcome), Fault::Refuse(403));

    let task = onit.submit("echo done");

    let cause = "take the result. The last try failed: Inkbox rejected the API key";
    assert_waits_for(&onit, &task.id, cause);
    let shown = run(&onit, &["tasks", &task.id]).stdout;
    assert!(
        shown.contains("result (pending)") && shown.contains("will be retried"),
        "{shown}"
    );
}

#[test]
fn tasks_say_that_the_agent_is_logged_out_even_one_that_never_ran() {
    let inkbox = StandIn::start();
    let script = r#"echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"Not logged in"}'"#;
    let setup = Setup::inkbox(&inkbox).with_agent(script);
    let onit = setup.with("authority.retry_seconds", 60).start();

    for _ in 0..2 {
        let task = onit.submit("Fix it.");
        assert_waits_for(&onit, &task.id, "unavailable: its login failed");
    }

    assert_eq!(onit.runs("agent"), 1);
}

#[test]
fn a_queued_task_says_whether_it_lacks_a_slot_or_its_conversation() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 2)
        .start();
    let first = onit.submit("pause");
    assert_waits_for(&onit, &first.id, "the worker to finish attempt 1");
    assert!(
        run(&onit, &["tasks", &first.id])
            .stdout
            .contains("in 3h 59m")
    );

    let sibling = inkbox.create_beside(&first, "pause");
    onit.admit(&sibling);
    assert_waits_for(&onit, &sibling.id, "an earlier task of its conversation");

    onit.turn(&onit.submit("pause").id, 1);
    assert_waits_for(
        &onit,
        &onit.submit("pause").id,
        "a worker slot, with 2 of 2 taken",
    );
}

#[test]
fn a_failed_task_shows_its_stderr_and_no_text_can_command_the_terminal() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("printf 'no\\tdisk\\033[2J' >&2; exit 3 # \u{1b}[2J");
    onit.wait_until_idle();

    let (list, one) = (
        run(&onit, &["tasks"]).stdout,
        run(&onit, &["tasks", &id]).stdout,
    );

    let row: Vec<_> = list
        .lines()
        .nth(1)
        .expect("a row")
        .split_whitespace()
        .collect();
    assert_eq!(row[..4], [&id, "failed", "-", "anonymous"]);
    assert!(
        one.contains("status 3") && one.contains("no    disk"),
        "{one}"
    );
    assert!(!format!("{list}{one}").contains('\u{1b}'));
}

#[test]
fn cancel_ends_a_task_and_says_when_there_is_nothing_to_end() {
    let onit = Setup::embedded().start();
    let mut event = embedded_event("created", "m1", "sleep 60");
    let id = "a task/with?odd#marks%";
    event["data"]["task_id"] = id.into();
    onit.webhook(event).send().json();

    assert_eq!(run(&onit, &["cancel", id]).code, Some(0));

    let shown: Value =
        serde_json::from_str(&run(&onit, &["tasks", id, "--json"]).stdout).expect("JSON");
    assert_eq!(shown["state"], "canceled");
    assert!(run(&onit, &["cancel", id]).stderr.contains("has ended"));
    assert!(
        run(&onit, &["cancel", "none"])
            .stderr
            .contains("no such task")
    );
}

#[test]
fn the_list_is_paged_and_filtered_and_refuses_a_filter_that_it_does_not_know() {
    let onit = Setup::embedded().start();
    let tasks = ["echo 1", "exit 1", "echo 3"]
        .map(|text| onit.call("SendMessage", user_message(text))["result"]["task"].take());
    onit.wait_until_idle();
    let list = |query: &str| onit.admin(&format!("/admin/tasks?{query}"));
    let titles = |query: &str| {
        let page = list(query).json();
        let all = page["tasks"].as_array().expect("tasks").iter();
        all.filter_map(|task| task["title"].as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let cursor = list("limit=2").json()["next_cursor"].take();
    let rest = format!("limit=1&cursor={}", cursor.as_str().expect("a cursor"));
    let context = tasks[2]["contextId"].as_str().expect("a context");

    assert_eq!(
        [titles("limit=2"), titles(&rest)],
        ["echo 3, exit 1", "echo 1"]
    );
    assert!(list(&rest).json()["next_cursor"].is_null());
    assert_eq!(titles("state=failed&caller=anonymous"), "exit 1");
    assert_eq!(
        [titles(&format!("context={context}")), titles("caller=ci")],
        ["echo 3", ""]
    );
    assert_eq!(
        ["state=done", "status=failed", "limit=0"].map(|it| list(it).status),
        [400; 3]
    );
}

#[test]
fn every_route_with_data_needs_the_admin_token_and_none_is_public() {
    let onit = Setup::embedded().with("admin.token", "a-token").start();
    let id = onit.start_task("pause");
    let task = format!("/admin/tasks/{id}");
    let statuses = |base: &str| {
        let reads = [
            "/metrics",
            "/admin/actors",
            "/admin/tasks",
            &task,
            &format!("{task}/brief"),
        ]
        .map(|path| get(&format!("{base}{path}")));
        let changes = [
            "/admin/tasks",
            &format!("{task}/messages"),
            &format!("{task}/cancel"),
        ]
        .map(|path| post(&format!("{base}{path}"), json!({ "text": "echo no" })));
        reads
            .into_iter()
            .chain(changes)
            .map(|it| it.send().status)
            .collect::<Vec<_>>()
    };

    assert_eq!(statuses(&onit.admin_url), [401; 8]);
    assert_eq!(statuses(&onit.url), [404; 8]);
    assert!(run(&onit, &["tasks"]).stdout.contains(&id));
}

#[test]
fn metrics_count_what_happened_under_labels_of_onits_own() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    inkbox.once(sends_of(Receipt), Fault::Refuse(503));
    let task = onit.submit("pause; echo done");
    onit.deliver(&task.message_event());
    onit.deliver_signed("{}", "a-wrong-key", 0);
    let turn = onit.paused_turn(&task.id, 1);
    wait_until("a summary", || {
        task.stored(Update)
            .iter()
            .any(|it| it.starts_with(FALLBACK))
    });
    let value = |name: &str| -> f64 {
        let text = onit.admin("/metrics").body;
        let found = text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("onit_{name} ")));
        found
            .and_then(|it| it.parse().ok())
            .unwrap_or_else(|| panic!("no {name} in {text}"))
    };
    assert_eq!(value(r#"tasks{phase="running"}"#), 1.0);

    turn.resume();
    onit.wait_until_idle();

    for verdict in ["admitted", "duplicate", "unauthorized"] {
        let name = format!(r#"events_total{{source="webhook",verdict="{verdict}"}}"#);
        assert_eq!(value(&name), 1.0);
    }
    for once in [
        r#"outcomes_total{outcome="completed"}"#,
        "receipt_seconds_count",
        "send_retries_total",
    ] {
        assert_eq!(value(once), 1.0, "{once}");
    }
    for some in [
        "update_lateness_seconds_count",
        "update_fallbacks_total",
        "commit_seconds_sum",
        "commit_writes_sum",
    ] {
        assert!(value(some) > 0.0, "{some}");
    }
    assert_eq!(value(r#"tasks{phase="running"}"#), 0.0);
}

#[test]
fn a_command_takes_neither_a_callers_token_nor_a_stopped_gateways_address() {
    let setup = Setup::embedded().with("admin.token", "a-token");
    let onit = setup.with_env("ONIT_TOKEN", "for-another-agent").start();
    let address = onit.admin_url.clone();
    assert_eq!(run(&onit, &["tasks"]).code, Some(0));

    let exit = onit
        .kill()
        .run(&["tasks", "--config", "config.toml"])
        .wait();

    assert!(
        exit.stderr.contains("cannot reach") && !exit.stderr.contains(&address),
        "{exit:?}"
    );
}

#[test]
fn a_search_finds_a_follow_up_and_the_start_of_a_long_request() {
    let onit = Setup::embedded().start();
    let asked = onit.start_task("outcome ask_caller Which");
    onit.wait_for_state(&asked, "INPUT_REQUIRED");
    onit.say(&asked, "echo Giraffe");
    let long = onit.start_task(&format!(
        "{} Zebra {}\ntrue",
        "word ".repeat(300),
        "word ".repeat(9000)
    ));
    onit.wait_until_idle();

    for (words, id) in [("gIRAFFE", &asked), ("zebra", &long)] {
        let listed = onit.operate(&format!("tasks --search {words}"));
        assert!(
            listed.contains(id) && listed.lines().count() == 2,
            "{listed}"
        );
    }
}

#[test]
fn a_message_or_a_retry_with_an_id_is_taken_once_whatever_the_server_deduplicates() {
    let onit = Setup::embedded().with("server.deduplicate", false).start();
    let twice = |route: &str, body: Value| {
        let [first, second] = [(); 2].map(|()| {
            post(&format!("{}/admin/{route}", onit.admin_url), &body)
                .send()
                .json()
        });
        assert_eq!(first, second);
        first["task_id"].as_str().expect("an id").to_owned()
    };

    let id = twice("tasks", json!({ "text": "true", "message_id": "m1" }));
    onit.wait_until_idle();
    twice(&format!("tasks/{id}/retry"), json!({ "message_id": "m2" }));

    assert_eq!(
        onit.admin("/admin/tasks").json()["tasks"]
            .as_array()
            .map(Vec::len),
        Some(2)
    );
}

#[test]
fn a_workers_artifacts_are_listed_and_each_part_can_be_fetched() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let (text, data) = ("é".repeat(9000), json!({ "rows": vec![1; 9000] }));
    let parts = json!([{ "text": text }, { "data": data }, { "raw": "aGk=" }, { "url": "https://a.example" }]);
    let outcome = json!({ "intent": "complete", "text": "See.", "artifacts": [{ "name": "report", "parts": parts }] });
    onit.paused_turn(&id, 1).call("outcome", outcome).json();
    onit.wait_for_state(&id, "COMPLETED");

    let reply = onit.inspect(&id)["messages"][2].take();
    assert_eq!(reply["artifacts"][0]["parts"][1]["data"], data);
    for (index, content) in [text, data.to_string(), "hi".into()]
        .into_iter()
        .enumerate()
    {
        assert_eq!(reply["files"][index]["bytes"], content.len());
        assert_eq!(
            onit.admin(&format!("/admin/tasks/{id}/files/{}", index + 1))
                .body,
            content
        );
    }
    assert_eq!(
        [0, 4, 5].map(|it| onit.admin(&format!("/admin/tasks/{id}/files/{it}")).status),
        [404; 3]
    );
    assert!(
        onit.admin(&format!("/admin/tasks/{id}?parts=false"))
            .body
            .len()
            < 9000
    );
}
