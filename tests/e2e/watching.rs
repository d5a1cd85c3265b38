//! `onit diff` and `onit log`.

use crate::support::*;

fn with_two_callers(setup: Setup) -> Setup {
    (setup.with("callers.ann", "the-token-of-ann-0000"))
        .with("callers.bob", "the-token-of-bob-0000")
        .with("admin.token", OPERATOR_TOKEN)
}

fn logging_through_restarts() -> Setup {
    Setup::embedded()
        .with("worker.log", true)
        .with_turns_that_outlive_onit()
}

/// The lines that are added and removed.
fn edits(diff: &str) -> Vec<&str> {
    let is_edit = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---")
    };
    diff.lines().filter(is_edit).collect()
}

#[test]
fn a_running_tasks_change_is_shown_and_looking_changes_nothing() {
    let (setup, project, origin) = pushing();
    project.write(".env", "KEY=the-operators-secret\n");
    let onit = setup.with("worker.git.copy", vec![".env"]).start();
    let id = onit.start_task(
        "echo one >a; git add a; git commit -qm Mine; echo draft >readme; cp .env env.bak; pause; git checkout -q readme; git status --short",
    );
    let turn = onit.paused_turn(&id, 1);

    assert_eq!(
        edits(&onit.operate(&format!("diff {id}"))),
        ["+one", "-original", "+draft"]
    );
    assert_eq!(project.onits_branch(), "");

    turn.resume();
    assert!(onit.answer_to(&id).starts_with("?? env.bak\n"));
    assert!(!origin.git("log --all --patch").contains("draft"));
    assert_eq!(
        edits(&onit.operate(&format!("diff {}", &id[..8]))),
        ["+one"]
    );
}

#[test]
fn the_change_so_far_has_nothing_of_the_base_or_of_an_earlier_task() {
    let (setup, _project, origin) = pushing();
    let onit = setup.start();
    let first = onit.run_in("c", "echo first >a; echo done");
    origin.receive("main", "theirs", "colleague\n");
    let script = "git merge -q --no-edit origin/main && cat theirs >copy && pause";
    let mut message = without_waiting(user_message(script));
    message["message"]["contextId"] = "c".into();
    let second = onit.call("SendMessage", message)["result"]["task"].take();
    onit.paused_turn(id_of(&second), 1);

    let diff = onit.operate(&format!("diff {}", id_of(&second)));

    assert!(diff.starts_with("diff --git a/copy b/copy"), "{diff}");
    assert_eq!(edits(&diff), ["+colleague"]);
    assert_eq!(
        edits(&onit.operate(&format!("diff {}", id_of(&first)))),
        ["+first"]
    );
}

#[test]
fn a_change_can_be_seen_while_it_is_checked_and_after_a_cancel() {
    let (setup, _project, _origin) = pushing();
    let onit = setup
        .with("worker.check.command", vec!["sleep", "600"])
        .start();
    let id = onit.start_task("echo new >a; echo done");
    onit.wait_for_phase(&id, "checking");

    assert_eq!(edits(&onit.operate(&format!("diff {id}"))), ["+new"]);
    onit.cancel_as_operator(&id);
    assert_eq!(edits(&onit.operate(&format!("diff {id}"))), ["+new"]);
}

#[test]
fn a_look_does_not_pass_for_the_work_of_a_worktree_that_is_gone() {
    let (setup, _project, _origin) = pushing();
    let onit = setup.start();
    let id = onit.start_task(r#"echo half >a; pause; rm -rf "$PWD"; echo done"#);
    let turn = onit.paused_turn(&id, 1);
    onit.operate(&format!("diff {id}"));

    turn.resume();

    onit.wait_for_state(&id, "FAILED");
    assert!(
        onit.refuse(&format!("diff {id}"))
            .contains("could not be saved")
    );
}

#[test]
fn a_caller_sees_its_own_change_byte_for_byte_and_no_log() {
    let (setup, project, _origin) = pushing();
    let setup = with_two_callers(setup).with("worker.log", true);
    let onit = setup.clone().start();
    let id = onit
        .holding("the-token-of-ann-0000")
        .start_task(r"printf 'caf\351\n' >menu; pause");
    onit.paused_turn(&id, 1);

    let line = format!(
        "onit diff {id} --to {} --token the-token-of-ann-0000 | git apply",
        onit.url
    );
    assert_eq!(setup.shell("project", &line).code, Some(0));

    assert_eq!(
        std::fs::read(project.0.join("menu")).ok(),
        Some(b"caf\xe9\n".into())
    );
    assert!(
        onit.refuse(&format!("diff {id} --as bob"))
            .contains("no such task")
    );
    assert!(
        onit.refuse(&format!("log {id} --as ann"))
            .contains("the operator alone")
    );
}

#[test]
fn a_shared_folder_has_no_diff_and_by_default_there_is_no_log() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    onit.paused_turn(&id, 1)
        .call("tool", json!({ "name": "bash", "line": "rm -rf docs" }));

    assert!(onit.refuse(&format!("diff {id}")).contains("no worktrees"));
    assert!(onit.refuse(&format!("log {id}")).contains("log = true"));
}

