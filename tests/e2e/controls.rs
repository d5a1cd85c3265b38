//! Pause, resume, retry and open, and the record of what the operator did.

use crate::support::*;

fn actions(onit: &Onit) -> Vec<Value> {
    let all = onit.admin("/admin/actions").json()["actions"].take();
    all.as_array()
        .into_iter()
        .flatten()
        .rev()
        .map(|it| it["action"].clone())
        .collect()
}

#[test]
fn a_pause_takes_tasks_starts_none_and_lasts_through_a_restart() {
    let onit = Setup::embedded().with_named_agent("reviewer").start();
    let running = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&running, 1);

    assert_eq!(onit.operate("pause").matches("paused").count(), 2);
    let [ours, theirs] = [&*onit, &onit.at("reviewer")].map(|it| it.start_task("echo ran"));
    turn.resume();
    assert_eq!(onit.answer_to(&running), "done");

    let onit = onit.kill().start();
    onit.waiting_for(&theirs, "`onit resume`");
    onit.operate("resume --agent reviewer");
    assert_eq!(onit.at("reviewer").answer_to(&theirs), "ran");
    assert_eq!(onit.runs(&ours), 0);
    onit.operate("resume");
    assert_eq!(onit.answer_to(&ours), "ran");
    assert!(
        onit.refuse("pause --agent nobody")
            .contains("no such agent")
    );
    assert_eq!(actions(&onit), ["pause", "resume", "resume"]);
}

#[test]
fn a_retry_has_the_same_request_caller_and_context() {
    let token = "a-token-for-ci-00000";
    let onit = Setup::embedded()
        .with_named_agent("tester")
        .with("callers.ci", token)
        .with_notifier()
        .start();
    let (ci, long) = (onit.at("tester").holding(token), "é".repeat(200_000));
    let failed = ci.run_in(
        "c",
        &format!("{long}\ntest -e mended && echo $ONIT_CALLER $ONIT_CONTEXT_ID"),
    );
    let old = failed["id"].as_str().expect("an id");
    assert_eq!(onit.folder().notified_of("failed")["task_id"], old);
    assert!(!onit.folder().read("events").contains("mended"));
    std::fs::write(onit.folder().join("mended"), "").expect("a file");

    let new = onit.operate(&format!("retry {}", &old[24..]));

    assert_eq!(ci.answer_to(&new), "ci c");
    assert_eq!(onit.turn(&new, 1).input(), onit.turn(old, 1).input());
    assert!(
        onit.story_of(&failed)
            .contains(&format!("The operator retried it, as task {new}"))
    );
    assert_eq!(onit.inspect(&new)["messages"][0]["sender"], "operator");
    let open = ci.start_task("pause");
    assert!(
        onit.refuse(&format!("retry {open}"))
            .contains("has not ended")
    );
}

#[test]
fn open_prints_a_command_that_resumes_the_conversation_in_its_folder() {
    let token = "a-token-for-ci-00000";
    let setup = Setup::embedded()
        .with_agent("begin \"it's\"; answer done")
        .with_worktrees();
    let (project, _) = Repository::with_origin(&setup);
    let setup = setup
        .with("worker.worktree_idle_seconds", 0.05)
        .with("callers.ci", token);
    let onit = setup.with_named_agent("plain").start();
    let task = onit.holding(token).run_in("c", "Work.");
    let id = task["id"].as_str().expect("an id");
    wait_until("its worktree to go", || {
        project.git("worktree list").lines().count() == 1
    });
    let onit = onit
        .terminate()
        .without("worker.worktree_idle_seconds")
        .start();

    let command = onit.operate(&format!("open {id}"));

    let folder = onit.inspect(id)["folder"].take();
    let folder = folder.as_str().expect("a folder");
    assert!(
        command.starts_with(&format!("cd {folder} && "))
            && command.ends_with(r"--resume 'it'\''s' --fork-session"),
        "{command}"
    );
    assert!(std::path::Path::new(folder).join("readme").exists());
    assert!(onit.story_of(&task).contains("The operator opened"));
    let plain = onit.at("plain").holding(token).start_task("true");
    assert!(
        onit.refuse(&format!("open {plain}"))
            .contains("a command has no conversation")
    );
}

#[test]
fn the_operator_can_cancel_during_a_drain() {
    let inkbox = StandIn::start();
    for setup in [Setup::embedded(), Setup::inkbox(&inkbox)] {
        let onit = setup.with("shutdown.grace_seconds", 3600).start();
        let id = match onit.actors()["authority"] == "inkbox" {
            true => onit.submit("pause").id,
            false => onit.start_task("pause"),
        };
        let turn = onit.paused_turn(&id, 1);
        onit.begin_shutdown();

        assert!(onit.refuse("reload").contains("shutting down"));
        onit.operate(&format!("cancel {id}"));

        turn.wait_until_gone();
        let onit = onit.wait_for_clean_exit().start();
        assert!(
            onit.inspect(&id)
                .to_string()
                .contains("The operator canceled it")
        );
        assert_eq!(onit.runs(&id), 1);
    }
}

#[test]
fn a_message_on_a_callers_behalf_is_recorded_as_the_operators() {
    let onit = Setup::embedded().with_named_agent("reviewer").start();
    let id = onit.at("reviewer").start_task("outcome ask_caller Which");
    onit.at("reviewer").wait_for_state(&id, "INPUT_REQUIRED");

    post(
        &format!("{}/admin/tasks/{id}/messages", onit.admin_url),
        json!({ "text": "echo this" }),
    )
    .send()
    .json();

    assert_eq!(onit.at("reviewer").answer_to(&id), "this");
    let messages = onit.inspect(&id)["messages"].take();
    let heard = messages
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["role"] == "caller");
    assert_eq!(
        heard.map(|it| it["sender"].clone()).collect::<Value>(),
        json!([null, "operator"])
    );
    assert_eq!(actions(&onit), ["message"]);
}