#[test]
fn the_log_has_first_lines_with_no_secret_and_shows_nowhere_else() {
    let onit = (Setup::embedded().with("worker.log", true))
        .with("worker.env.API_TOKEN", "a-secret-of-the-operators")
        .with_updates_every_second()
        .with_summarizer(r#"echo "$input" >>summarized; echo Working."#)
        .start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let follower = onit.spawn_command(&format!("log {id} --follow"));

    let long = format!("{} a-secret-of-the-operators", "x".repeat(495));
    for (line, status) in [
        ("rm -rf docs\nmake", json!("failed")),
        ("\x1b[2J", json!("ok")),
        (&long, json!(3)),
    ] {
        turn.call(
            "tool",
            json!({ "name": "bash", "line": line, "status": status }),
        );
    }
    wait_until("a summary", || {
        onit.folder().read("summarized").contains("bash")
    });
    wait_until("the calls", || follower.stdout().lines().count() == 3);
    turn.resume();

    let followed = follower.wait().stdout;
    let lines: Vec<_> = followed
        .lines()
        .map(|it| &it["00:00:00  ".len()..])
        .collect();
    let blotted = format!("-       bash  {} [secret]", "x".repeat(495));
    assert_eq!(
        lines,
        [
            "failed  bash  rm -rf docs …",
            "ok      bash  \u{fffd}[2J",
            &blotted
        ]
    );
    let task = onit.call("GetTask", json!({ "id": id }));
    let elsewhere = [
        task.to_string(),
        onit.inspect(&id).to_string(),
        onit.folder().read("summarized"),
        onit.folder().log(),
    ];
    assert!(!elsewhere.concat().contains("rm -rf"));
}

#[test]
fn the_log_keeps_the_latest_calls_through_a_crash_and_goes_with_its_task() {
    let onit = logging_through_restarts().start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let call = |number: u32| {
        turn.call(
            "tool",
            json!({ "name": "bash", "line": format!("step {number}") }),
        )
    };
    (1..=1001).for_each(|it| drop(call(it)));
    let onit = onit.kill().start();
    call(1002);

    let log = onit.operate(&format!("log {id}"));

    let steps: Vec<u32> = log
        .lines()
        .filter_map(|it| it.rsplit(' ').next()?.parse().ok())
        .collect();
    assert_eq!(steps, Vec::from_iter(3..=1002));
    turn.resume();
    onit.answer_to(&id);
    let onit = onit
        .terminate()
        .with("journal.retention_days", 1e-9)
        .start();
    wait_until("the task to go", || !onit.knows(&id));
    let journal =
        rusqlite::Connection::open(onit.folder().join("journal.db")).expect("the journal");
    assert_eq!(
        journal.query_row("SELECT count(*) FROM tool_calls", [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn a_look_repairs_nothing_that_the_worker_has_taken_apart() {
    let (setup, _project, _origin) = pushing();
    let onit = setup.start();
    for (apart, together) in [
        ("mv .git .aside", "test ! -e .git && mv .aside .git"),
        (
            "mv .git/index .aside; echo bad >.git/index",
            "grep -q bad .git/index && mv .aside .git/index",
        ),
    ] {
        let id = onit.start_task(&format!("{apart}; pause; {together} && echo Untouched"));
        let turn = onit.paused_turn(&id, 1);

        onit.refuse(&format!("diff {id}"));

        turn.resume();
        assert_eq!(onit.answer_to(&id), "Untouched");
    }
}

#[test]
fn a_follower_of_the_log_goes_on_through_a_crash() {
    let onit = logging_through_restarts().start();
    let id = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&id, 1);
    let follower = onit.spawn_command(&format!("log {id} --follow"));
    turn.call("tool", json!({ "name": "bash", "line": "before" }));
    wait_until("the first call", || follower.stdout().contains("before"));

    let _onit = onit.kill().start();
    turn.call("tool", json!({ "name": "bash", "line": "after" }));
    turn.resume();

    let followed = follower.wait().stdout;
    let lines = followed.lines().filter_map(|it| it.rsplit(' ').next());
    assert_eq!(Vec::from_iter(lines), ["before", "after"]);
}
